/* What measuring costs a command, and what that cost grows with. */
#ifndef RUN_OVERHEAD_OVERHEAD_H
#define RUN_OVERHEAD_OVERHEAD_H

#include "run/overhead/effect.h"
#include "run/session/recording.h"

struct overhead_options {
	struct recording_options recording; /* `repeat` is the rounds, or 0. Needs `interrupts`. */
	bool per_cpu, ftrace; /* add those variants */
	/* Followed by an exercise's name, runs it (exercise.h). Ends with NULL. */
	const char *const *exerciser;
};

enum variant {
	VARIANT_BARE,
	VARIANT_IDLE, /* everything is attached, and no event takes a sample */
	VARIANT_RECORDING,
	VARIANT_PER_CPU, /* idle, on every CPU rather than on the command's tasks */
	VARIANT_FTRACE, /* the tracepoints alone, without perf events */
	VARIANT_COUNT
};

const char *variant_name(enum variant variant);

struct variant_result {
	bool was_run;
	double wall_ns, cpu_ns; /* means */
	struct effect slowdown; /* of the wall time, as a share of the bare one */
	struct effect added_cpu_ns;
};

enum cause {
	CAUSE_EVENTS,
	CAUSE_SWITCHES,
	CAUSE_THREADS,
	CAUSE_REST,
	CAUSE_INHERITING,
	CAUSE_COUNT
};

const char *cause_name(enum cause cause);

/*
 * The first four add up to what recording adds. The last is the idle variant less the per-CPU one.
 */
struct cause_result {
	double count; /* in one run; NAN where nothing is counted */
	struct effect cpu_ns;
};

struct fired_event {
	char *name;
	double samples; /* in one run */
};

struct overhead_result {
	char *subject, *capture;
	unsigned int rounds;
	struct variant_result variants[VARIANT_COUNT];
	struct cause_result causes[CAUSE_COUNT];
	VECTOR(struct fired_event) events;
};

/* Fills a zeroed result, which has to be deinitialized whatever happens. */
struct error *overhead_run(const struct overhead_options *options, struct overhead_result *result);
void overhead_result_deinit(struct overhead_result *result);

#endif
