/* Decides what the perf method samples on, how often, and what a sample holds. */
#ifndef CAPTURE_PERF_SAMPLING_H
#define CAPTURE_PERF_SAMPLING_H

#include "capture/capture.h"
#include "event/machine.h"
#include "event/tracepoint.h"

/* The sample ring holds an eighth of a second. */
#define SAMPLE_RINGS_PER_SECOND 8

struct sampling {
	VECTOR(struct raw_event_type) types; /* by event id; the names are the events' */
	VECTOR(struct tracepoint_format *) formats; /* by event id, or NULL */
	const struct notifier *notifier;
	struct cycles_probe cycles; /* zero unless they were asked for */
	uint64_t max_sample_rate; /* as we found it, while our events may yet lower it; else 0 */
	bool kernel_hidden;
	uint64_t bytes_per_second; /* into the ring of a busy CPU */
	uint64_t clock_period_ns; /* the longest among the clocks, or 0 */
};

/* Fills `events` with ones that were seen to open. Deinit both, whether or not it fails. */
struct error *sampling_init(struct sampling *sampling, const struct capture_options *options,
			    struct event_list *events);
void sampling_deinit(struct sampling *sampling);

/* What the event samples that only the kernel's own records can hold; or NULL. */
const char *sampling_needs_perf_method(const struct event *event);

/* Delivers the note that cpu-clock stands in for cycles, if it does. */
void sampling_note_stand_in(const struct sampling *sampling, const struct raw_sink *sink);
/* Delivers the notes that the kernel has throttled sampling, or lowered its highest rate. */
void sampling_note_limits(struct sampling *sampling, uint64_t throttles,
			  const struct raw_sink *sink);

#endif
