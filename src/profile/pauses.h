/* The stretches of time that a recording leaves out, for --delay and --control. */
#ifndef PROFILE_PAUSES_H
#define PROFILE_PAUSES_H

#include "profile/profile.h"

/* A zeroed one leaves nothing out. */
struct pauses {
	struct time_ranges holds; /* those of `ranges` in which the program was kept stopped */
	struct time_ranges ranges; /* in order; the last ends at UINT64_MAX while it goes on */
	VECTOR(struct sample) pieces;
};

void pauses_deinit(struct pauses *pauses);

/* Pauses from `time_ns` on, or goes on from there. Times must not go backwards. */
void pauses_set(struct pauses *pauses, uint64_t time_ns, bool paused);
/* Adds a whole pause, which is known to be blocked time. It does nothing within another. */
void pauses_hold(struct pauses *pauses, uint64_t from_ns, uint64_t to_ns);

/* How much of this stretch is left out. */
uint64_t pauses_within(const struct pauses *pauses, uint64_t from_ns, uint64_t to_ns);

/* Replaces `pieces` with the parts of the sample that are kept. */
void pauses_cut_sample(struct pauses *pauses, const struct sample *sample);
/* Shrinks the counts to the part that is kept, and says whether there is any. */
bool pauses_cut_interval(const struct pauses *pauses, struct profile_interval *interval);

#endif
