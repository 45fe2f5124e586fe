/* Sample counts by image, by function and by call, as OProfile gives them. */
#ifndef ANALYSIS_CENSUS_H
#define ANALYSIS_CENSUS_H

#include "analysis/query.h"

struct census_options {
	bool whole_kernel; /* all of the kernel is one function of one image */
	struct text_list images; /* count only samples in these, or in processes of these names */
};

/* An image, or a function. */
struct census_row {
	uint32_t function; /* for an image, any of its functions */
	uint64_t samples;
};

struct census_arc {
	uint32_t caller, callee;
	uint64_t samples;
};

DEFINE_VECTOR(census_rows, struct census_row);
DEFINE_VECTOR(census_arcs, struct census_arc);

/* Each list is by falling count. */
struct census {
	uint64_t samples;
	struct census_rows images;
	struct census_rows functions; /* by their own samples: with those that only call others */
	struct census_arcs arcs;
};

void census_init(struct census *census, const struct query *query,
		 const struct census_options *options);
void census_deinit(struct census *census);

#endif
