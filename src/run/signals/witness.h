/*
 * A signal does not say whether it was sent to us or to our whole process group, which the target
 * is in too. So a second process waits in the group: what reaches it was sent to the group.
 */
#ifndef RUN_SIGNALS_WITNESS_H
#define RUN_SIGNALS_WITNESS_H

#include <signal.h>
#include <sys/signalfd.h>

#include "base/error.h"
#include "base/vector.h"

/* None has a `pid` of 0 and an `fd` of -1. */
struct witness {
	pid_t pid;
	int fd; /* readable when it has something to tell; -1 once it has gone */
};

DEFINE_VECTOR(signal_list, struct signalfd_siginfo);

/* `signals` must be blocked. The process ends when we do. */
struct error *witness_init(struct witness *witness, const sigset_t *signals);
void witness_deinit(struct witness *witness);

bool witness_has_news(const struct witness *witness);
/*
 * Appends what it has had since the last call. The kernel signals a group's newest member first,
 * so that includes every signal to the group that has reached us.
 */
void witness_ask(struct witness *witness, struct signal_list *out);

/* From now on it sends us SIGCONT whenever we are stopped and `target` is not. 0 ends that, and so
 * does job control of the whole group. */
void witness_wake_us_with(const struct witness *witness, pid_t target);

#endif
