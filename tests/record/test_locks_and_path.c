/* From invented events to the answers of `locks` and `path`. */
#include <inttypes.h>

#include "analysis/waits/locks.h"
#include "analysis/waits/path.h"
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
	stream_hold(&stream, 101, (struct raw_hold){ 0, 30 * MS, .releaser_tid = 1 });
	stream_wait(&stream, 101, 10 * MS, 30 * MS, (struct raw_cause){ REASON_MUTEX, 64 }, 1);
	for (uint64_t i = 30; i < 90; i++)
		stream_sample(&stream, 1, i * MS + 1, CODE_START + 0x202);
	stream_wait(&stream, 100, 30 * MS, 90 * MS, (struct raw_cause){ REASON_CONDVAR, 128 }, 1);
	stream_finish(&stream, 90 * MS);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(stream.query, &locks));
	assert_int_equal(locks.count, 2);
	assert_int_equal(locks.items[0].kind, REASON_CONDVAR);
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
	/*
	 * One look, standing for 10 ms, finds the holder asleep; it then runs through 30 ms more.
	 */
	uint64_t pc = CODE_START;
	struct raw_wait wait = { .blocked_ns = 100 * US,
				 .blocked_weight_ns = 10 * MS,
				 .cause = { REASON_SLEEP },
				 .stack = { .user_chain = &pc, .user_depth = 1 },
				 .estimated = true };
	stream_send(&stream, 1, 10 * MS, (struct raw_event){ RAW_WAIT, .wait = wait });
	wait.cause = (struct raw_cause){ REASON_MUTEX, 64, 1, 72 };
	stream_send(&stream, 100, 10 * MS, (struct raw_event){ RAW_WAIT, .wait = wait });
	for (uint64_t i = 10; i < 40; i++)
		stream_sample(&stream, 1, i * MS + 1, CODE_START + 1);
	stream_wait(&stream, 100, 10 * MS, 40 * MS, (struct raw_cause){ REASON_MUTEX, 64, 1 }, 0);
	stream_finish(&stream, 40 * MS);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(stream.query, &locks));
	assert_int_equal(locks.items[0].holders.items[0].reason, REASON_NONE);
	assert_int_equal(locks.items[0].holders.items[0].ns, 30 * MS);
}

/* "tid milliseconds" of each holder of the first lock, where tid 0 is unknown. */
static void assert_holders(struct stream *stream, uint64_t end_ns, const char *expected)
{
	stream_finish(stream, end_ns);
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	assert_ok(locks_find(stream->query, &locks));
	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(holder, &locks.items[0].holder_threads)
		buffer_printf(&text, "%" PRIu32 " %" PRIu64 ", ",
			      stream->profile->threads.items[holder->thread].tid,
			      (holder->ns + MS / 2) / MS);
	assert_string_equal(buffer_text(&text), expected);
	assert_int_equal(locks.items[0].waits, 1);
}

static void start_threads(struct stream *stream, struct raw_source source)
{
	stream_init(stream, source);
	for (uint32_t tid = 100; tid <= 102; tid++)
		stream_fork(stream, 1, tid, 0);
}

TEST(a_wait_is_cut_where_its_lock_changed_hands)
{
	AUTO(stream_deinit) struct stream stream;
	start_threads(&stream, (struct raw_source){ .waits = true, .wakers = true });
	/* Two readers overlap. Then a hold's owner and its releaser disagree. */
	stream_hold(&stream, 100, (struct raw_hold){ 0, 30 * MS, 0, 101 });
	stream_hold(&stream, 100, (struct raw_hold){ 20 * MS, 80 * MS, 0, 102 });
	stream_hold(&stream, 100, (struct raw_hold){ 85 * MS, 100 * MS, 101, 102 });
	stream_wait(&stream, 100, 10 * MS, 100 * MS, (struct raw_cause){ REASON_RWLOCK, 64 }, 102);
	assert_holders(&stream, 100 * MS, "102 60, 0 20, 101 10, ");
}

