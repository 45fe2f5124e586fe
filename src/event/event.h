/* Events: from the text given to -e, to open descriptors. docs/events.md has the syntax. */
#ifndef EVENT_EVENT_H
#define EVENT_EVENT_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"
#include "event/call_graph.h"
#include "event/cpus.h"

/* For a cycle counter that opens and stays at 0, as on some boards and emulators. */
#define EVENT_DEAD_PMU "the PMU opens but does not count"

/* An event that opens wherever any does, and never fires. */
#define EVENT_DUMMY_ATTR                                                                 \
	{                                                                                \
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1 \
	}

/* One thing to open. */
struct event {
	char *name; /* as typed; for a wildcard, the name that it matched */
	/*
	 * What to count and at which privilege levels. The caller adds how: sample_type, inherit,
	 * and so on. Never holds a period.
	 */
	struct perf_event_attr attr;
	size_t leader; /* the index of its group's first event, which precedes it; or its own */
	/*
	 * Which named event it belongs to, from 0 in order of first appearance. On a hybrid CPU one
	 * name gives an event for each kind of core, and their counts add up.
	 */
	size_t id;
	struct cpu_list cpus; /* where its PMU counts; empty for everywhere */
	uint32_t pmu_type; /* with `cpus`, that PMU; else 0 */
	uint64_t period,
		frequency; /* its own, from /period=N/, /freq=N/ or OProfile's count; or 0 */
	enum call_graph call_graph; /* its own, from /call-graph=MODE/ */
	uint32_t stack_size; /* its own, from /stack-size=N/; or 0 */
	double scale; /* from counts to `unit` */
	char *tracepoint; /* its "subsystem:name", whatever it is called; or NULL */
	char *unit; /* such as "Joules", or NULL */
	bool is_clock; /* cpu-clock or task-clock: it counts nanoseconds */
	bool is_cycles;
	bool is_grouped; /* it was named between braces */
	bool is_uncore; /* it counts for a part of the machine, on `cpus`, and never for a task */
	bool happens_in_kernel; /* user-only, it would always count 0 */
	bool kernel_required; /* asked for with :k, or meaningless without: it never falls back */
	bool most_precise; /* :P */
	bool fell_back; /* event_open() had to leave the kernel's share out */
};

struct event_list {
	VECTOR_FIELDS(struct event);
	size_t id_count;
	const char *pmu_folder; /* stands in for sysfs's folder of PMUs, or NULL */
};

/* Appends the events of `text`. On failure the list is as it was. */
struct error *event_list_parse(struct event_list *list, const char *text);
/* Has every event count only at these privilege levels, "u" or "k". NULL changes nothing. */
void event_list_set_levels(struct event_list *list, const char *levels);
void event_list_deinit(struct event_list *list);

/* The first event with this id, which is below `id_count`. */
const struct event *event_list_named(const struct event_list *list, size_t id);

/* Whether it is one of the processor's generic, cache or raw events. */
bool event_is_hardware(const struct event *event);

static inline bool event_is_tracepoint(const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT;
}

/* Whether it fell back, and so misses the kernel's share. Clocks run on there all the same. */
static inline bool event_is_user_only(const struct event *event)
{
	return event->fell_back && !event->is_clock;
}

/* Whether it counts without any of a PMU's counters. */
static inline bool event_is_software(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE || event_is_tracepoint(event) ||
	       event->attr.type == PERF_TYPE_BREAKPOINT;
}

static inline bool event_is_context_switches(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
}

static inline bool event_counts_on(const struct event *event, uint32_t cpu)
{
	return !event->cpus.count || cpu_list_has(&event->cpus, cpu);
}

/* The arguments of perf_event_open(2). Each of the first three may be -1. */
struct event_place {
	pid_t pid; /* with `cgroup`, a descriptor of the cgroup's folder */
	int cpu;
	int group_fd;
	bool cgroup;
};

#define EVENT_THIS_THREAD ((struct event_place){ .pid = 0, .cpu = -1, .group_fd = -1 })

/*
 * Opens `event->attr`, close-on-exec. Where the kernel's share may not be counted, falls back to
 * user-only, and records that in `attr` and `fell_back` for later opens. An error keeps its errno
 * (ESRCH: the task is gone), and names the cause and the smallest fix.
 */
struct error *event_open(struct event *event, struct event_place place, int *fd);
/* The same, with an error that gives only the cause. */
struct error *event_attempt(struct event *event, struct event_place place, int *fd);

/* The bare system call, close-on-exec: a descriptor, or -1 with errno set. */
int event_open_attr(struct perf_event_attr *attr, struct event_place place);

/* Lets a tracepoint through only where `filter`, in the kernel's syntax, holds. */
struct error *event_set_filter(const struct event *event, int fd, const char *filter);

#endif
