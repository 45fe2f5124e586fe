#include "record/overhead.h"

#include "base/clock.h"
#include "base/text.h"

#define NOTABLE_NS (10 * NS_PER_MS)
#define NOTABLE_PERCENT 10

struct burden {
	uint64_t count;
	uint64_t rough_ns; /* what each costs the program, as an order of magnitude */
	const char *what, *remedy;
};

void overhead_write_note(struct recorder *recorder)
{
	const struct recording *recording = recorder->recording;
	const struct burden burdens[] = {
		{ recorder->sample_count, 10 * NS_PER_US, "samples", " Lower the rate with -F." },
		{ recording->flags & RECORDING_WAITS ? recorder->switch_count : 0, NS_PER_US,
		  "context switches", " Leave them out with --no-waits." },
		{ recorder->fork_count, 50 * NS_PER_US, "new threads and processes", "" },
	};
	const struct burden *most = burdens;
	uint64_t rough_ns = 0;
	for (const struct burden *each = burdens; each < burdens + ARRAY_SIZE(burdens); each++) {
		rough_ns += each->count * each->rough_ns;
		if (each->count * each->rough_ns > most->count * most->rough_ns)
			most = each;
	}
	/* Waiting for a CPU grows with the running time, and so hides none of the cost. */
	uint64_t taken_ns =
		MAX(recorder->running_ns, elapsed_ns(recorder->runnable_ns, recording->wall_ns));
	if (recording->flags & RECORDING_IMPORTED || rough_ns < NOTABLE_NS ||
	    rough_ns < taken_ns / 100 * NOTABLE_PERCENT)
		return;
	AUTO(mem_free) char *text = string_format(
		"Recording %s %s in %s may have slowed the program.%s To measure it: hotwait overhead",
		format_count(most->count).text, most->what,
		format_duration(recording->wall_ns).text, most->remedy);
	profile_add_note(recorder->options.writer, "high-overhead", text);
}
