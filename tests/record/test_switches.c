#include "base/random.h"
#include "tests/record/stream.h"

static const struct raw_cause sleeping = { REASON_SLEEP };

TEST(polls_share_exact_totals_among_the_right_places)
{
	static const uint64_t lengths[] = { 20 * US, 30 * US, 700 * US, 4 * MS };
	static const int repeats[] = { 50, 50, 3, 1 };
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	struct random random = { 5 };
	uint64_t now = 0, poll = 0, truth[4] = { 0 }, all = 0;
	for (int round = 0; round < 2000; round++) {
		for (int site = 0; site < 4; site++) {
			for (int n = 0; n < repeats[site]; n++) {
				stream_switch(&stream, 1, now += 5 * US, STATE_BLOCKED);
				for (; poll < now + lengths[site];
				     poll += random_below(&random, 2 * MS))
					if (poll >= now)
						stream_sight(&stream, 1, poll, poll,
							     CODE_START + site, sleeping);
				stream_switch(&stream, 1, now += lengths[site], STATE_RUNNING);
				truth[site] += lengths[site];
				all += lengths[site];
			}
		}
		if (round % 100 == 0)
			stream_flush(&stream, now);
	}
	stream_finish(&stream, now);

	assert_int_equal(stream_counted(&stream, STATE_BLOCKED), all);
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, 0), all);
	for (int site = 0; site < 4; site++)
		assert_in_range(stream_weight(&stream, STATE_BLOCKED, CODE_START + site),
				truth[site] * 9 / 10, truth[site] * 11 / 10);
}

TEST(a_thread_that_exits_just_before_a_rotation_is_all_in_the_old_file)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	for (uint64_t i = 0; i < 10; i++)
		stream_sample(&stream, 1, i, CODE_START + 0x100 + i);
	stream_fork(&stream, 1, 100, 1 * MS);
	stream_switch(&stream, 100, 1 * MS, STATE_RUNNING);
	stream_switch(&stream, 100, 2 * MS, STATE_BLOCKED);
	stream_sight(&stream, 100, 3 * MS, 3 * MS, CODE_START, sleeping);
	stream_switch(&stream, 100, 32 * MS, STATE_RUNNING);
	stream_exit(&stream, 100, 33 * MS);
	AUTO(profile_release) struct profile *before = stream_rotate(&stream, 40 * MS);
	stream_finish(&stream, 50 * MS);

	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, 0), 0);
	const struct stream old = { .profile = before };
	assert_int_equal(stream_weight(&old, STATE_BLOCKED, CODE_START), 30 * MS);
	assert_int_equal(stream_counted(&old, STATE_BLOCKED), 30 * MS);
}

TEST(a_stack_read_while_the_thread_ran_is_not_believed)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	stream_switch(&stream, 1, 20 * US, STATE_BLOCKED);
	stream_switch(&stream, 1, 120 * US, STATE_RUNNING);
	stream_switch(&stream, 1, 121 * US, STATE_BLOCKED);
	stream_sight(&stream, 1, 110 * US, 125 * US, CODE_START,
		     (struct raw_cause){ REASON_MUTEX, 64 });
	stream_switch(&stream, 1, 141 * US, STATE_RUNNING);
	stream_finish(&stream, 150 * US);

	AUTO(vector_deinit) struct group_list groups;
	query_gather(stream.query, (struct grouping){ .lock = true }, &groups);
	AUTO(vector_deinit) struct call_list calls = { 0 };
	assert_int_equal(groups.count, 2);
	stack_calls(&stream.query->functions, groups.items[0].stack, &calls);
	assert_string_equal(stream.query->functions.items[calls.items[0].function].name,
			    "[short waits]");
	assert_int_equal(stream.profile->locks.items[groups.items[0].lock].address, 64);
	assert_int_equal(groups.items[0].weight, 100 * US);
	assert_int_equal(groups.items[1].reason, REASON_OTHER);
}

TEST(a_wait_that_was_missed_is_not_given_the_place_of_another)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	for (uint64_t round = 0; round < 20; round++) {
		uint64_t now = round * 11 * MS;
		stream_switch(&stream, 1, now, STATE_BLOCKED);
		if (round % 4)
			stream_sight(&stream, 1, now + MS, now + MS, CODE_START, sleeping);
		stream_switch(&stream, 1, now + 10 * MS, STATE_RUNNING);
	}
	stream_finish(&stream, 220 * MS);
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, CODE_START), 150 * MS);
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, 0), 200 * MS);
}

TEST(a_thread_that_was_found_woken_is_runnable_though_it_exits_at_once)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	stream_switch(&stream, 1, 0, STATE_BLOCKED);
	stream_sight(&stream, 1, MS, MS, CODE_START, sleeping);
	stream_sight(&stream, 1, 20 * MS, 20 * MS, 0, (struct raw_cause){ REASON_CPU });
	stream_switch(&stream, 1, 30 * MS, STATE_RUNNING);
	stream_exit(&stream, 1, 30 * MS);
	stream_finish(&stream, 30 * MS);
	assert_int_equal(stream_counted(&stream, STATE_RUNNABLE), 10 * MS);
	assert_int_equal(stream_weight(&stream, STATE_RUNNABLE, CODE_START), 10 * MS);
}

