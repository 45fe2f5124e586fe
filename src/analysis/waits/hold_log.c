#include "analysis/waits/hold_log.h"

void hold_log_deinit(struct hold_log *log)
{
	hold_map_deinit(&log->merged);
	vector_deinit(log);
}

void hold_log_add(struct hold_log *log, struct hold hold, const struct thread_span *span)
{
	hold.from_ns = span ? span->start_ns : 0;
	hold.to_ns = span ? span->end_ns : UINT64_MAX;
	uint32_t kind = (uint32_t)hold.where.reason << 3 | hold.where.unknown << 2 |
			hold.is_assumed << 1 | !span;
	struct hold_key key = { key_pair(hold.lock, hold.thread), key_pair(hold.where.stack, kind),
				hold.from_ns / log->slice_ns };
	bool added;
	uint32_t *index = hold_map_insert(&log->merged, key, &added);
	if (added) {
		*index = (uint32_t)log->count;
		vector_push(log, hold);
		return;
	}
	struct hold *sum = &log->items[*index];
	sum->where.ns += hold.where.ns;
	sum->from_ns = MIN(sum->from_ns, hold.from_ns);
	sum->to_ns = MAX(sum->to_ns, hold.to_ns);
}
