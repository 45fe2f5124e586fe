/* A private ftrace instance, which traces one process and its descendants and nothing else. */
#ifndef RUN_OVERHEAD_FTRACE_H
#define RUN_OVERHEAD_FTRACE_H

#include "capture/capture.h"

struct ftrace_instance {
	int tracefs;
	char *path; /* within tracefs; NULL until it is made */
};

/* Whether the options name a tracepoint, which ftrace can be had for. */
struct error *ftrace_check(const struct capture_options *options);

/* Enables the options' tracepoints, with their filter. On failure it still needs its deinit. */
struct error *ftrace_instance_init(struct ftrace_instance *instance,
				   const struct capture_options *options, pid_t pid);
/* Removes it from the machine. Also accepts a zeroed one. */
void ftrace_instance_deinit(struct ftrace_instance *instance);

#endif
