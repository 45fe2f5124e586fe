/*
 * Ctrl-C and its kin, while something is being measured. The target decides what a signal means
 * to it, and we go on until it ends. A second signal soon after the first stops us regardless.
 */
#ifndef RUN_INTERRUPTS_H
#define RUN_INTERRUPTS_H

#include "capture/target.h"

struct interrupts {
	int fd; /* readable when a signal is waiting for interrupts_take() */
	struct target_origin origin; /* as things were before */
	int signal; /* the last one taken, or 0: once set, start no further run */
	uint64_t signal_ns;
};

/* Call it before any thread is started. */
struct error *interrupts_init(struct interrupts *interrupts);
/* Also accepts a zeroed one. */
void interrupts_deinit(struct interrupts *interrupts);

/*
 * Takes the waiting signals, if any, and passes those on that `target` has not had itself. Returns
 * whether to stop at once, as it always does for a signal when `target` is NULL.
 */
bool interrupts_take(struct interrupts *interrupts, const struct target *target);

#endif
