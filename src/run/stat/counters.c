#include "run/stat/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "event/machine.h"

static size_t slot_count(const struct counters *counters)
{
	return counters->scope->places.count * counters->plan->events.count;
}

/* Where a group's first event did not open, the first that did leads it. */
static int group_fd(const struct event_list *events, const int *fds, size_t index)
{
	for (size_t i = events->items[index].leader; i < index; i++) {
		if (events->items[i].leader == events->items[index].leader && fds[i] >= 0)
			return fds[i];
	}
	return -1;
}

static struct error *open_one(struct counters *counters, size_t place_index, size_t index)
{
	const struct scope *scope = counters->scope;
	struct event_list *events = &counters->plan->events;
	struct event *event = &events->items[index];
	if (event->happens_in_kernel && event->attr.exclude_kernel)
		return error_advise(
			error_create("it happens in the kernel, so :u would always give 0"),
			"leave :u out");

	size_t first = place_index * events->count;
	struct event_place place = scope->places.items[place_index];
	place.group_fd = group_fd(events, counters->fds + first, index);
	bool leads = counters->leads[first + index] = place.group_fd < 0;
	event->attr.read_format = READING_FORMAT;
	event->attr.inherit = scope->inherit;
	event->attr.disabled = leads;
	event->attr.enable_on_exec = leads && scope->is_our_child && !counters->is_delayed;
	if (counters->prepare)
		counters->prepare(&event->attr);
	return event_attempt(event, place, &counters->fds[first + index]);
}

/* Fails only where the run cannot go on; `refusal` gets why this event is not counted. */
static struct error *open_everywhere(struct counters *counters, size_t index,
				     struct error **refusal)
{
	const struct event *event = &counters->plan->events.items[index];
	for (size_t i = 0; i < counters->scope->places.count; i++) {
		int cpu = counters->scope->places.items[i].cpu;
		if (cpu >= 0 && !event_counts_on(event, (uint32_t)cpu))
			continue;
		struct error *err = open_one(counters, i, index);
		if (err && (err->errnum == EMFILE || err->errnum == ENFILE))
			return error_wrap(err, "cannot open %s", event->name);
		if (err && err->errnum != ESRCH) {
			*refusal = err;
			/* A count over some of the places would pass for the whole. */
			while (i--)
				fd_close(&counters->fds[i * counters->plan->events.count + index]);
			return NULL;
		}
		error_destroy(err);
	}
	return NULL;
}

static bool is_open_anywhere(const struct counters *counters, size_t id)
{
	for (size_t place = 0; place < counters->scope->places.count; place++) {
		if (counters_have(counters, place, id))
			return true;
	}
	return false;
}

struct error *counters_open(struct counters *counters, struct stat_table *table)
{
	event_raise_file_limit();
	counters->fds = mem_resize(NULL, slot_count(counters), sizeof(*counters->fds));
	memset(counters->fds, -1, slot_count(counters) * sizeof(*counters->fds));
	counters->leads = mem_alloc(slot_count(counters), sizeof(*counters->leads));

	const struct event_list *events = &counters->plan->events;
	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->items[i];
		struct stat_event *column = &table->events.items[event->id];
		struct error *refusal = NULL;
		if (counters->plan->pass_of[event->id] != counters->pass)
			continue;
		TRY(open_everywhere(counters, i, &refusal));
		if (refusal)
			stat_event_refuse(column, refusal);
		column->user_only |= event_is_user_only(event);
	}
	/* One kind of core may have an event that the other lacks. */
	for (size_t id = 0; id < events->id_count; id++) {
		if (is_open_anywhere(counters, id))
			free(TAKE(table->events.items[id].reason));
	}
	return NULL;
}

void counters_deinit(struct counters *counters)
{
	for (size_t i = 0; counters->fds && i < slot_count(counters); i++)
		fd_close(&counters->fds[i]);
	free(TAKE(counters->fds));
	free(TAKE(counters->leads));
}

void counters_enable(const struct counters *counters, bool enable)
{
	unsigned long request = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
	for (size_t i = 0; i < slot_count(counters); i++) {
		if (counters->fds[i] >= 0 && counters->leads[i])
			ioctl(counters->fds[i], request, 0);
	}
}

void counters_start(const struct counters *counters)
{
	if (!counters->scope->is_our_child && !counters->is_delayed)
		counters_enable(counters, true);
}

bool counters_have(const struct counters *counters, size_t place, size_t id)
{
	const struct event_list *events = &counters->plan->events;
	for (size_t i = id; i < events->count && events->items[i].id <= id; i++) {
		if (events->items[i].id == id && counters->fds[place * events->count + i] >= 0)
			return true;
	}
	return false;
}

void counters_add_part(const struct event *event, struct counter_reading part,
		       struct counter_reading *sum)
{
	/*
	 * These never wait for a counter: they stand still only while the task is on another CPU.
	 */
	bool always_runs = event_is_software(event) && !event->is_grouped;
	if (always_runs)
		part.enabled_ns = part.running_ns;
	if (always_runs || event->is_uncore)
		reading_add(sum, part);
	else
		reading_add_part(sum, part);
}

struct counter_reading *counters_read(const struct counters *counters)
{
	const struct event_list *events = &counters->plan->events;
	struct counter_reading *readings =
		mem_alloc(counters->scope->places.count * events->id_count, sizeof(*readings));
	for (size_t i = 0; i < slot_count(counters); i++) {
		const struct event *event = &events->items[i % events->count];
		size_t place = counters->scope->is_spread ? 0 : i / events->count;
		struct counter_reading *sum = &readings[place * events->id_count + event->id];
		struct counter_reading got[2]; /* `prepare` may have asked for more after it */
		if (counters->fds[i] < 0)
			continue;
		if (read(counters->fds[i], got, sizeof(got)) >= (ssize_t)sizeof(*got))
			counters_add_part(event, *got, sum);
		else /* a pinned event that has lost its counter */
			sum->enabled_ns++;
	}
	return readings;
}
