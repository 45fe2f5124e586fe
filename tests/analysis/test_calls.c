#include "analysis/calls/calls.h"
#include "analysis/calls/spans.h"
#include "analysis/compare/gate.h"
#include "profile/pauses.h"
#include "record/calls.h"
#include "sketch.h"

/* A wait that follows `busy_ms` without blocking. */
static void block(struct sketch *sketch, unsigned int busy_ms, const char *frames, unsigned int ms,
		  enum wait_reason reason)
{
	sketch->next.busy_ns = busy_ms * MS;
	sketch_wait(sketch, frames, ms, reason);
	sketch->next.busy_ns = 0;
}

static void serve(struct sketch *sketch, unsigned int requests)
{
	while (requests--) {
		sketch_run(sketch, "main;handle;parse", 2);
		block(sketch, 2, "main;libc.so.6!poll", 5, REASON_POLL);
	}
}

static void assert_cause(const struct query *query, const struct call_cause *cause,
			 const char *wanted, uint64_t excess_ms)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	call_cause_append_activity(&text, cause);
	buffer_append_text(&text, " in ");
	call_cause_append_place(&text, &query->functions, cause);
	assert_string_equal(buffer_text(&text), wanted);
	assert_in_range(cause->excess_ns, excess_ms * MS - 1, excess_ms * MS + 1);
}

static size_t count_stalls(struct sketch *sketch)
{
	AUTO(stalls_deinit) struct stalls stalls = { 0 };
	assert_ok(stalls_find(sketch_query(sketch, (struct query_filter){ 0 }), &stalls));
	return stalls.calls.count;
}

static void serve_with_two_causes(struct sketch *sketch)
{
	serve(sketch, 101);
	sketch_run(sketch, "main;handle;parse", 2);
	sketch_run(sketch, "main;handle;compact;copy", 20);
	sketch_run(sketch, "main;handle;compact;sort", 20);
	block(sketch, 42, "main;libc.so.6!poll", 5, REASON_POLL);
	sketch_run(sketch, "main;handle;parse", 1);
	block(sketch, 1, "main;handle;load;libc.so.6!read", 30, REASON_DISK);
	sketch_run(sketch, "main;handle;parse", 1);
	block(sketch, 1, "main;libc.so.6!poll", 5, REASON_POLL);
}

TEST(the_causes_of_slow_stretches_come_before_the_hottest_function)
{
	SKETCH(sketch);
	serve_with_two_causes(&sketch);
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(&sketch, (struct query_filter){ 0 }), &reports));
	assert_int_equal(reports.count, 1);
	const struct call_report *report = reports.items;
	assert_int_equal(call_report_count(report), 102);
	assert_int_equal(distribution_percentile(&report->durations, 0.5), 2 * MS);
	assert_int_equal(report->slowest.items[1].duration_ns, 32 * MS);
	assert_int_equal(report->slow.excess_ns, 35 * MS);
	assert_int_equal(report->slow.causes.count, 2);
	assert_cause(reports.query, &report->slow.causes.items[0], "running in compact <- handle",
		     20);
	assert_cause(reports.query, &report->slow.causes.items[1], "disk in load <- handle", 15);
	assert_false(report->slow.too_few_samples);
	assert_int_equal(count_stalls(&sketch), 2);
}

TEST(slower_than_leaves_only_the_time_within_slow_calls)
{
	SKETCH(sketch);
	serve_with_two_causes(&sketch);
	AUTO(vector_deinit) struct group_list groups;
	query_gather(sketch_query(&sketch,
				  (struct query_filter){ VIEW_WALL, .slower_than_ns = 10 * MS }),
		     (struct grouping){ 0 }, &groups);
	assert_int_equal(groups.weight, (42 + 32) * MS);
}

