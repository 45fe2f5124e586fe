#include "lib/counter_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "lib/direct.h"

/* A group's read starts with its size and its two times. */
enum { GROUP_SIZE, GROUP_ENABLED, GROUP_RUNNING, GROUP_VALUES };

static uint64_t kernel_id_of(int fd)
{
	uint64_t id = 0;
	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

/* A program may close descriptors that are not its own, and open others under their numbers. */
static bool is_still_ours(const struct counter_member *member)
{
	return kernel_id_of(member->fd) == member->kernel_id;
}

/*
 * The kernel accepts a group that would fit an empty PMU, but the NMI watchdog keeps one counter
 * for its cycles. A group that needs that counter too would never run. So one more must fit.
 */
static bool leaves_room_for_watchdog(const struct event *event, struct event_place place)
{
	if (event_is_software(event) || event_is_tracepoint(event) ||
	    file_read_number("/proc/sys/kernel/nmi_watchdog", 0) <= 0)
		return true;
	/* With two kinds of core, the upper half of the number chooses the PMU. */
	uint64_t pmu = event->pmu_type;
	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE,
					  .config = pmu << 32 | PERF_COUNT_HW_CPU_CYCLES,
					  .exclude_kernel = 1 };
	AUTO(fd_close) int fd = event_open_attr(&cycles, place);
	return fd >= 0 || errno != EINVAL;
}

/* Joins the newest group that takes it, which the kernel decides. */
static bool join_group(struct counter_set *set, size_t index, bool software_apart)
{
	struct event *event = &set->events.items[index];
	for (size_t leader = index; leader--;) {
		struct counter_member *first = &set->members.items[leader];
		const struct event *other = &set->events.items[leader];
		if (!first->group_size || other->pmu_type != event->pmu_type ||
		    (software_apart && event_is_software(other) != event_is_software(event)))
			continue;
		struct event_place place = { .pid = 0, .cpu = -1, .group_fd = first->fd };
		struct counter_member *member = &set->members.items[index];
		if (error_discard(event_attempt(event, place, &member->fd)))
			return false;
		if (!leaves_room_for_watchdog(event, place)) {
			fd_close(&member->fd);
			return false;
		}
		member->kernel_id = kernel_id_of(member->fd);
		member->leader = leader;
		first->group_size++;
		return true;
	}
	return false;
}

static struct error *open_member(struct counter_set *set, size_t index,
				 struct counter_set_options options)
{
	struct event *event = &set->events.items[index];
	struct counter_member *member =
		vector_push(&set->members, (struct counter_member){ .fd = -1, .leader = index });
	event->attr.read_format = PERF_FORMAT_GROUP | READING_FORMAT;
	if (options.direct)
		direct_request(event);
	if (event->happens_in_kernel && event->attr.exclude_kernel)
		return error_usage("%s happens in the kernel, so it would always count 0",
				   event->name);
	if (join_group(set, index, options.software_apart))
		return NULL;

	event->attr.disabled = 1;
	struct error *err = event_open(event, EVENT_THIS_THREAD, &member->fd);
	if (!err) {
		member->kernel_id = kernel_id_of(member->fd);
		member->group_size = 1;
	}
	if (!err || !event_is_context_switches(event) || err->errnum != EACCES)
		return err;
	error_destroy(err);
	set->uses_rusage = true;
	return NULL;
}

static bool map_pages(struct counter_set *set)
{
	for (size_t i = 0; i < set->members.count; i++) {
		if (event_is_software(&set->events.items[i]))
			return false;
	}
	vector_for_each(member, &set->members) {
		void *page =
			mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, member->fd, 0);
		if (page == MAP_FAILED)
			return false;
		member->page = page;
	}
	return true;
}

struct error *counter_set_init(struct counter_set *set, const char *events,
			       struct counter_set_options options)
{
	TRY(event_list_parse(&set->events, events));
	set->scratch = mem_alloc(GROUP_VALUES + set->events.count, sizeof(*set->scratch));
	for (size_t i = 0; i < set->events.count; i++)
		TRY(open_member(set, i, options));
	set->is_mapped = options.direct && map_pages(set);
	vector_for_each(member, &set->members) {
		if (member->group_size && ioctl(member->fd, PERF_EVENT_IOC_ENABLE, 0))
			return error_from_errno(errno, "starting the counters");
	}
	return NULL;
}

void counter_set_deinit(struct counter_set *set)
{
	vector_for_each(member, &set->members) {
		if (member->page)
			munmap(member->page, (size_t)getpagesize());
		if (is_still_ours(member))
			fd_close(&member->fd);
	}
	vector_deinit(&set->members);
	event_list_deinit(&set->events);
	free(TAKE(set->scratch));
}

void counter_set_forget_pages(struct counter_set *set)
{
	vector_for_each(member, &set->members)
		member->page = NULL;
	set->is_mapped = false;
}

bool counter_set_is_readable(const struct counter_set *set)
{
	vector_for_each(member, &set->members)
		if (member->group_size && !is_still_ours(member))
			return false;
	return true;
}

static bool read_group(struct counter_set *set, size_t leader, struct counter_reading *readings)
{
	const struct counter_member *members = set->members.items;
	uint64_t *group = set->scratch;
	size_t size = (GROUP_VALUES + members[leader].group_size) * sizeof(*group);
	if (read(members[leader].fd, group, size) != (ssize_t)size)
		return false;

	const uint64_t *value = group + GROUP_VALUES;
	for (size_t i = leader; i < set->members.count; i++) {
		if (members[i].leader == leader)
			reading_add_part(&readings[set->events.items[i].id],
					 (struct counter_reading){ *value++, group[GROUP_ENABLED],
								   group[GROUP_RUNNING] });
	}
	return true;
}

bool counter_set_read(struct counter_set *set, struct counter_reading *readings)
{
	memset(readings, 0, set->events.id_count * sizeof(*readings));
	for (size_t i = 0; i < set->members.count; i++) {
		const struct counter_member *member = &set->members.items[i];
		struct rusage usage;
		if (member->group_size && !read_group(set, i, readings))
			return false;
		if (member->fd < 0 && !getrusage(RUSAGE_THREAD, &usage))
			readings[set->events.items[i].id].value =
				(uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
	}
	return true;
}

bool counter_set_read_directly(const struct counter_set *set, struct counter_reading *readings)
{
	/* On a hybrid CPU some of the events are always out of their counters. */
	if (!set->is_mapped || set->members.count != set->events.id_count)
		return false;
	for (size_t i = 0; i < set->members.count; i++) {
		if (!direct_read(set->members.items[i].page, &readings[i]))
			return false;
	}
	return true;
}
