/* Turns the kernel's perf records, from a ring or from a file, into raw events. */
#ifndef CAPTURE_PERF_DECODE_H
#define CAPTURE_PERF_DECODE_H

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "capture/perf/hardware_labels.h"
#include "capture/raw.h"

struct tracepoint_format;

/* What the shape of an event's records depends on. */
struct perf_layout {
	uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
	bool sample_id_all;
	uint64_t period; /* for samples that do not give theirs */
	uint32_t event; /* for raw_sample.event */
	const struct tracepoint_format *tracepoint; /* for PERF_SAMPLE_RAW: borrowed, or NULL */
};

/* `attr` is in the host's byte order. */
struct perf_layout perf_layout_from(const struct perf_event_attr *attr, uint32_t event);

DEFINE_MAP(perf_counts, uint64_t, uint64_t);

/* Zero it, set `arch`, and add at least one layout. */
struct perf_decoder {
	enum arch arch; /* the kernel's */
	VECTOR(struct perf_layout) layouts;
	uint64_t throttles, damaged, lost; /* records, so far */
	uint64_t sample_id; /* of the event whose sample is being delivered */
	uint64_t cookie; /* of that sample's user chain, if a later record brings it; else 0 */

	struct index_map layout_by_id;
	struct perf_counts counts; /* by id: the last value that PERF_SAMPLE_READ gave */
	VECTOR(uint64_t) chain;
	struct buffer fields;
	struct label_list labels;
	struct hardware_labels hardware;
};

void perf_decoder_deinit(struct perf_decoder *decoder);

/* Returns its index. */
uint32_t perf_decoder_add_layout(struct perf_decoder *decoder, struct perf_layout layout);
/* With several layouts, records are told apart by id. Unknown ids get the first layout. */
void perf_decoder_add_id(struct perf_decoder *decoder, uint64_t id, uint32_t layout);

/* A `record` is a cursor, in the right byte order, over one record from its header on. */

/* 0 for a record that has none. */
uint64_t perf_record_time(const struct perf_decoder *decoder, const struct cursor *record);

enum perf_decoded { PERF_DECODED, PERF_SKIPPED, PERF_DAMAGED };

/*
 * Delivers what the record holds: one event, or for a sample that reads its group, one for each
 * member that has counted since. `cpu` is for records that name none, and may be RAW_NO_CPU.
 */
enum perf_decoded perf_decode(struct perf_decoder *decoder, const struct cursor *record,
			      uint32_t cpu, const struct raw_sink *sink);

/* The sample_regs_user that unwinding needs on a kernel of this architecture. */
uint64_t perf_register_mask(enum arch kernel);

/* Reads what follows the `abi` word of PERF_SAMPLE_REGS_USER, and gives it DWARF numbers. */
void perf_decode_registers(struct cursor *values, enum arch kernel, uint64_t abi, uint64_t mask,
			   struct registers *out);

#endif
