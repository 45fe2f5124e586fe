/* From invented events to the answers of `locks` and `path`. */
#include <inttypes.h>

#include "analysis/locks.h"
#include "analysis/path.h"
#include "tests/record/stream.h"

TEST(a_holder_is_blamed_for_what_it_did_while_others_waited)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .waits = true, .wakers = true });
	stream_fork(&stream, 1, 100, 0);
	stream_fork(&stream, 1, 101, 0);
	/* The holder runs at +1 for 10 ms with one waiter, sleeps 20 ms with two, and runs on at
	 * +2. */
	for (uint64_t i = 0; i < 10; i++)
		stream_sample(&stream, 1, i * MS + 1, CODE_START + 0x201);
	stream_wait(&stream, 1, 10 * MS, 30 * MS, (struct raw_cause){ REASON_SLEEP }, 0);
	stream_wait(&stream, 100, 0, 30 * MS, (struct raw_cause){ REASON_MUTEX, 64, 1 }, 0);
	stream_wait(&stream, 101, 10 * MS, 30 * MS, (struct raw_cause){ REASON_FUTEX, 64 }, 1);
	for (uint64_t i = 30; i < 90; i++)
		stream_sample(&stream, 1, i * MS + 1, CODE_START + 0x202);
	stream_wait(&stream, 100, 30 * MS, 90 * MS, (struct raw_cause){ REASON_CONDVAR, 128 }, 1);
	stream_finish(&stream, 90 * MS);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(stream.query, &locks));
	assert_int_equal(locks.count, 2);
	assert_false(locks.items[0].is_contention);
	assert_int_equal(locks.items[0].holders.count, 0);

	const struct lock_contention *mutex = &locks.items[1];
	assert_string_equal(mutex->name, "0x40");
	assert_int_equal(mutex->kind, REASON_MUTEX);
	assert_int_equal(mutex->wait_ns, 50 * MS);
	assert_int_equal(mutex->longest_ns, 30 * MS);
	assert_int_equal(mutex->waits, 2);
	assert_int_equal(mutex->holders.count, 2);
	assert_int_equal(mutex->holders.items[0].reason, REASON_SLEEP);
	assert_int_equal(mutex->holders.items[0].ns, 40 * MS);
	assert_int_equal(stream_leaf(&stream, mutex->holders.items[1].stack), CODE_START + 0x201);
}

TEST(a_poll_that_finds_waiter_and_holder_counts_once)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .waits = true });
	stream_fork(&stream, 1, 100, 0);
	/* One look, standing for 10 ms, finds the holder asleep; it then runs through 30 ms more.
	 */
	uint64_t pc = CODE_START;
	struct raw_wait wait = { .blocked_ns = 100 * US,
				 .blocked_weight_ns = 10 * MS,
				 .cause = { REASON_SLEEP },
				 .stack = { .user_chain = &pc, .user_depth = 1 },
				 .estimated = true };
	stream_send(&stream, 1, 10 * MS, (struct raw_event){ RAW_WAIT, .wait = wait });
	wait.cause = (struct raw_cause){ REASON_MUTEX, 64, 1 };
	stream_send(&stream, 100, 10 * MS, (struct raw_event){ RAW_WAIT, .wait = wait });
	for (uint64_t i = 10; i < 40; i++)
		stream_sample(&stream, 1, i * MS + 1, CODE_START + 1);
	stream_wait(&stream, 100, 10 * MS, 40 * MS, wait.cause, 0);
	stream_finish(&stream, 40 * MS);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(stream.query, &locks));
	assert_int_equal(locks.items[0].holders.items[0].reason, REASON_NONE);
	assert_int_equal(locks.items[0].holders.items[0].ns, 30 * MS);
}

/* "tid state milliseconds" of each step; a question mark for one that was not followed. */
static void assert_path(const struct stream *stream, const char *expected)
{
	AUTO(vector_deinit) struct path path = { 0 };
	assert_ok(path_find(stream->query, &path));
	AUTO(vector_deinit) struct buffer text = { 0 };
	uint64_t end_ns = path.start_ns;
	vector_for_each(step, &path) {
		assert_int_equal(step->start_ns, end_ns);
		end_ns += step->duration_ns;
		buffer_printf(&text, "%" PRIu32 " %s %" PRIu64 "%s, ",
			      stream->profile->threads.items[step->thread].tid,
			      wait_reason_name(step->reason), step->duration_ns / MS,
			      step->unfollowed ? "?" : "");
	}
	assert_string_equal(buffer_text(&text), expected);
	assert_int_equal(end_ns - path.start_ns, path.wall_ns);
}

/* A shell starts a producer and a consumer, and a third process that does not matter. */
static void run_pipeline(struct stream *stream, bool wakers)
{
	stream_init(stream, (struct raw_source){ .waits = true, .wakers = wakers });
	stream_fork(stream, 1, 2, 1 * MS);
	stream_fork(stream, 1, 3, 2 * MS);
	stream_fork(stream, 1, 4, 3 * MS);
	stream_exit(stream, 4, 20 * MS);
	stream_wait(stream, 2, 11 * MS, 41 * MS, (struct raw_cause){ REASON_SLEEP }, 0);
	stream_wait(stream, 3, 4 * MS, 50 * MS, (struct raw_cause){ REASON_PIPE }, wakers ? 2 : 0);
	stream_exit(stream, 2, 60 * MS);
	stream_exit(stream, 3, 90 * MS);
	stream_wait(stream, 1, 4 * MS, 90 * MS, (struct raw_cause){ REASON_CHILD }, wakers ? 3 : 0);
	stream_exit(stream, 1, 95 * MS);
	stream_finish(stream, 95 * MS);
}

TEST(the_path_follows_wakers)
{
	AUTO(stream_deinit) struct stream stream;
	run_pipeline(&stream, true);
	assert_path(
		&stream,
		"1 running 1, 2 running 10, 2 sleep 30, 2 running 9, 3 running 40, 1 running 5, ");
}

TEST(without_wakers_it_follows_exits_and_says_what_it_could_not)
{
	AUTO(stream_deinit) struct stream stream;
	run_pipeline(&stream, false);
	assert_path(&stream, "1 running 2, 3 running 2, 3 pipe 46?, 3 running 40, 1 running 5, ");
}

TEST(threads_that_wake_each_other_at_once_do_not_trap_it)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .waits = true, .wakers = true });
	stream_fork(&stream, 1, 100, 0);
	stream_wait(&stream, 1, 0, 5 * MS, (struct raw_cause){ REASON_PIPE }, 100);
	stream_wait(&stream, 100, 0, 5 * MS, (struct raw_cause){ REASON_PIPE }, 1);
	stream_finish(&stream, 5 * MS);
	AUTO(vector_deinit) struct path path = { 0 };
	assert_ok(path_find(stream.query, &path));
	assert_int_equal(path.unfollowed_ns, 5 * MS);
}

RUN_TESTS(cmocka_unit_test(a_holder_is_blamed_for_what_it_did_while_others_waited),
	  cmocka_unit_test(a_poll_that_finds_waiter_and_holder_counts_once),
	  cmocka_unit_test(the_path_follows_wakers),
	  cmocka_unit_test(without_wakers_it_follows_exits_and_says_what_it_could_not),
	  cmocka_unit_test(threads_that_wake_each_other_at_once_do_not_trap_it))
