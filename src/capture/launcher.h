/*
 * Creates a target's process. Until its exec it runs in our memory: a forked child's exec would
 * free a copy of all that, on the program's clock. A thread of ours lends it a stack and an errno.
 */
#ifndef CAPTURE_LAUNCHER_H
#define CAPTURE_LAUNCHER_H

#include <pthread.h>
#include <semaphore.h>

#include "capture/target.h"

/* What the child sends just before its exec, and again if that fails. */
struct child_report {
	uint64_t time_ns;
	struct rusage usage;
	int exec_errno;
};

/* Zero it first. */
struct launcher {
	struct target_options options;
	struct target_origin origin;
	char **environment;
	int our_fd, child_fd;
	pthread_t thread;
	bool started;
	sem_t dismissed;
};

/* The child waits for a byte on `control_fd`, and answers with its reports. */
struct error *launcher_start(struct launcher *launcher, const struct target_options *options,
			     const struct target_origin *origin, pid_t *pid, int *control_fd);
/* The child must have ended or made its exec. */
void launcher_deinit(struct launcher *launcher);

#endif
