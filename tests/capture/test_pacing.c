#include "capture/perf/pacing.h"
#include "tests/unit.h"

#define PID 10
#define FAST_NS (PACING_REST_NS / 5)

struct run {
	struct pacing pacing;
	uint64_t now_ns;
};

static bool rests_after(struct run *run, struct raw_event event, int count, uint64_t step_ns)
{
	while (count--) {
		event.time_ns = run->now_ns += step_ns;
		pacing_observe(&run->pacing, &event);
	}
	return pacing_decide(&run->pacing, run->now_ns);
}

static bool rests_after_threads(struct run *run, int count, uint64_t step_ns)
{
	return rests_after(run, raw_event_at(RAW_FORK, PID, PID + 1, 0), count, step_ns);
}

static bool rests_after_map(struct run *run, struct raw_map map)
{
	struct raw_event event = raw_event_at(RAW_MAP, PID, PID, 0);
	event.map = map;
	return rests_after(run, event, 1, FAST_NS);
}

TEST(the_reader_rests_only_while_records_come_faster_than_its_timer)
{
	struct run run = { 0 };
	assert_false(rests_after_threads(&run, 1000, 2 * PACING_REST_NS));
	assert_false(rests_after_threads(&run, 10, FAST_NS));
	assert_true(rests_after_threads(&run, 100000, FAST_NS));
	assert_false(pacing_decide(&run.pacing, run.now_ns + 20 * PACING_REST_NS));
	assert_false(rests_after(&run, raw_event_at(RAW_SWITCH, PID, PID + 1, 0), 1000, FAST_NS));
}

TEST(a_file_that_is_new_ends_a_rest)
{
	const struct raw_map maps[] = {
		{ .path = "/a.out", .build_id = { 1, { 1 } } },
		{ .path = "/a.out", .build_id = { 1, { 2 } } },
		{ .path = "/b.out", .build_id = { 1, { 2 } } },
		{ .path = "/b.out", .inode = 1 },
		{ .path = "/b.out", .inode = 2 },
	};
	struct run run = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		assert_true(rests_after_threads(&run, 100, FAST_NS));
		assert_false(rests_after_map(&run, maps[i]));
		rests_after_threads(&run, 100, FAST_NS);
		assert_true(rests_after_map(&run, maps[i]));
	}
	pacing_deinit(&run.pacing);
}

TEST(a_new_process_ends_a_rest_where_its_command_line_must_be_read)
{
	for (int reads = 0; reads <= 1; reads++) {
		struct run run = { .pacing.reads_processes = reads };
		assert_true(rests_after_threads(&run, 100, FAST_NS));
		struct raw_event fork = raw_event_at(RAW_FORK, PID + 2, PID + 2, 0);
		assert_int_equal(rests_after(&run, fork, 1, FAST_NS), !reads);
	}
}

RUN_TESTS(cmocka_unit_test(the_reader_rests_only_while_records_come_faster_than_its_timer),
	  cmocka_unit_test(a_file_that_is_new_ends_a_rest),
	  cmocka_unit_test(a_new_process_ends_a_rest_where_its_command_line_must_be_read))
