#include "run/stat/syscall_probe.h"

#include <errno.h>
#include <sys/ioctl.h>

#define RING_SIZE_MAX (16 << 20)
#define RINGS_TOTAL_SIZE (128 << 20)

static bool is_wanted(const struct syscall_probe *probe, const struct event *event, uint32_t cpu)
{
	return event->id < PROBE_TRIGGER_COUNT ||
	       (event_counts_on(event, cpu) &&
		!probe->table->events.items[event->id - PROBE_TRIGGER_COUNT].reason);
}

static void take_sample(void *context, uint32_t cpu, struct cursor body)
{
	struct syscall_probe *probe = context;
	struct ledger_sample sample = { .moment = LEDGER_SWITCH, .cpu = cpu };
	cursor_u32(&body); /* the process */
	sample.tid = cursor_u32(&body);
	sample.time_ns = cursor_u64(&body);
	cursor_u64(&body); /* the size of the group */
	vector_for_each(event, probe->events) {
		uint64_t value = is_wanted(probe, event, cpu) ? cursor_u64(&body) : 0;
		if (event->id >= PROBE_TRIGGER_COUNT)
			sample.values.of[event->id - PROBE_TRIGGER_COUNT] += value;
	}

	/*
	 * A tracepoint's record starts with its id, and has the call's number, a long, at byte 8.
	 */
	struct cursor record = cursor_slice(&body, cursor_u32(&body));
	uint16_t type = cursor_u16(&record);
	cursor_seek(&record, 8);
	sample.number = (uint32_t)cursor_word(&record, sizeof(long));
	bool is_entry = type == probe->events->items[LEDGER_ENTRY].attr.config;
	if (!record.failed)
		sample.moment = is_entry ? LEDGER_ENTRY : LEDGER_EXIT;
	if (!body.failed)
		syscall_ledger_add(&probe->ledger, &sample);
}

static void follow_task(void *context, const struct raw_event *event)
{
	struct syscall_probe *probe = context;
	struct syscall_ledger *ledger = &probe->ledger;
	const struct scope *scope = probe->scope;
	if (event->kind == RAW_LOST) {
		probe->lost += event->lost.samples + event->lost.records;
		syscall_ledger_break(ledger);
	} else if (event->kind == RAW_EXIT) {
		syscall_ledger_forget(ledger, event->tid, probe->cpu_limit);
	} else if (event->kind == RAW_FORK) {
		if (scope->inherit && syscall_ledger_follows(ledger, event->fork.parent_tid))
			syscall_ledger_follow(ledger, event->tid);
	} else if (event->kind == RAW_NAME && event->name.exec && scope->is_our_child &&
		   event->tid == (uint32_t)scope->places.items[0].pid) {
		syscall_ledger_follow(ledger, event->tid);
	}
}

static struct error *open_member(struct syscall_probe *probe, struct event *event,
				 struct event_place place, int ring_fd, int *fd)
{
	bool leads = place.group_fd < 0, triggers = event->id < PROBE_TRIGGER_COUNT;
	bool on_task = !probe->scope->is_cpus && !probe->through_cpus;
	struct perf_event_attr *attr = &event->attr;
	feed_prepare(attr);
	attr->sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_RAW;
	attr->read_format = PERF_FORMAT_GROUP;
	attr->sample_period = triggers;
	attr->inherit = on_task && probe->scope->inherit;
	/* A group that gave way to others would miss calls altogether. */
	attr->disabled = attr->pinned = leads;
	attr->enable_on_exec = leads && on_task && probe->scope->is_our_child;
	TRY(event_attempt(event, place, fd));
	vector_push(&probe->fds, *fd);

	if (triggers && ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd))
		return error_from_errno(errno, "connecting a ring buffer");
	return triggers && event_is_tracepoint(event) && probe->filter ?
		       event_set_filter(event, *fd, probe->filter) :
		       NULL;
}

