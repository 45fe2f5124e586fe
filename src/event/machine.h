/* What this machine lets this user measure. Everything is probed, on ourselves. */
#ifndef EVENT_MACHINE_H
#define EVENT_MACHINE_H

#include <limits.h>

#include "event/event.h"

#define PARANOID_UNKNOWN INT_MIN

struct event_access {
	int paranoid; /* kernel.perf_event_paranoid, or PARANOID_UNKNOWN */
	bool privileged; /* CAP_PERFMON or CAP_SYS_ADMIN, in the machine's own user namespace */
	bool admin; /* CAP_SYS_ADMIN, likewise */
	bool seccomp; /* a filter is in force */
	bool virtual_machine;
	bool own_tasks; /* events open on our own tasks */
	bool kernel; /* and may count in the kernel */
	bool has_pmu; /* the kernel drives the processor's counters */
	uint64_t max_sample_rate; /* kernel.perf_event_max_sample_rate, or 0 */
};

struct event_access event_access_probe(void);

/* Why there are no hardware events, as a static clause. */
const char *event_no_pmu_reason(const struct event_access *access);

/* Why no event opens at all, with the smallest fix; NULL if they do. */
struct error *event_access_refusal(void);
/* The same, for the errno with which a software event failed to open. */
struct error *event_explain_refusal(const struct event_access *access, int errnum);

struct cycles_probe {
	double cycles_per_ns; /* on the core that we ran on, at that moment */
	const char *failure; /* why cycles cannot be sampled, as a static clause; or NULL */
};

/*
 * Whether the cycle counter runs and its overflow interrupt arrives. Finding that out takes about
 * a millisecond of this thread's time, and none where there is no PMU.
 */
struct cycles_probe event_probe_cycles(void);

/*
 * kernel.perf_event_max_sample_rate, or 0. The kernel lowers it when a PMU's interrupts are slow.
 */
uint64_t event_max_sample_rate(void);

/* Raises our soft limit on open files to the hard one. Children started later inherit that. */
void event_raise_file_limit(void);

#endif
