#include "analysis/calls/distribution.h"

#include <math.h>

#include "base/log_bucket.h"
#include "base/search.h"
#include "base/statistics.h"

#define BUCKET_BITS 5

void distribution_add(struct distribution *distribution, uint64_t duration_ns, double count)
{
	typeof(distribution->buckets) *buckets = &distribution->buckets;
	uint32_t number = log_bucket(duration_ns, BUCKET_BITS);
	size_t at = COUNT_LEADING(i, buckets->count, buckets->items[i].number < number);
	if (at == buckets->count || buckets->items[at].number != number) {
		vector_push(buckets, { 0 });
		memmove(buckets->items + at + 1, buckets->items + at,
			(buckets->count - 1 - at) * sizeof(*buckets->items));
		buckets->items[at] = (struct duration_bucket){ duration_ns, .number = number };
	}
	struct duration_bucket *bucket = &buckets->items[at];
	bucket->least_ns = MIN(bucket->least_ns, duration_ns);
	bucket->most_ns = MAX(bucket->most_ns, duration_ns);
	bucket->count += count;
	distribution->count += count;
	distribution->total_ns += count * (double)duration_ns;
	distribution->observed++;
}

void distribution_deinit(struct distribution *distribution)
{
	vector_deinit(&distribution->buckets);
}

uint64_t distribution_percentile(const struct distribution *distribution, double share)
{
	double rank = fmax(ceil(share * distribution->count - 1e-6), 1);
	vector_for_each(bucket, &distribution->buckets) {
		if (rank <= bucket->count) {
			double along = fmax(rank - 1, 0) / fmax(bucket->count - 1, 1);
			return bucket->least_ns +
			       whole_part(along * (double)(bucket->most_ns - bucket->least_ns));
		}
		rank -= bucket->count;
	}
	return distribution_max(distribution);
}

void distribution_histogram(const struct distribution *distribution, uint64_t floor_ns,
			    struct histogram *out)
{
	vector_for_each(bucket, &distribution->buckets) {
		uint64_t from_ns = UINT64_C(1) << (63 - __builtin_clzll(bucket->least_ns | 1));
		if (!out->count && bucket->least_ns < floor_ns)
			vector_push(out, { 0, floor_ns });
		while (!out->count || vector_last(out)->to_ns <= from_ns) {
			uint64_t next_ns = out->count ? vector_last(out)->to_ns : from_ns;
			vector_push(out, { next_ns,
					   next_ns > UINT64_MAX / 2 ? UINT64_MAX : 2 * next_ns });
		}
		vector_last(out)->count += bucket->count;
	}
}