static struct error *open_group(struct syscall_probe *probe, struct event_place place, int ring_fd)
{
	bool is_first = !probe->leaders.count;
	vector_for_each(event, probe->events) {
		if (!is_wanted(probe, event, (uint32_t)place.cpu))
			continue;
		int fd = -1;
		struct error *err = open_member(probe, event, place, ring_fd, &fd);
		/* Later groups must have the members that the first has. */
		if (err && (!is_first || event->id < PROBE_TRIGGER_COUNT))
			return error_wrap(err, "%s", event->name);
		if (err)
			stat_event_refuse(
				&probe->table->events.items[event->id - PROBE_TRIGGER_COUNT], err);
		else if (place.group_fd < 0)
			place.group_fd = *vector_push(&probe->leaders, fd);
	}
	return NULL;
}

/* All groups of a CPU share one ring, which the first task's events of birth and death go to. */
static struct error *open_cpu(struct syscall_probe *probe, int cpu, size_t ring_size)
{
	const struct scope *scope = probe->scope;
	struct event_place whole = { .pid = -1, .cpu = cpu, .group_fd = -1 };
	int ring_fd = -1;
	if (probe->through_cpus) {
		TRY(feed_add_task_ring(&probe->feed, whole, false, ring_size, &ring_fd));
		return open_group(probe, whole, ring_fd);
	}
	vector_for_each(listed, &scope->places) {
		struct event_place place = *listed;
		if (scope->is_cpus && place.cpu != cpu)
			continue;
		place.cpu = cpu;
		struct error *err = NULL;
		if (ring_fd < 0)
			err = feed_add_task_ring(&probe->feed, place, scope->inherit, ring_size,
						 &ring_fd);
		err = err ?: open_group(probe, place, ring_fd);
		if (err && err->errnum != ESRCH)
			return err;
		error_destroy(err);
	}
	return NULL;
}

struct error *syscall_probe_open(struct syscall_probe *probe)
{
	const struct scope *scope = probe->scope;
	probe->feed = (struct feed){ .take = take_sample, .sink = { follow_task, probe } };
	TRY(feed_init(&probe->feed));
	probe->ledger.counters_are_shared = scope->is_cpus || probe->through_cpus;
	probe->ledger.only_followed = probe->through_cpus;
	vector_for_each(place, &scope->places) {
		if (probe->through_cpus && !scope->is_our_child)
			syscall_ledger_follow(&probe->ledger, (uint32_t)place->pid);
	}

	AUTO(vector_deinit) struct cpu_list cpus = { 0 };
	cpu_list_online(&cpus);
	probe->cpu_limit = *vector_last(&cpus) + 1;
	size_t ring_size = probe->ledger.keeps_each ? RING_SIZE_MAX / 64 : RING_SIZE_MAX;
	while (ring_size * (uint64_t)cpus.count > RINGS_TOTAL_SIZE)
		ring_size /= 2;
	vector_for_each(cpu, &cpus)
		TRY(open_cpu(probe, (int)*cpu, ring_size));
	return NULL;
}

void syscall_probe_deinit(struct syscall_probe *probe)
{
	fd_list_deinit(&probe->fds);
	vector_deinit(&probe->leaders);
	feed_deinit(&probe->feed);
	syscall_ledger_deinit(&probe->ledger);
}

void syscall_probe_start(const struct syscall_probe *probe)
{
	if (probe->scope->is_our_child && !probe->through_cpus)
		return;
	vector_for_each(fd, &probe->leaders)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

void syscall_probe_stop(struct syscall_probe *probe)
{
	vector_for_each(fd, &probe->leaders)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	feed_drain(&probe->feed);
}

bool syscall_probe_can_inherit(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ,
					.disabled = 1,
					.inherit = 1,
					.exclude_kernel = 1 };
	AUTO(fd_close) int fd = event_open_attr(&attr, EVENT_THIS_THREAD);
	return fd >= 0 || errno != EINVAL;
}
