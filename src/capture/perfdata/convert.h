/* Turns a file's records into raw events, and adds what perf keeps apart from them. */
#ifndef CAPTURE_PERFDATA_CONVERT_H
#define CAPTURE_PERFDATA_CONVERT_H

#include "capture/perf/decode.h"
#include "capture/perfdata/header.h"
#include "capture/perfdata/wakeups.h"

struct deferred_chain {
	size_t start; /* in `deferred_addresses` */
	uint32_t depth;
};

DEFINE_MAP(deferred_map, uint64_t, struct deferred_chain);

struct converter {
	const struct perfdata_header *header;
	struct perf_decoder decoder;
	struct raw_source source;
	VECTOR(struct raw_event_type) event_types;
	bool defers_chains;
	bool has_switch_records;
	uint32_t sched_switch; /* the event whose samples are switches too, or UINT32_MAX */
	bool has_wakeups;
	struct run_delays delays;
	struct index_map switched_out; /* by such a sample: from tid to pid */
	struct deferred_map deferred; /* by cookie */
	VECTOR(uint64_t) deferred_addresses;

	const struct raw_sink *sink;
	uint64_t latest_ns;
	uint32_t record_type;
	uint16_t record_misc;
	bool lost_in_rings, saw_kernel_map;
};

/* `header` must outlive it. */
void converter_init(struct converter *converter, const struct perfdata_header *header);
void converter_deinit(struct converter *converter);

/*
 * A user chain may come long after its samples. Where `defers_chains`, pass all through this first.
 */
void converter_collect(struct converter *converter, struct cursor record);
void converter_deliver(struct converter *converter, const struct cursor *record,
		       const struct raw_sink *sink);

#endif