TEST(waits_that_were_not_kept_join_no_stretches)
{
	SKETCH(sketch);
	serve(&sketch, 50);
	sketch_run(&sketch, "main;handle;parse", 2);
	block(&sketch, 2, "main;handle;libc.so.6!read", 1, REASON_DISK);
	sketch_run(&sketch, "main;handle;parse", 500);
	block(&sketch, 2, "main;libc.so.6!poll", 5, REASON_POLL);
	assert_int_equal(count_stalls(&sketch), 0);
}

TEST(the_want_of_a_cpu_and_a_rare_wait_for_work_are_no_stalls)
{
	SKETCH(sketch);
	serve(&sketch, 50);
	sketch_wait(&sketch, "main;handle;parse", 200, REASON_CPU);
	block(&sketch, 200, "main;libc.so.6!poll", 5, REASON_POLL);
	sketch_run(&sketch, "main;handle;parse", 2);
	block(&sketch, 2, "main;idle;queue_pop", 900, REASON_CONDVAR);
	serve(&sketch, 1);
	assert_int_equal(count_stalls(&sketch), 0);
}

TEST(a_rare_sleep_below_a_loop_that_sleeps_is_a_stall)
{
	SKETCH(sketch);
	for (int frame = 0; frame < 100; frame++) {
		sketch_run(&sketch, "main;render", 1);
		block(&sketch, 1,
		      frame == 60 ? "main;reload;libc.so.6!usleep" : "main;libc.so.6!usleep", 5,
		      REASON_SLEEP);
	}
	assert_int_equal(count_stalls(&sketch), 1);
}

TEST(a_common_sleep_with_other_kernel_frames_is_no_stall)
{
	SKETCH(sketch);
	for (int frame = 0; frame < 50; frame++) {
		sketch_run(&sketch, "main;render", 1);
		block(&sketch, 1, "main;libc.so.6!usleep", 40, REASON_SLEEP);
		sketch_run(&sketch, "main;flush", 1);
		block(&sketch, 1,
		      frame == 30 ? "main;flush;libc.so.6!usleep;k!hrtimer_nanosleep" :
				    "main;flush;libc.so.6!usleep;k!schedule",
		      30, REASON_SLEEP);
	}
	assert_int_equal(count_stalls(&sketch), 0);
}

TEST(a_long_job_of_a_runtimes_own_thread_is_no_stall)
{
	SKETCH(sketch);
	for (unsigned int job = 0; job < 100; job++) {
		unsigned int ms = job == 60 ? 300 : 1;
		sketch_run(&sketch, "runtime.gcBgMarkWorker", ms);
		block(&sketch, ms, "runtime.notesleep", 5, REASON_PARKED);
	}
	assert_int_equal(count_stalls(&sketch), 0);
}

TEST(bursts_that_are_all_of_the_work_are_no_stalls)
{
	SKETCH(sketch);
	for (unsigned int turn = 0; turn < 800; turn++) {
		unsigned int ms = turn % 20 ? 1 : 300;
		sketch_run(&sketch, "main;deflate", ms);
		block(&sketch, ms, "main;libc.so.6!read", 5, REASON_PIPE);
	}
	assert_int_equal(count_stalls(&sketch), 0);
}

/* Their lengths are spread evenly from 1 to 2 times `least_ns`. */
static void add_calls(struct sketch *sketch, unsigned int count, uint64_t least_ns)
{
	AUTO(call_sampler_deinit) struct call_sampler sampler = { 0 };
	for (uint64_t i = 0; i < count; i++) {
		struct raw_call call = { .name = "handle",
					 .duration_ns = least_ns + i * least_ns / count };
		call_sampler_add(&sampler, sketch->writer, &call, sketch->next.thread,
				 2 * least_ns * (i + 1));
	}
	call_sampler_flush(&sampler, sketch->writer);
}

TEST(many_short_calls_take_few_rows_and_keep_their_count)
{
	SKETCH(sketch);
	add_calls(&sketch, 200000, 100000);
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(&sketch, (struct query_filter){ 0 }), &reports));
	const struct distribution *durations = &reports.items[0].durations;
	assert_in_range(sketch.profile->calls.count, 1, 150);
	assert_int_equal(call_report_count(reports.items), 200000);
	assert_in_range(distribution_percentile(durations, 0.5), 140000, 160000);
	assert_int_equal(distribution_max(durations), 199999);
	assert_true(reports.items[0].slow.too_few_samples);
}

