#include "capture/perf/hotplug.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/method.h"
#include "event/cpus.h"
#include "event/event.h"

#define MIN_INTERVAL_NS (20 * NS_PER_MS)
#define INTERVAL_PER_CPU_NS NS_PER_MS

/*
 * A group of two events on a CPU, which the kernel breaks up when the CPU goes. As they are
 * disabled they cost nothing, and reading them does not disturb that CPU.
 */
struct cpu_witness {
	uint32_t cpu;
	int leader_fd, member_fd;
};

static void witness_close(struct cpu_witness *witness)
{
	fd_close(&witness->member_fd);
	fd_close(&witness->leader_fd);
}

static bool witness_open(struct cpu_witness *witness)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = 1,
		.exclude_kernel = 1,
	};
	struct event_place place = { -1, (int)witness->cpu, -1 };
	place.group_fd = witness->leader_fd = event_open_attr(&attr, place);
	witness->member_fd = witness->leader_fd < 0 ? -1 : event_open_attr(&attr, place);
	if (witness->member_fd < 0)
		witness_close(witness);
	return witness->member_fd >= 0;
}

static bool witness_is_intact(const struct cpu_witness *witness)
{
	struct {
		uint64_t count, values[2];
	} group;
	return witness->leader_fd >= 0 &&
	       read(witness->leader_fd, &group, sizeof(group)) == sizeof(group);
}

void hotplug_init(struct hotplug *hotplug, const struct id_list *cpus)
{
	*hotplug = (struct hotplug){ 0 };
	vector_for_each(cpu, cpus)
		witness_open(vector_push(&hotplug->witnesses, { *cpu, -1, -1 }));
}

void hotplug_deinit(struct hotplug *hotplug)
{
	vector_for_each(witness, &hotplug->witnesses)
		witness_close(witness);
	vector_deinit(&hotplug->witnesses);
}

static void tell_of_gap(const struct raw_sink *sink, uint32_t cpu, struct error *err)
{
	AUTO(mem_free) char *why = err ? error_take_text(err) : NULL;
	if (why)
		capture_note(sink, "lost-samples",
			     "CPU %" PRIu32 " came online, and could not be watched: %s.", cpu,
			     why);
	else
		capture_note(sink, "lost-samples",
			     "CPU %" PRIu32 " came online during the recording. What ran on it in "
			     "the moment before that was noticed has no samples.",
			     cpu);
}

bool hotplug_poll(struct hotplug *hotplug, const struct raw_sink *sink,
		  struct error *(*renew)(void *context, uint32_t cpu), void *context)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns < hotplug->next_ns)
		return false;
	hotplug->next_ns =
		now_ns + MAX(MIN_INTERVAL_NS, INTERVAL_PER_CPU_NS * hotplug->witnesses.count);

	/* The kernel accepts events for a CPU that is still starting, and never installs them. */
	AUTO(vector_deinit) struct cpu_list online = { 0 };
	bool any = false;
	vector_for_each(witness, &hotplug->witnesses) {
		if (witness_is_intact(witness))
			continue;
		witness_close(witness);
		if (!online.count)
			cpu_list_online(&online);
		if (!cpu_list_has(&online, witness->cpu) || !witness_open(witness))
			continue;
		tell_of_gap(sink, witness->cpu, renew(context, witness->cpu));
		any = true;
	}
	return any;
}

struct error *hotplug_excuse(struct error *err, uint32_t cpu)
{
	AUTO(vector_deinit) struct cpu_list online = { 0 };
	if (err)
		cpu_list_online(&online);
	if (cpu_list_has(&online, cpu))
		return err;
	error_destroy(err);
	return NULL;
}
