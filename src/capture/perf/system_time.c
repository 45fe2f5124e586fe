#include "capture/perf/system_time.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/procfs.h"

/* A process's own file counts all of its threads, those that have exited too. */
static uint64_t read_ticks(uint32_t pid, bool with_children)
{
	char text[1024];
	struct procfs_stat stat;
	if (file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/stat", pid) < 0 ||
	    !procfs_parse_stat(text, &stat))
		return 0;
	return stat.system_ticks + (with_children ? stat.reaped_system_ticks : 0);
}

/* A child's time passes to the parent that reaps it, so the sum holds the short-lived too. */
void system_time_deliver(struct system_time *time, const struct index_map *pids,
			 const struct capture_options *options, const struct raw_sink *sink)
{
	uint64_t ticks = 0;
	map_for_each(index_map, process, pids)
		ticks += read_ticks((uint32_t)process->key, !options->no_children);
	if (time->launched_pid && !index_map_find(pids, time->launched_pid))
		ticks += read_ticks(time->launched_pid, !options->no_children);
	uint64_t total_ns = ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));

	struct raw_event event = raw_event_at(RAW_SYSTEM_TIME, 0, 0, 0);
	event.system_ns = elapsed_ns(time->last_ns, total_ns);
	if (event.system_ns && (time->has_reading || time->launched_pid))
		raw_deliver(sink, &event);
	time->has_reading = true;
	/* A child that has exited is missing from the sum until it is reaped. */
	time->last_ns = MAX(time->last_ns, total_ns);
}