static void add_probed_calls(struct sketch *sketch, unsigned int count, uint64_t duration_ns,
			     uint8_t flags)
{
	profile_add_call(sketch->writer, &(struct profile_call){ .duration_ns = duration_ns,
								 .count = count,
								 .thread = sketch->next.thread,
								 .name = profile_intern_string(
									 sketch->writer, "handle"),
								 .cost_ns = 26000,
								 .bias_ns = 13000,
								 .flags = flags });
}

/* 0 if it is unknown. */
static uint64_t percentile_of(struct sketch *sketch, double share)
{
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(sketch, (struct query_filter){ 0 }), &reports));
	uint64_t ns;
	return call_report_percentile(reports.items, share, &ns) ? ns : 0;
}

TEST(a_percentile_that_untimed_calls_could_move_is_unknown)
{
	SKETCH(most);
	add_probed_calls(&most, 3, 50 * MS, 0);
	add_probed_calls(&most, 201, 0, CALL_UNTIMED);
	assert_int_equal(percentile_of(&most, 0.5), 0);

	SKETCH(few);
	add_probed_calls(&few, 89, MS, 0);
	add_probed_calls(&few, 9, 50 * MS, 0);
	add_probed_calls(&few, 2, 0, CALL_UNTIMED);
	assert_int_equal(percentile_of(&few, 0.5), MS);
	assert_int_equal(percentile_of(&few, 0.9), 0);
	assert_int_equal(percentile_of(&few, 0.95), 50 * MS);
	assert_int_equal(percentile_of(&few, 1), 0);
}

TEST(calls_that_the_probes_cannot_resolve_share_a_bar_and_are_not_slow)
{
	SKETCH(sketch);
	add_probed_calls(&sketch, 99, 0, 0);
	add_probed_calls(&sketch, 1, 700, 0);
	assert_int_equal(percentile_of(&sketch, 0.5), 4096);
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(&sketch, (struct query_filter){ 0 }), &reports));
	assert_int_equal(reports.items[0].slowest.count, 0);
	AUTO(vector_deinit) struct histogram bars = { 0 };
	distribution_histogram(&reports.items[0].durations, 4096, &bars);
	assert_int_equal(bars.count, 1);
	assert_int_equal(bars.items[0].from_ns, 0);
	assert_int_equal(bars.items[0].to_ns, 4096);
}

TEST(causes_add_up_to_no_more_than_the_excess)
{
	SKETCH(sketch);
	serve(&sketch, 101);
	sketch_run(&sketch, "main;handle;compact", 12);
	block(&sketch, 12, "main;libc.so.6!poll", 5, REASON_POLL);
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(&sketch, (struct query_filter){ 0 }), &reports));
	assert_int_equal(reports.items[0].slow.excess_ns, 10 * MS);
	assert_cause(reports.query, reports.items[0].slow.causes.items,
		     "running in compact <- handle", 10);
}

TEST(our_own_probes_are_no_cause)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main;handle;[uprobes]", 6);
	sketch_run(&sketch, "main;handle;parse", 4);
	add_probed_calls(&sketch, 1, 10 * MS, 0);
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	assert_ok(calls_find(sketch_query(&sketch, (struct query_filter){ 0 }), &reports));
	assert_int_equal(reports.items[0].slow.causes.count, 1);
	assert_in_range(reports.items[0].slow.causes.items[0].excess_ns, 3 * MS, 4 * MS);
}

