/*
 * Chooses which calls to write. Long ones are all kept. Short ones are sorted by thread and length,
 * and a few of each sort stand for the rest. So counts are exact, a rare length is never missed,
 * and neither memory nor the file follows the number of calls.
 */
#ifndef RECORD_CALLS_H
#define RECORD_CALLS_H

#include "base/map.h"
#include "base/random.h"
#include "capture/raw.h"
#include "profile/writer.h"

/* A zeroed one is ready. */
struct call_sampler {
	VECTOR(struct call_stratum) strata;
	struct index_map by_key;
	struct random random;
};

void call_sampler_deinit(struct call_sampler *sampler);

/* `time_ns` is the event's, in the profile's time. The writer may change only after a flush. */
void call_sampler_add(struct call_sampler *sampler, struct profile_writer *writer,
		      const struct raw_call *call, uint32_t thread, uint64_t time_ns);
void call_sampler_flush(struct call_sampler *sampler, struct profile_writer *writer);

#endif
