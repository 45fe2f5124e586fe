/*
 * Format 1 had no labels. Its samples name two strings instead: the open regions, and a
 * tracepoint's "name=value" pairs joined by tabs. Private to this folder.
 */
#ifndef PROFILE_FORMAT1_H
#define PROFILE_FORMAT1_H

#include "profile/columns.h"
#include "profile/profile.h"

/* Notes the pairs of strings that a chunk of samples uses. */
struct error *format1_note_samples(struct profile *profile, const struct buffer *payload);
/* Makes their labels, once every chunk has been read. */
void format1_make_labels(struct profile *profile);
/* Gives them to the decoded samples of a chunk. */
struct error *format1_label_samples(const struct profile *profile, const struct buffer *payload,
				    struct rows *samples);

#endif