TEST(the_end_of_a_hold_names_the_pieces_that_were_written_before)
{
	AUTO(stream_deinit) struct stream stream;
	start_threads(&stream, (struct raw_source){ .waits = true, .wakers = true });
	uint64_t pc = CODE_START;
	struct raw_wait piece = { .blocked_ns = 1000 * MS,
				  .blocked_weight_ns = 1000 * MS,
				  .cause = { REASON_MUTEX, 64 },
				  .stack = { .user_chain = &pc, .user_depth = 1 },
				  .unfinished = true };
	stream_hold(&stream, 100, (struct raw_hold){ 0, 1000 * MS });
	stream_send(&stream, 100, 1000 * MS, (struct raw_event){ RAW_WAIT, .wait = piece });
	stream_hold(&stream, 100, (struct raw_hold){ 0, 1500 * MS, 0, 101 });
	stream_wait(&stream, 100, 1000 * MS, 1500 * MS, piece.cause, 101);
	assert_holders(&stream, 1500 * MS, "101 1500, ");
}

TEST(readings_of_the_owner_speak_only_for_the_time_around_them)
{
	AUTO(stream_deinit) struct stream stream;
	start_threads(&stream, (struct raw_source){ .switches = true });
	stream_switch(&stream, 100, 0, STATE_RUNNING);
	stream_switch(&stream, 100, 0, STATE_BLOCKED);
	stream_sight(&stream, 100, MS, MS, CODE_START,
		     (struct raw_cause){ REASON_MUTEX, 64, 101, 72 });
	static const struct {
		uint32_t ms, owner;
	} readings[] = { { 18, 101 }, { 52, 102 }, { 99, 102 } };
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++)
		stream_send(&stream, 100, readings[i].ms * MS,
			    (struct raw_event){ RAW_OWNER, .owner = { readings[i].owner } });
	stream_switch(&stream, 100, 100 * MS, STATE_RUNNING);
	assert_holders(&stream, 100 * MS, "102 50, 0 30, 101 20, ");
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

static enum path_stop stop_of(struct raw_wait wait)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .waits = true, .wakers = true });
	uint64_t pc = CODE_START;
	struct raw_wait piece = { .blocked_ns = 10 * MS,
				  .blocked_weight_ns = 10 * MS,
				  .cause = { REASON_POLL },
				  .stack = { .user_chain = &pc, .user_depth = 1 },
				  .unfinished = true };
	stream_send(&stream, 1, 10 * MS, (struct raw_event){ RAW_WAIT, .wait = piece });
	piece.unfinished = wait.unfinished;
	piece.woken_from_outside = wait.woken_from_outside;
	piece.woken_by_interrupt = wait.woken_by_interrupt;
	stream_send(&stream, 1, 20 * MS, (struct raw_event){ RAW_WAIT, .wait = piece });
	stream_finish(&stream, 20 * MS);
	AUTO(vector_deinit) struct path path = { 0 };
	assert_ok(path_find(stream.query, &path));
	assert_int_equal(path.count, 1);
	return path.items[0].unfollowed;
}

TEST(a_waker_is_outside_only_if_one_was_seen)
{
	assert_int_equal(stop_of((struct raw_wait){ 0 }), PATH_WAKER_UNSEEN);
	assert_int_equal(stop_of((struct raw_wait){ .woken_from_outside = true }),
			 PATH_WAKER_OUTSIDE);
	assert_int_equal(stop_of((struct raw_wait){ .unfinished = true }), PATH_NEVER_WOKEN);
	assert_int_equal(stop_of((struct raw_wait){ .woken_by_interrupt = true }), PATH_FOLLOWED);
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
	  cmocka_unit_test(a_wait_is_cut_where_its_lock_changed_hands),
	  cmocka_unit_test(the_end_of_a_hold_names_the_pieces_that_were_written_before),
	  cmocka_unit_test(readings_of_the_owner_speak_only_for_the_time_around_them),
	  cmocka_unit_test(a_waker_is_outside_only_if_one_was_seen),
	  cmocka_unit_test(the_path_follows_wakers),
	  cmocka_unit_test(without_wakers_it_follows_exits_and_says_what_it_could_not),
	  cmocka_unit_test(threads_that_wake_each_other_at_once_do_not_trap_it))
