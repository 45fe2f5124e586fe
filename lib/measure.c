/*
 * Calibration, and measuring a tiny function. Both go through the public functions, from a file of
 * their own, so that they run the very instructions that a program's calls do.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/statistics.h"
#include "lib/counters.h"
#include "lib/failure.h"

#define CALIBRATION_ROUNDS 33
#define BATCH_NS (100 * NS_PER_US)
#define ROUNDS_MIN 8 /* the fewest whose median has a 95% interval with room to spare */
#define ROUNDS_FIRST_LOOK 32
#define ROUNDS_MAX 4096
/* An interval this narrow is stable however small the figure, which may well be 0. */
#define NEGLIGIBLE_PER_CALL 0.01

/* A call at the very end of a function would be compiled differently from a program's. */
#define NO_TAIL_CALL() __asm__ volatile("")

static __attribute__((noinline)) void measure_nothing(struct hotwait_counters *counters,
						      uint64_t *values)
{
	hotwait_counters_start(counters);
	hotwait_counters_stop(counters, values);
	NO_TAIL_CALL();
}

void measure_empty_region(void)
{
	hotwait_region_begin("");
	hotwait_region_end("");
	NO_TAIL_CALL();
}

static void calibrate_way(struct hotwait_counters *counters, enum read_way way)
{
	size_t count = counters->count;
	AUTO(mem_free) uint64_t *values = mem_alloc(count, sizeof(*values));
	AUTO(mem_free) double *seen = mem_alloc(count * CALIBRATION_ROUNDS, sizeof(*seen));
	counters->direct = way == READ_DIRECTLY;
	for (size_t round = 0; round < CALIBRATION_ROUNDS; round++) {
		measure_nothing(counters, values); /* an event without a counter gives 0 */
		for (size_t i = 0; i < count; i++)
			seen[i * CALIBRATION_ROUNDS + round] = (double)values[i];
	}
	for (size_t i = 0; i < count; i++)
		counters->costs[way][i] =
			(uint64_t)median_of(seen + i * CALIBRATION_ROUNDS, CALIBRATION_ROUNDS);
}

struct error *counters_calibrate(struct hotwait_counters *counters)
{
	calibrate_way(counters, READ_BY_SYSCALL);
	if (counter_set_read_directly(&counters->set, counters->now))
		calibrate_way(counters, READ_DIRECTLY);
	counters->started = false;

	for (size_t i = 0; i < counters->count; i++) {
		const struct event *event = event_list_named(&counters->set.events, i);
		if (event->is_cycles && !event->attr.exclude_user && counters->now[i].running_ns &&
		    !counters->now[i].value)
			return error_create("cannot count %s: " EVENT_DEAD_PMU, event->name);
	}
	return NULL;
}

struct measurement {
	struct hotwait_counters *counters;
	struct hotwait_measure_options options;
	uint64_t batch, calls;
	size_t rounds;
	uint64_t *busy, *idle; /* one batch of the function, and of the empty one */
	double *per_call; /* ROUNDS_MAX for each event */
};

static void do_nothing(void *argument)
{
}

static __attribute__((noinline)) int run_batch(const struct measurement *measurement,
					       void (*volatile function)(void *), void *argument,
					       uint64_t *values)
{
	if (hotwait_counters_start(measurement->counters))
		return -1;
	for (uint64_t left = measurement->batch; left; left--)
		function(argument);
	return hotwait_counters_stop(measurement->counters, values);
}

/* Doubles the batch until the cost of reading the counters is small beside it. Also warms up. */
static void choose_batch(struct measurement *measurement, void (*function)(void *), void *argument)
{
	function(argument);
	measurement->calls++;
	for (measurement->batch = 1;; measurement->batch *= 2) {
		uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
			 wall_ns = clock_now_ns();
		for (uint64_t left = measurement->batch; left; left--)
			function(argument);
		measurement->calls += measurement->batch;
		if (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns >= BATCH_NS ||
		    clock_now_ns() - wall_ns >= 100 * BATCH_NS)
			return;
	}
}

/*
 * The median of the batches, which an interrupt in a few of them does not move. Its interval lies
 * between the values that are 1.96 * sqrt(n) / 2 ranks from the middle.
 */
static bool estimate_all(const struct measurement *measurement, struct hotwait_estimate *estimates)
{
	size_t rounds = measurement->rounds, reach = 1;
	while (reach * reach < rounds)
		reach++;
	size_t outside = rounds / 2 > reach ? rounds / 2 - reach - 1 : 0;

	bool all_stable = true;
	for (size_t i = 0; i < measurement->counters->count; i++) {
		double *values = measurement->per_call + i * ROUNDS_MAX;
		double median = median_of(values, rounds);
		double low = values[outside], high = values[rounds - 1 - outside];
		double allowed = MAX(measurement->options.precision * median, NEGLIGIBLE_PER_CALL);
		estimates[i] = (struct hotwait_estimate){ MAX(median, 0), MAX(low, 0), MAX(high, 0),
							  measurement->calls,
							  (high - low) / 2 <= allowed };
		all_stable &= estimates[i].stable;
	}
	return all_stable;
}

static int run_rounds(struct measurement *measurement, void (*function)(void *), void *argument,
		      struct hotwait_estimate *estimates)
{
	uint64_t start_ns = clock_now_ns();
	choose_batch(measurement, function, argument);
	for (size_t next_look = ROUNDS_FIRST_LOOK;;) {
		if (run_batch(measurement, do_nothing, argument, measurement->idle) ||
		    run_batch(measurement, function, argument, measurement->busy))
			return -1;
		for (size_t i = 0; i < measurement->counters->count; i++)
			measurement->per_call[i * ROUNDS_MAX + measurement->rounds] =
				((double)measurement->busy[i] - (double)measurement->idle[i]) /
				(double)measurement->batch;
		measurement->rounds++;
		measurement->calls += measurement->batch;

		double seconds = (double)(clock_now_ns() - start_ns) / (double)NS_PER_S;
		bool is_last = measurement->rounds == ROUNDS_MAX ||
			       (seconds >= measurement->options.max_seconds &&
				measurement->rounds >= ROUNDS_MIN);
		if (!is_last && measurement->rounds < next_look)
			continue;
		if (estimate_all(measurement, estimates) || is_last)
			return 0;
		next_look *= 2;
	}
}

int hotwait_measure(struct hotwait_counters *counters, void (*function)(void *), void *argument,
		    const struct hotwait_measure_options *options,
		    struct hotwait_estimate *estimates)
{
	if (!counters || !function || !estimates)
		return failure_set(EINVAL, "the counters, the function or the estimates are NULL");
	AUTO(mem_free) uint64_t *values = calloc(2 * counters->count, sizeof(*values));
	AUTO(mem_free) double *per_call = calloc(counters->count * ROUNDS_MAX, sizeof(*per_call));
	if (!values || !per_call)
		return failure_set(ENOMEM, "out of memory");

	struct measurement measurement = { .counters = counters,
					   .busy = values,
					   .idle = values + counters->count,
					   .per_call = per_call };
	if (options_copy(&measurement.options, sizeof(measurement.options), options))
		return -1;
	if (!(measurement.options.precision > 0))
		measurement.options.precision = 0.01;
	if (!(measurement.options.max_seconds > 0))
		measurement.options.max_seconds = 1;
	return run_rounds(&measurement, function, argument, estimates);
}
