/*
 * The rules for running a command more than once. Each run reads the same input if that can be
 * rewound, and later ones read nothing if not. Only the first run's output is shown. A change of
 * exit status ends the series.
 */
#ifndef RUN_SESSION_RERUN_H
#define RUN_SESSION_RERUN_H

#include <sys/types.h>

#include "base/notify.h"

struct rerun {
	const struct notifier *notifier;
	unsigned int begun, ended; /* runs */
	int first_status;
	off_t input_offset; /* -1 where it cannot be rewound */
	int null_fd;
};

/* One for each command, made before any of them has run. */
struct error *rerun_init(struct rerun *rerun, const struct notifier *notifier);
/* Also accepts a zeroed one. */
void rerun_deinit(struct rerun *rerun);

/* Prepares the next run, and gives its input, output and error; each is -1 to keep ours. */
void rerun_begin(struct rerun *rerun, int stdio[3]);
/* Fails, saying so, if the exit status is not that of the first run. */
struct error *rerun_end(struct rerun *rerun, int status);

#endif
