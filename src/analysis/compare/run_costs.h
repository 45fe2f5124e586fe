/*
 * What each function cost in each run of two programs. Functions are matched by name, whichever
 * file they lie in, since binaries get rebuilt and renamed. Inlined code counts in the function
 * that contains it.
 */
#ifndef ANALYSIS_COMPARE_RUN_COSTS_H
#define ANALYSIS_COMPARE_RUN_COSTS_H

#include "analysis/compare/change.h"
#include "analysis/query/namesakes.h"
#include "analysis/query/query.h"

/* A busy machine keeps any function waiting for a CPU, so that time is a function of its own. */
#define RUNNABLE_NAME "[waiting for a CPU]"

DEFINE_VECTOR(number_list, double);

/* The weights of some samples, and the sum of their squares, less what is known exactly. */
struct sampled {
	double sum, variance;
};

/* The weight that a typical sample among these stands for. */
static inline double sampled_grain(struct sampled sampled)
{
	return sampled.sum > 0 ? sampled.variance / sampled.sum : 0;
}

struct matched_function {
	const char *name;
	bool in_kernel;
	struct number_list self[SIDE_COUNT]; /* by run */
	struct sampled all; /* of both sides */
	double waiting; /* the part of `all` that was not running */
	/* The program's own function behind the most of it, where that is another; or NULL. */
	const char *caller;
	double caller_weight;
};

/* A node of the two sides' merged call tree. Node 0 is the root, and parents come first. */
struct matched_node {
	uint32_t function, parent;
	struct sampled self[SIDE_COUNT]; /* over all the side's runs */
};

/* A zeroed one is empty. */
struct run_costs {
	size_t runs[SIDE_COUNT];
	enum weight_unit unit;
	VECTOR(struct matched_function) functions;
	VECTOR(struct matched_node) nodes;
	struct number_list states[STATE_COUNT][SIDE_COUNT]; /* by run */
	struct sampled state_totals[STATE_COUNT];
	/* By run: time that the filter left out for want of a stack, and that may belong in it. */
	struct number_list stackless[SIDE_COUNT];

	struct lasting_names lasting; /* the caller teaches it every recording before it adds any */
	struct string_table names;
	struct index_map by_name, children;
};

void run_costs_deinit(struct run_costs *costs);

/*
 * Adds the first `count` runs of a recording, each as the next run of the side that `sides` gives.
 * Nothing of the query is kept.
 */
void run_costs_add(struct run_costs *costs, const struct query *query, const uint8_t *sides,
		   size_t count);

#endif
