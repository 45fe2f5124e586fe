/*
 * The events behind --syscall. On each CPU, the two raw_syscalls tracepoints and context switches
 * are sampled in one group with the counters, and each sample reads the whole group.
 */
#ifndef RUN_STAT_SYSCALL_PROBE_H
#define RUN_STAT_SYSCALL_PROBE_H

#include "base/file.h"
#include "run/stat/feed.h"
#include "run/stat/scope.h"
#include "run/stat/syscall_ledger.h"
#include "run/stat/table.h"

/* The first ids in a probe's events, in the order of enum ledger_moment. The counters follow. */
#define PROBE_TRIGGERS "raw_syscalls:sys_enter,raw_syscalls:sys_exit,context-switches"
#define PROBE_TRIGGER_COUNT 3

/* Zero it, and set the first fields, which outlive it. It must not move once it is open. */
struct syscall_probe {
	struct event_list *events;
	struct stat_table
		*table; /* has an event for each counter; those with a reason are left out */
	const struct scope *scope;
	const char *filter; /* for the tracepoints, or NULL */
	/* Counts whole CPUs and picks the scope's threads out, where groups cannot be inherited. */
	bool through_cpus;

	struct feed feed;
	struct syscall_ledger ledger;
	struct fd_list fds, leaders;
	uint32_t cpu_limit;
	uint64_t lost;
};

struct error *syscall_probe_open(struct syscall_probe *probe);
void syscall_probe_deinit(struct syscall_probe *probe);

void syscall_probe_start(const struct syscall_probe *probe);
/* Also takes in what is left. */
void syscall_probe_stop(struct syscall_probe *probe);

/* Whether the kernel lets inherited events read their group in a sample, as it does since 6.12. */
bool syscall_probe_can_inherit(void);

#endif
