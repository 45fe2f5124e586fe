/* Two programs, or two recordings, side by side: what changed, and which functions explain it. */
#ifndef ANALYSIS_COMPARE_COMPARISON_H
#define ANALYSIS_COMPARE_COMPARISON_H

#include "analysis/compare/run_costs.h"

/* On the side that has more. Below this, the test's normal approximation does not hold. */
#define SAMPLES_LEAST 20

enum measure_unit { MEASURE_NS, MEASURE_BYTES, MEASURE_COUNT };

struct measure {
	char *id; /* for scripts: "wall", "cpu", or an event's name */
	char *label; /* for people */
	enum measure_unit unit;
	struct change change;
	double samples; /* behind the larger of its values, or 0 if it is not sampled */
	char *absence; /* why it was not measured, or NULL */
};

/* Of the calls' durations. A zeroed one asks for none. */
struct percentile {
	const char *name; /* "p99.9" */
	double share;
};

struct comparison_row {
	const struct matched_function *function;
	struct change change;
};

/* A zeroed one is empty. */
struct comparison {
	char *titles[SIDE_COUNT];
	char *graph_titles[SIDE_COUNT]; /* for a picture, which is made to be shared */
	bool paired; /* the runs were made in turn */
	size_t runs[SIDE_COUNT]; /* behind the measures; `costs` has those behind the rows */
	VECTOR(struct measure) measures; /* the first gives the verdict */
	struct run_costs costs;
	VECTOR(struct comparison_row)
	rows; /* those that changed first, then by falling difference */
	struct text_list notes; /* what the figures cannot show */
	char *no_verdict; /* why there is none, or NULL */
	char *objection; /* why it must not pass a gate, or NULL */
};

void comparison_deinit(struct comparison *comparison);

/* Copies the texts. The result is valid until the next one is added. */
struct measure *comparison_add_measure(struct comparison *comparison, const char *id,
				       const char *label, enum measure_unit unit,
				       const struct series *series);
/* Adds the measure of the time in some states (a bit for each), which it takes from `costs`. */
void comparison_add_states(struct comparison *comparison, unsigned int states, const char *id,
			   const char *label);
/*
 * Adds "elapsed", the time running or blocked, to a comparison whose last measure is the CPU time
 * of some code. Code also gets slower by waiting, so it goes first where it has more to say.
 */
void comparison_add_elapsed(struct comparison *comparison);
/* The change in the selected running time, if all the time without a stack were a part of it. */
struct change comparison_with_stackless(const struct comparison *comparison);
/* Takes `reason`, and with it all the verdicts, even those of rows that are made later. */
void comparison_withdraw(struct comparison *comparison, char *reason);
/* Makes the rows from `costs`, and corrects the verdicts for the number of tests. Call it last. */
void comparison_finish(struct comparison *comparison);

static inline const struct change *comparison_outcome(const struct comparison *comparison)
{
	return &comparison->measures.items[0].change;
}

/* A view of one list for each side. */
struct series series_of(const struct number_list lists[SIDE_COUNT], double grain);

/*
 * Compares two recordings. Unless the user chose a view, waits count where both have them. The
 * verdict is on wall time, or on the selected weight where a filter or an attachment makes that
 * the only thing that can have changed. Or it is on `by`. Functions are selected with their
 * callees. `out` starts zeroed but for its titles. Without `any_status`, a command that failed
 * cannot pass a gate.
 */
struct error *comparison_of_recordings(const struct query *const queries[SIDE_COUNT],
				       struct percentile by, bool any_status,
				       struct comparison *out);

#endif
