/*
 * Names frames and locks in the background, so that slow debug information never stalls the
 * capture. One thread serves the kernel and one the binaries; each starts when first needed.
 */
#ifndef RECORD_NAMER_H
#define RECORD_NAMER_H

#include "record/object.h"

struct namer;

struct namer *namer_create(struct objects *objects);
/* Before the objects that it was given. */
void namer_destroy(struct namer *namer);

/* `address` is a link-time one in a binary, and a run-time one in the kernel. */
void namer_ask_frame(struct namer *namer, uint32_t frame, struct object *object, uint64_t address);
void namer_ask_lock(struct namer *namer, uint32_t index, const struct profile_lock *lock,
		    struct object *object, uint64_t address);

/*
 * Whether the caller may name a frame that it has asked about, since no symbol has done so yet. A
 * symbol that is found later still replaces the caller's name; a mere place does not.
 */
bool namer_yield_frame(struct namer *namer, uint32_t frame);

/* Hands the questions asked so far to the threads. */
void namer_submit(struct namer *namer);
/* Writes the answers that are ready; with `all`, waits for the rest. */
void namer_collect(struct namer *namer, bool all);
/* Drops what is known of an object. Only when all is collected, and the threads are idle. */
void namer_forget(struct namer *namer, const struct object *object);

#endif
