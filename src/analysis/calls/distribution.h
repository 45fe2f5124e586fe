/* Durations, in buckets that are at most 3% wide. A zeroed one is empty. */
#ifndef ANALYSIS_CALLS_DISTRIBUTION_H
#define ANALYSIS_CALLS_DISTRIBUTION_H

#include <stdint.h>

#include "base/vector.h"

struct duration_bucket {
	uint64_t least_ns, most_ns; /* of the durations in it */
	double count;
	uint32_t number;
};

struct distribution {
	VECTOR(struct duration_bucket) buckets; /* those that hold any, shortest first */
	double count, total_ns;
	uint64_t observed; /* the calls that stand for `count` */
};

void distribution_add(struct distribution *distribution, uint64_t duration_ns, double count);
void distribution_deinit(struct distribution *distribution);

/* The least duration that `share` of the calls do not exceed; 0 if there are none. */
uint64_t distribution_percentile(const struct distribution *distribution, double share);

static inline uint64_t distribution_max(const struct distribution *distribution)
{
	return distribution->buckets.count ? vector_last(&distribution->buckets)->most_ns : 0;
}

struct histogram_bar {
	uint64_t from_ns, to_ns;
	double count;
};

DEFINE_VECTOR(histogram, struct histogram_bar);

/*
 * Appends a bar for each power of two from the shortest call to the longest, even an empty one.
 * The calls below `floor_ns`, which is a power of two or 0, share a bar that begins at 0.
 */
void distribution_histogram(const struct distribution *distribution, uint64_t floor_ns,
			    struct histogram *out);

#endif
