/*
 * The formats that a query can be written in. Each writes to a stream that stays the caller's, who
 * checks it for write errors afterwards.
 */
#ifndef OUTPUT_EXPORT_EXPORT_H
#define OUTPUT_EXPORT_EXPORT_H

#include "analysis/calltree.h"

/* Zeroed options are the defaults. */
struct export_options {
	bool weigh_samples; /* weights are counts of samples, whatever the query's unit */
};

typedef struct error *export_writer(const struct query *query, const struct export_options *options,
				    FILE *stream);

export_writer folded_write;

struct export_format {
	const char *name;
	const char *suffix; /* of a file name that implies the format */
	bool binary;
	export_writer *write;
};

/* Ends with a zeroed one. */
extern const struct export_format export_formats[];

static inline uint64_t export_weight(const struct export_options *options, struct cost cost)
{
	return options->weigh_samples ? cost.samples : cost_weight(cost);
}

/* Whether export_weight() gives nanoseconds. */
static inline bool export_is_time(const struct query *query, const struct export_options *options)
{
	return !options->weigh_samples && query->unit == UNIT_NS;
}

/* The tree of all that the query passes. */
void export_tree_init(struct calltree *tree, const struct query *query, bool by_comm);

#endif
