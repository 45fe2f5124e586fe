/* Sees to it that each signal which reaches us reaches the target once. One thread at a time. */
#ifndef RUN_SIGNALS_RELAY_H
#define RUN_SIGNALS_RELAY_H

#include "run/signals/job_control.h"
#include "run/signals/witness.h"

/* A signal that we or the witness have had, and that is not yet dealt with. */
struct arrival {
	struct signalfd_siginfo info;
	uint64_t due_ns;
	bool to_us, to_group;
};

struct relay {
	sigset_t signals, ignored;
	int signal_fd;
	pid_t target; /* the latest, which may have ended; or 0 before the first */
	pid_t parent; /* ours, at the start */
	struct witness witness;
	struct job_control job;
	VECTOR(struct arrival) arrivals;
	int interrupt; /* SIGINT or one of its kin, until the owner clears it; or 0 */
};

/* The caller blocks `signals`. We were started with those of `ignored` ignored. */
struct error *relay_init(struct relay *relay, const sigset_t *signals, const sigset_t *ignored);
void relay_deinit(struct relay *relay);

/* From now on signals are for this child, which also gets those that came too early for it. */
struct error *relay_set_target(struct relay *relay, pid_t target);

/* Takes what has arrived. */
void relay_collect(struct relay *relay);
/*
 * The same, and then does what is due. Call it again when `signal_fd` or the witness is
 * readable, and at the time that it returns.
 */
uint64_t relay_step(struct relay *relay);

/* Where there is to be no target: discards what has arrived, and gives a fatal one of it, or 0. */
int relay_take_fatal(struct relay *relay);

#endif