TEST(the_hold_for_setting_probes_is_taken_from_blocked_time_only)
{
	AUTO(pauses_deinit) struct pauses pauses = { 0 };
	pauses_hold(&pauses, 2 * MS, 32 * MS);
	struct profile_interval interval = { .end_ns = 40 * MS,
					     .running_ns = 6 * MS,
					     .blocked_ns = 34 * MS };
	assert_true(pauses_cut_interval(&pauses, &interval));
	assert_int_equal(interval.running_ns, 6 * MS);
	assert_int_equal(interval.blocked_ns, 4 * MS);
	pauses_cut_sample(&pauses, &(struct sample){ .time_ns = 2 * MS, .duration_ns = 30 * MS });
	assert_int_equal(pauses.pieces.count, 0);
}

TEST(a_sample_is_in_each_call_around_it)
{
	AUTO(vector_deinit) struct call_spans spans = { 0 };
	call_spans_add(&spans, &(struct timed_call){ 0, 1000 }, 0);
	for (uint64_t start_ns = 10; start_ns < 900; start_ns += 10)
		call_spans_add(&spans, &(struct timed_call){ start_ns, 5 }, 1);
	call_spans_sort(&spans);
	const struct sample between = { .time_ns = 507 },
			    across = { .time_ns = 503, .duration_ns = 10, .weight = 10 };
	assert_int_equal(call_spans_next(&spans, &between, NULL)->start_ns, 0);
	double within_ns = 0;
	for (const struct call_span *span = NULL; (span = call_spans_next(&spans, &across, span));)
		within_ns += call_span_weight(span, &across);
	assert_int_equal(within_ns, 10 + 2 + 3);
}

static enum gate_result gate_p99(unsigned int count, uint64_t new_least_ns)
{
	SKETCH(old);
	SKETCH(new);
	add_calls(&old, count, MS);
	add_calls(&new, count, new_least_ns);
	const struct query *queries[] = { sketch_query(&old, (struct query_filter){ 0 }),
					  sketch_query(&new, (struct query_filter){ 0 }) };
	AUTO(comparison_deinit) struct comparison comparison = { 0 };
	assert_ok(comparison_of_recordings(queries, (struct percentile){ "p99", 0.99 }, true,
					   &comparison));
	assert_string_equal(comparison.measures.items[0].label, "p99 of handle");
	return gate_decide(&comparison, 0.2);
}

TEST(a_gate_on_a_percentile_needs_calls_beyond_it)
{
	assert_int_equal(gate_p99(2000, MS), GATE_PASSED);
	assert_int_equal(gate_p99(2000, 2 * MS), GATE_EXCEEDED);
	assert_int_equal(gate_p99(100, MS), GATE_UNDECIDED);
}

RUN_TESTS(cmocka_unit_test(the_causes_of_slow_stretches_come_before_the_hottest_function),
	  cmocka_unit_test(slower_than_leaves_only_the_time_within_slow_calls),
	  cmocka_unit_test(waits_that_were_not_kept_join_no_stretches),
	  cmocka_unit_test(the_want_of_a_cpu_and_a_rare_wait_for_work_are_no_stalls),
	  cmocka_unit_test(a_rare_sleep_below_a_loop_that_sleeps_is_a_stall),
	  cmocka_unit_test(a_common_sleep_with_other_kernel_frames_is_no_stall),
	  cmocka_unit_test(a_long_job_of_a_runtimes_own_thread_is_no_stall),
	  cmocka_unit_test(bursts_that_are_all_of_the_work_are_no_stalls),
	  cmocka_unit_test(many_short_calls_take_few_rows_and_keep_their_count),
	  cmocka_unit_test(a_percentile_that_untimed_calls_could_move_is_unknown),
	  cmocka_unit_test(calls_that_the_probes_cannot_resolve_share_a_bar_and_are_not_slow),
	  cmocka_unit_test(causes_add_up_to_no_more_than_the_excess),
	  cmocka_unit_test(our_own_probes_are_no_cause),
	  cmocka_unit_test(the_hold_for_setting_probes_is_taken_from_blocked_time_only),
	  cmocka_unit_test(a_sample_is_in_each_call_around_it),
	  cmocka_unit_test(a_gate_on_a_percentile_needs_calls_beyond_it))