TEST(one_late_start_is_not_repeated_in_the_last_waits_of_a_thread)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	for (uint64_t round = 0; round < 5; round++) {
		stream_switch(&stream, 1, round * 4 * MS, STATE_BLOCKED);
		stream_switch(&stream, 1, round * 4 * MS + 3 * MS, STATE_RUNNING);
		if (round == 0)
			stream_send(&stream, 1, 3 * MS,
				    (struct raw_event){ RAW_TOTALS, .totals = { 0, 2 * MS } });
	}
	stream_exit(&stream, 1, 20 * MS);
	stream_finish(&stream, 20 * MS);
	assert_in_range(stream_counted(&stream, STATE_RUNNABLE), 1980 * US, 2 * MS);
}

TEST(a_wait_that_was_found_woken_is_not_taken_for_another_of_its_length)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	uint64_t now = 0, runnable = 0;
	for (int round = 0; round < 100; round++) {
		/* Blocked for 3 ms; then a nap, too short to be seen, and 3 ms without a CPU. */
		for (int woken = 0; woken < 2; woken++) {
			stream_switch(&stream, 1, now += 10 * US, STATE_BLOCKED);
			stream_sight(&stream, 1, now + MS, now + MS, CODE_START,
				     woken ? (struct raw_cause){ REASON_CPU } : sleeping);
			stream_switch(&stream, 1, now += 3 * MS, STATE_RUNNING);
		}
		stream_send(&stream, 1, now,
			    (struct raw_event){ RAW_TOTALS, .totals = { 0, runnable += 3 * MS } });
	}
	stream_finish(&stream, now);
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, CODE_START), 300 * MS);
	assert_int_equal(stream_weight(&stream, STATE_RUNNABLE, CODE_START), 0);
	assert_int_equal(stream_weight(&stream, STATE_RUNNABLE, 0), 300 * MS);
}

TEST(waiting_for_a_cpu_after_a_sleep_is_not_sleep)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	uint64_t now = 0, runnable = 0;
	for (int round = 0; round < 100; round++) {
		/* Sleeps of 1 and of 50 ms, each followed by 9 without a CPU; then 2 preempted. */
		for (int site = 0; site < 2; site++) {
			stream_switch(&stream, 1, now += 10 * US, STATE_BLOCKED);
			stream_sight(&stream, 1, now + 1, now + 2, CODE_START + site, sleeping);
			stream_switch(&stream, 1, now += (site ? 59 : 10) * MS, STATE_RUNNING);
		}
		stream_switch(&stream, 1, now += 10 * US, STATE_RUNNABLE);
		stream_switch(&stream, 1, now += 2 * MS, STATE_RUNNING);
		runnable += 20 * MS;
		if (round % 10 == 0)
			stream_send(&stream, 1, now,
				    (struct raw_event){ RAW_TOTALS, .totals = { 0, runnable } });
	}
	stream_exit(&stream, 1, now);
	stream_finish(&stream, now);
	assert_in_range(stream_counted(&stream, STATE_RUNNABLE), 1980 * MS, 2000 * MS);
	assert_in_range(stream_weight(&stream, STATE_RUNNABLE, 0), 1980 * MS, 2000 * MS);
	assert_in_range(stream_weight(&stream, STATE_BLOCKED, CODE_START), 99 * MS, 110 * MS);
	assert_in_range(stream_weight(&stream, STATE_BLOCKED, CODE_START + 1), 4990 * MS,
			5010 * MS);
}

TEST(a_wait_that_goes_on_is_in_the_file_before_it_ends)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	stream_switch(&stream, 1, 0, STATE_BLOCKED);
	stream_sight(&stream, 1, MS, MS, CODE_START, sleeping);
	stream_flush(&stream, 1000 * MS);
	assert_ok(profile_open(stream.fd, &stream.profile));
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, CODE_START), 1000 * MS);
	profile_destroy(stream.profile);
	stream_finish(&stream, 1500 * MS);
	assert_int_equal(stream_weight(&stream, STATE_BLOCKED, CODE_START), 1500 * MS);
}

TEST(a_flood_of_preemptions_makes_few_samples)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	for (uint64_t now = 0; now < 2000 * MS; now += 10 * US) {
		stream_switch(&stream, 1, now + 2 * US, STATE_RUNNABLE);
		stream_switch(&stream, 1, now + 10 * US, STATE_RUNNING);
	}
	stream_finish(&stream, 2000 * MS);
	assert_int_equal(stream_weight(&stream, STATE_RUNNABLE, 0), 1600 * MS);
	assert_in_range(stream.profile->sample_count, 1000, 7000);
}

RUN_TESTS(cmocka_unit_test(polls_share_exact_totals_among_the_right_places),
	  cmocka_unit_test(a_thread_that_exits_just_before_a_rotation_is_all_in_the_old_file),
	  cmocka_unit_test(a_stack_read_while_the_thread_ran_is_not_believed),
	  cmocka_unit_test(a_wait_that_was_found_woken_is_not_taken_for_another_of_its_length),
	  cmocka_unit_test(waiting_for_a_cpu_after_a_sleep_is_not_sleep),
	  cmocka_unit_test(a_wait_that_goes_on_is_in_the_file_before_it_ends),
	  cmocka_unit_test(a_wait_that_was_missed_is_not_given_the_place_of_another),
	  cmocka_unit_test(a_thread_that_was_found_woken_is_runnable_though_it_exits_at_once),
	  cmocka_unit_test(one_late_start_is_not_repeated_in_the_last_waits_of_a_thread),
	  cmocka_unit_test(a_flood_of_preemptions_makes_few_samples))
