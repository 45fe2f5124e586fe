/*
 * Signals, while something is being measured. None of them ends us: a thread passes them on, the
 * target decides what they mean, and we go on until it has ended.
 */
#ifndef RUN_SIGNALS_INTERRUPTS_H
#define RUN_SIGNALS_INTERRUPTS_H

#include "capture/target.h"

struct interrupts {
	int fd; /* readable when a signal is waiting for interrupts_take() */
	struct target_origin origin; /* as things were before */
	int signal; /* SIGINT or one of its kin, once it has been taken: start no further run */
	struct relay_thread *thread;
};

/* Call it before any thread is started. */
struct error *interrupts_init(struct interrupts *interrupts);
/* The same for a caller that has the screen, and so handles what the terminal sends itself. */
struct error *interrupts_init_beside_screen(struct interrupts *interrupts);
/* Also accepts a zeroed one. Signals but SIGINT, its kin and the stops stay blocked. */
void interrupts_deinit(struct interrupts *interrupts);

/* target_create(), for a target that gets our signals from now on. */
struct error *interrupts_create_target(struct interrupts *interrupts,
				       const struct target_options *options, struct target **out);

/*
 * Brings `signal` up to date; call it after each run too. Returns whether to stop at once, which
 * is so only where `target` is NULL, for any signal that would have killed us.
 */
bool interrupts_take(struct interrupts *interrupts, const struct target *target);

#endif
