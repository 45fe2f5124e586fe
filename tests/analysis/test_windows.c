/* Recordings too long to be held at once give the answers that short ones do. */
#include "analysis/waits/locks.h"
#include "analysis/waits/path.h"
#include "sketch.h"

#define ROUNDS 50000
#define ROUND_NS (4 * MS)
/* The first thread then runs by itself, through whole windows. */
#define LAST_RUN_MS 150000

/*
 * In each round the worker holds a lock, for 3 ms in `slow` and 1 ms in `quick`. The first thread
 * waits for it all that time, so every window's edge cuts a wait or falls between two.
 */
static void sketch_rounds(struct sketch *sketch)
{
	struct profile_writer *writer = sketch->writer;
	struct sample first = sketch->next;
	uint32_t worker = sketch_thread(sketch, "worker", 101, 0);
	struct sample held = sketch->next;
	held.weight = MS;
	uint32_t slow = sketch_stack(sketch, "work;slow"),
		 quick = sketch_stack(sketch, "work;quick");
	struct sample wait = {
		.thread = first.thread,
		.stack = sketch_stack(sketch, "main;take"),
		.state = STATE_BLOCKED,
		.reason = REASON_MUTEX,
		.duration_ns = ROUND_NS,
		.weight = ROUND_NS,
		.lock = profile_add_lock(writer, &(struct profile_lock){ 64, first.thread }),
		.waker = worker,
		.holder = worker,
	};
	for (unsigned int round = 0; round < ROUNDS; round++, wait.time_ns += ROUND_NS) {
		for (unsigned int ms = 0; ms < 4; ms++) {
			held.time_ns = wait.time_ns + ms * MS + MS / 2;
			held.stack = ms < 3 ? slow : quick;
			profile_add_sample(writer, &held);
		}
		profile_add_sample(writer, &wait);
	}
	sketch->next = first;
	sketch->next.time_ns = wait.time_ns;
	sketch_run(sketch, "main;finish", LAST_RUN_MS);
}

TEST(windows_cover_all_time_in_bounded_pieces)
{
	SKETCH(sketch);
	sketch_rounds(&sketch);
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	profile_windows(sketch_profile(&sketch), &windows);
	assert_true(windows.count >= 5);

	uint64_t from_ns = 0, begun = 0;
	vector_for_each(window, &windows) {
		assert_int_equal(window->from_ns, from_ns);
		from_ns = window->to_ns;
		AUTO(sample_reader_deinit) struct sample_reader reader;
		sample_reader_init(&reader, sketch.profile);
		reader.wanted = *window;
		uint64_t read = 0;
		for (const struct sample *sample; (sample = sample_reader_next(&reader)); read++)
			begun += time_range_touches(*window, sample->time_ns, sample->time_ns);
		assert_true(read < sketch.profile->sample_count / 4);
	}
	assert_int_equal(from_ns, 0);
	assert_int_equal(begun, sketch.profile->sample_count);
}

TEST(waits_that_span_everything_leave_few_windows)
{
	SKETCH(sketch);
	for (unsigned int i = 0; i < 100; i++) {
		sketch_run(&sketch, "main", 8000);
		profile_add_sample(sketch.writer,
				   &(struct sample){ .thread = sketch.next.thread,
						     .duration_ns = sketch.next.time_ns,
						     .state = STATE_BLOCKED });
	}
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	profile_windows(sketch_profile(&sketch), &windows);
	assert_in_range(windows.count, 1, 5);
}

TEST(a_wait_across_windows_counts_once_and_keeps_its_holder)
{
	SKETCH(sketch);
	sketch_rounds(&sketch);
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(sketch_query(&sketch, (struct query_filter){ 0 }), &locks));
	assert_int_equal(locks.count, 1);
	assert_int_equal(locks.items[0].waits, ROUNDS);
	assert_int_equal(locks.items[0].wait_ns, ROUNDS * ROUND_NS);
	assert_int_equal(locks.items[0].holders.count, 2);
	/* Each window's samples share what is owed in it, and its edge may part a sample's time. */
	assert_in_range(locks.items[0].holders.items[0].ns, (ROUNDS * 3 - 1) * MS,
			(ROUNDS * 3 + 1) * MS);
	assert_in_range(locks.items[0].holders.items[1].ns, (ROUNDS - 1) * MS, (ROUNDS + 1) * MS);
}

TEST(the_path_looks_back_through_windows_for_a_wait)
{
	SKETCH(sketch);
	sketch_rounds(&sketch);
	AUTO(vector_deinit) struct path path = { 0 };
	assert_ok(path_find(sketch_query(&sketch, (struct query_filter){ 0 }), &path));
	assert_int_equal(path.count, 2);
	assert_int_equal(sketch.profile->threads.items[path.items[0].thread].tid, 101);
	assert_int_equal(path.items[0].duration_ns, ROUNDS * ROUND_NS);
	assert_int_equal(path.items[1].duration_ns, LAST_RUN_MS * MS);
}

RUN_TESTS(cmocka_unit_test(windows_cover_all_time_in_bounded_pieces),
	  cmocka_unit_test(waits_that_span_everything_leave_few_windows),
	  cmocka_unit_test(a_wait_across_windows_counts_once_and_keeps_its_holder),
	  cmocka_unit_test(the_path_looks_back_through_windows_for_a_wait))
