/* Shares out the memory that this user may lock among the perf method's rings. */
#ifndef CAPTURE_PERF_SIZING_H
#define CAPTURE_PERF_SIZING_H

#include "capture/perf/feed.h"

enum feed_role { ROLE_SAMPLES, ROLE_SWITCHES, ROLE_TASKS, ROLE_COUNT };

/* Takes a feed for each role, and maps the rings of those that have events, as large as is useful
 * and allowed. */
struct error *sizing_map_feeds(struct perf_feed *feeds, uint64_t sample_bytes_per_second,
			       const struct raw_sink *sink, bool *short_of_locked_memory);

#endif
