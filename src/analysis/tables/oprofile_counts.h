/* Sample counts by image, by function and by call, as OProfile gives them. */
#ifndef ANALYSIS_TABLES_OPROFILE_COUNTS_H
#define ANALYSIS_TABLES_OPROFILE_COUNTS_H

#include "analysis/query/query.h"

struct counts_options {
	bool whole_kernel; /* all of the kernel is one function of one image */
	struct text_list images; /* count only samples in these, or in processes of these names */
};

/* An image, or a function. */
struct counts_row {
	uint32_t function; /* for an image, any of its functions */
	uint64_t samples;
};

struct counts_arc {
	uint32_t caller, callee;
	uint64_t samples;
};

DEFINE_VECTOR(counts_rows, struct counts_row);
DEFINE_VECTOR(counts_arcs, struct counts_arc);

/* Each list is by falling count. */
struct counts {
	uint64_t samples;
	struct counts_rows images;
	struct counts_rows functions; /* by their own samples: with those that only call others */
	struct counts_arcs arcs;
};

void counts_init(struct counts *counts, const struct query *query,
		 const struct counts_options *options);
void counts_deinit(struct counts *counts);

#endif
