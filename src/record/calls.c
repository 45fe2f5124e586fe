#include "record/calls.h"

#include "base/clock.h"
#include "base/log_bucket.h"

#define ALWAYS_KEPT_NS NS_PER_MS
#define BUCKET_BITS 3
#define UNTIMED_BUCKET 0xff /* above that of any call shorter than ALWAYS_KEPT_NS */
#define RESERVOIR_SIZE 12

struct kept_call {
	uint64_t start_ns, duration_ns;
};

/* One thread's calls of one name and of like length, since the last flush. */
struct call_stratum {
	struct profile_call longest;
	uint32_t others;
	struct kept_call reservoir[RESERVOIR_SIZE]; /* a fair sample of the others (Algorithm R) */
};

void call_sampler_deinit(struct call_sampler *sampler)
{
	vector_deinit(&sampler->strata);
	index_map_deinit(&sampler->by_key);
}

static struct profile_call row_of(struct profile_writer *writer, const struct raw_call *call,
				  uint32_t thread, struct kept_call times)
{
	return (struct profile_call){
		.start_ns = times.start_ns,
		.duration_ns = times.duration_ns,
		.count = call->outcome != RAW_CALL_NONE,
		.thread = thread,
		.name = profile_intern_string(writer, call->name),
		.caveat = profile_intern_string(writer, call->caveat),
		.cost_ns = call->cost_ns,
		.bias_ns = call->bias_ns,
		.kind = (uint8_t)call->kind,
		.flags = (call->outcome == RAW_CALL_UNTIMED ? CALL_UNTIMED : 0) |
			 (call->in_goroutine ? CALL_IN_GOROUTINE : 0),
	};
}

static void stratum_add(struct call_stratum *stratum, struct kept_call call, struct random *random)
{
	struct profile_call *longest = &stratum->longest;
	if (call.duration_ns > longest->duration_ns) {
		struct kept_call former = { longest->start_ns, longest->duration_ns };
		longest->start_ns = call.start_ns;
		longest->duration_ns = call.duration_ns;
		call = former;
	}
	uint64_t slot = stratum->others++;
	if (slot >= RESERVOIR_SIZE)
		slot = random_below(random, stratum->others);
	if (slot < RESERVOIR_SIZE)
		stratum->reservoir[slot] = call;
}

void call_sampler_add(struct call_sampler *sampler, struct profile_writer *writer,
		      const struct raw_call *call, uint32_t thread, uint64_t time_ns)
{
	struct kept_call times = { elapsed_ns(call->duration_ns, time_ns), call->duration_ns };
	if (call->outcome == RAW_CALL_NONE || call->duration_ns >= ALWAYS_KEPT_NS) {
		struct profile_call row = row_of(writer, call, thread, times);
		profile_add_call(writer, &row);
		return;
	}
	uint32_t bucket = call->outcome == RAW_CALL_UNTIMED ?
				  UNTIMED_BUCKET :
				  log_bucket(call->duration_ns, BUCKET_BITS);
	uint64_t key = key_pair(thread, call->id << 10 | call->kind << 8 | bucket);
	bool added;
	uint32_t *index = index_map_insert(&sampler->by_key, key, &added);
	if (!added) {
		stratum_add(&sampler->strata.items[*index], times, &sampler->random);
		return;
	}
	*index = (uint32_t)sampler->strata.count;
	vector_push(&sampler->strata, { row_of(writer, call, thread, times) });
}

void call_sampler_flush(struct call_sampler *sampler, struct profile_writer *writer)
{
	vector_for_each(stratum, &sampler->strata) {
		struct profile_call row = stratum->longest;
		profile_add_call(writer, &row);
		uint32_t kept = MIN(stratum->others, RESERVOIR_SIZE);
		for (uint32_t i = 0; i < kept; i++) {
			row.start_ns = stratum->reservoir[i].start_ns;
			row.duration_ns = stratum->reservoir[i].duration_ns;
			row.count = stratum->others / kept + (i < stratum->others % kept);
			profile_add_call(writer, &row);
		}
	}
	sampler->strata.count = 0;
	index_map_clear(&sampler->by_key);
}
