#include "capture/perf/idle_time.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/method.h"
#include "event/cpus.h"

/* /proc/stat begins with a sum, and then "cpuN user nice system idle iowait ..." for each CPU. */
static uint64_t read_idle_ticks(const struct cpu_list *named)
{
	AUTO(stream_close) FILE *file = fopen("/proc/stat", "re");
	uint64_t ticks = 0;
	for (char line[512];
	     file && fgets(line, sizeof(line), file) && text_starts_with(line, "cpu");) {
		char *at = line + strlen("cpu");
		bool is_sum = !isdigit((unsigned char)*at);
		bool wanted = is_sum ? !named->count :
				       cpu_list_has(named, (uint32_t)strtoul(at, &at, 10));
		for (int column = 0; wanted && column < 5; column++) {
			uint64_t value = strtoull(at, &at, 10);
			ticks += column >= 3 ? value : 0;
		}
	}
	return ticks;
}

void idle_time_deliver(struct idle_time *time, const struct capture_options *options,
		       const struct raw_sink *sink)
{
	if (!capture_is_system_wide(options) || options->cgroup)
		return;
	uint64_t ticks =
		read_idle_ticks(&(struct cpu_list){ options->cpus.items, options->cpus.count });
	uint64_t idle_ns = ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	if (!time->has_base)
		*time = (struct idle_time){ true, idle_ns };
	struct raw_event event = raw_event_at(RAW_TOTALS, 0, 0, clock_now_ns());
	event.totals = (struct raw_totals){ elapsed_ns(time->base_ns, idle_ns), RAW_UNKNOWN,
					    RAW_UNKNOWN, RAW_UNKNOWN };
	raw_deliver(sink, &event);
}
