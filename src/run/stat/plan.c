#include "run/stat/plan.h"

#include <sys/ioctl.h>

#include "base/file.h"
#include "capture/method.h"
#include "event/reading.h"
#include "run/stat/metrics.h"

#define SOFTWARE_EVENTS "context-switches,cpu-migrations,page-faults"
#define HARDWARE_EVENTS \
	"cycles,stalled-cycles-frontend,stalled-cycles-backend,instructions,branches,branch-misses"
#define SYSCALL_EVENTS                                                                       \
	"task-clock,page-faults,context-switches,cycles,instructions,L1-dcache-load-misses," \
	"dTLB-load-misses,LLC-load-misses,iTLB-load-misses"

static const char *const details[] = {
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

static struct error *parse_chosen(const struct stat_options *options, const char *defaults,
				  struct event_list *events)
{
	vector_for_each(text, &options->watch.capture.events)
		TRY(event_list_parse(events, *text));
	if (!options->watch.capture.events.count && !options->metrics.count)
		TRY(event_list_parse(events, defaults));
	for (size_t i = 0; i < MIN(options->detail, ARRAY_SIZE(details)); i++)
		TRY(event_list_parse(events, details[i]));
	return NULL;
}

struct error *plan_syscall_events(const struct stat_options *options, struct event_list *events)
{
	return parse_chosen(options, SYSCALL_EVENTS, events);
}

bool plan_needs_counter(const struct event *event)
{
	return !event_is_software(event) && !event->is_uncore;
}

/*
 * Whether the events of a pass that `pmu_type` counts all run at once, tried on ourselves as one
 * group. The kernel accepts a group that would fit but for a counter that its watchdog holds, so
 * the group also has to be seen running.
 */
static bool fits_on_pmu(const struct plan *plan, unsigned int pass, uint32_t pmu_type)
{
	AUTO(fd_list_deinit) struct fd_list fds = { 0 };
	struct event_place place = EVENT_THIS_THREAD;
	vector_for_each(listed, &plan->events) {
		if (plan->pass_of[listed->id] != pass || !plan_needs_counter(listed) ||
		    listed->pmu_type != pmu_type)
			continue;
		struct event event = *listed;
		event.attr.read_format = READING_FORMAT;
		event.attr.disabled = 1;
		event.attr.pinned = event.attr.exclusive = 0;
		int fd;
		if (error_discard(event_attempt(&event, EVENT_THIS_THREAD, &fd)))
			continue; /* it will not be counted in any pass */
		if (place.group_fd >= 0) {
			close(fd);
			event.attr.disabled = 0;
			if ((fd = event_open_attr(&event.attr, place)) < 0)
				return false;
		}
		vector_push(&fds, fd);
		place.group_fd = fds.items[0];
	}

	struct counter_reading reading;
	if (fds.count < 2 || pmu_type) /* we may be on the other kind of core */
		return true;
	return !ioctl(place.group_fd, PERF_EVENT_IOC_ENABLE, 0) &&
	       read(place.group_fd, &reading, sizeof(reading)) == sizeof(reading) &&
	       reading.running_ns;
}

#define NO_PASS UINT32_MAX

/* Puts the group that `leader` leads in a pass, and says whether that pass still fits. */
static bool place_group(struct plan *plan, size_t leader, unsigned int pass)
{
	vector_for_each(event, &plan->events) {
		if (event->leader == leader)
			plan->pass_of[event->id] = pass;
	}
	vector_for_each(event, &plan->events) {
		bool is_new = event->leader == leader || event->id == plan->events.items[leader].id;
		if (is_new && plan_needs_counter(event) &&
		    !fits_on_pmu(plan, pass, event->pmu_type))
			return false;
	}
	return true;
}

static void divide_into_passes(struct plan *plan)
{
	for (size_t id = 0; id < plan->events.id_count; id++)
		plan->pass_of[id] = NO_PASS;
	for (size_t leader = 0; leader < plan->events.count; leader++) {
		if (plan->pass_of[plan->events.items[leader].id] != NO_PASS)
			continue;
		unsigned int pass = 0;
		while (!place_group(plan, leader, pass) && pass < plan->passes)
			pass++;
		plan->passes = MAX(plan->passes, pass + 1);
	}
}

struct error *plan_init(struct plan *plan, const struct stat_options *options)
{
	const char *clock =
		capture_is_system_wide(&options->watch.capture) ? "cpu-clock" : "task-clock";
	AUTO(mem_free) char *defaults = string_format("%s," SOFTWARE_EVENTS, clock);
	if (options->syscalls.count) {
		/* The processor's counters are left to the system calls. */
		TRY(event_list_parse(&plan->events, defaults));
	} else if (!options->no_events) {
		AUTO(mem_free) char *all = string_format("%s," HARDWARE_EVENTS, defaults);
		TRY(parse_chosen(options, all, &plan->events));
	}
	TRY(metrics_plan(&options->metrics, &plan->events, &plan->metrics));
	event_list_set_levels(&plan->events, options->watch.capture.levels);

	plan->pass_of = mem_alloc(plan->events.id_count, sizeof(*plan->pass_of));
	plan->passes = 1;
	if (options->exact)
		divide_into_passes(plan);
	return NULL;
}

void plan_deinit(struct plan *plan)
{
	event_list_deinit(&plan->events);
	metrics_deinit(&plan->metrics);
	free(TAKE(plan->pass_of));
}
