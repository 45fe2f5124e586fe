/*
 * A lock that does not name its owner shows its holder only when that lets go. The pieces of a long
 * wait that were written before then get their holder here, from the piece that follows them.
 */
#ifndef ANALYSIS_WAITS_LATE_HOLDERS_H
#define ANALYSIS_WAITS_LATE_HOLDERS_H

#include "profile/profile.h"

/* Zero it and set `profile`. It reads the samples once, when it is first needed. */
struct late_holders {
	const struct profile *profile;
	bool is_read;
	VECTOR(struct late_holder) known;
};

void late_holders_deinit(struct late_holders *holders);

/* The thread that held the lock during a piece of a wait, or 0. */
uint32_t late_holders_find(struct late_holders *holders, const struct sample *wait);

#endif
