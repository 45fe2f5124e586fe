/* Joins recordings into one, each at its place in calendar time. */
#ifndef PROFILE_MERGE_H
#define PROFILE_MERGE_H

#include "profile/profile.h"
#include "profile/writer.h"

struct merger;

/* `writer` is new, and stays the caller's, who flushes it at the end. */
struct merger *merger_create(struct profile_writer *writer);
void merger_destroy(struct merger *merger);
DEFINE_RELEASE(merger)

/*
 * The earliest first. A thread that outlives one recording and is found running by the next is one.
 */
void merger_add(struct merger *merger, const struct profile *profile);

#endif
