/* The timer method's arithmetic: how it shares out blocked time, and when it distrusts the tick. */
#include "base/clock.h"
#include "base/random.h"
#include "capture/timer/account.h"
#include "capture/timer/lockstep.h"
#include "unit.h"

#define LOOK_NS (2 * NS_PER_MS)

/* An account of made-up readings, and what it has delivered. */
struct books {
	struct raw_sink sink;
	struct account account;
	enum wait_reason reason; /* of the wait that goes on, or REASON_OTHER */
	uint64_t sleep_ns, unknown_ns, runnable_ns;
	unsigned int ended_waits;
};

static void add_up(void *context, const struct raw_event *event)
{
	struct books *books = context;
	if (event->kind != RAW_WAIT)
		return;
	if (event->wait.unfinished)
		books->reason = event->wait.cause.reason;
	*(books->reason == REASON_SLEEP ? &books->sleep_ns : &books->unknown_ns) +=
		event->wait.blocked_weight_ns;
	books->runnable_ns += event->wait.runnable_weight_ns;
	books->ended_waits += !event->wait.unfinished && event->wait.blocked_weight_ns;
	if (!event->wait.unfinished)
		books->reason = REASON_OTHER;
}

static void books_init(struct books *books)
{
	*books = (struct books){ { add_up, books }, { &books->sink, .look_ns = LOOK_NS } };
}

static void find_asleep(struct books *books, uint64_t time_ns, uint64_t wait_count)
{
	books->account.read_ns = time_ns;
	account_new_wait(&books->account, &(struct raw_inspection){ .cause.reason = REASON_SLEEP },
			 false, wait_count);
}

TEST(a_short_wait_stands_for_one_look_however_many_were_missed)
{
	for (int is_late = 0; is_late <= 1; is_late++) {
		struct books books;
		books_init(&books);
		books.account.is_late = is_late;
		/* Waits of 0.1 ms for a second, of which every tenth look finds one. */
		for (uint64_t look = 10; look <= 500; look += 10)
			find_asleep(&books, look * LOOK_NS, 200);
		account_end(&books.account);
		assert_in_range(books.sleep_ns, (is_late ? 5 : 95) * NS_PER_MS,
				(is_late ? 11 : 101) * NS_PER_MS);
		assert_in_range(books.sleep_ns + books.unknown_ns, 999 * NS_PER_MS,
				1001 * NS_PER_MS);
	}
}

TEST(a_long_gap_between_looks_goes_to_neither_of_its_waits)
{
	struct books books;
	books_init(&books);
	find_asleep(&books, LOOK_NS, 1);
	find_asleep(&books, 100 * NS_PER_MS, 1);
	account_end(&books.account);
	assert_in_range(books.sleep_ns, LOOK_NS, 3 * LOOK_NS + 1); /* and a token end */
	assert_in_range(books.unknown_ns, 94 * NS_PER_MS, 98 * NS_PER_MS);
}

static uint64_t runnable_after_sleep(bool by_state, uint64_t queued_ns)
{
	struct books books;
	books_init(&books);
	find_asleep(&books, LOOK_NS, 1);
	books.account.read_ns = 40 * NS_PER_MS;
	account_still_blocked(&books.account, by_state);
	account_preempted(&books.account,
			  &(struct raw_totals){ .runnable_ns = queued_ns, .switches = 1 },
			  41 * NS_PER_MS);
	account_awake(&books.account, 0);
	return books.runnable_ns;
}

TEST(time_in_which_a_thread_was_seen_asleep_is_not_time_in_a_queue)
{
	assert_int_equal(runnable_after_sleep(true, 40 * NS_PER_MS), NS_PER_MS);
	assert_int_equal(runnable_after_sleep(false, 30 * NS_PER_MS), 30 * NS_PER_MS);
}

TEST(a_wait_that_ends_just_after_a_look_still_has_an_end)
{
	struct books books;
	books_init(&books);
	find_asleep(&books, LOOK_NS, 1);
	account_preempted(&books.account, &(struct raw_totals){ .running_ns = LOOK_NS },
			  2 * LOOK_NS);
	account_awake(&books.account, 0);
	assert_int_equal(books.ended_waits, 1);
}

/* Looks at a loop whose first 60% differs from the rest in one word. A tick takes 4000 us. */
static void look_at_loop(struct lockstep *lockstep, uint64_t loop_us, int looks)
{
	struct random random = { 1 };
	for (uint64_t now_us = 0; looks--; now_us += 1000 + random_below(&random, 2000)) {
		uint64_t words[LOCKSTEP_WORDS] = { now_us, random_below(&random, 2),
						   now_us % loop_us < loop_us * 6 / 10 };
		lockstep_add_look(lockstep, words, now_us % 4000 * LOCKSTEP_PHASES / 4000);
	}
}

TEST(only_a_loop_that_ticks_would_misjudge_is_in_step_and_only_while_it_lasts)
{
	const uint64_t in_step_us[] = { 2000, 4000, 8000, 12000 },
		       fair_us[] = { 3700, 10000, 16667 };
	for (size_t i = 0; i < ARRAY_SIZE(in_step_us); i++) {
		struct lockstep lockstep = { 0 };
		look_at_loop(&lockstep, in_step_us[i], 7000);
		assert_true(lockstep.is_found);
		for (size_t j = 0; j < ARRAY_SIZE(fair_us); j++) {
			look_at_loop(&lockstep, fair_us[j], 9000);
			assert_false(lockstep.is_found);
		}
	}
}

RUN_TESTS(
	cmocka_unit_test(a_short_wait_stands_for_one_look_however_many_were_missed),
	cmocka_unit_test(a_long_gap_between_looks_goes_to_neither_of_its_waits),
	cmocka_unit_test(time_in_which_a_thread_was_seen_asleep_is_not_time_in_a_queue),
	cmocka_unit_test(a_wait_that_ends_just_after_a_look_still_has_an_end),
	cmocka_unit_test(only_a_loop_that_ticks_would_misjudge_is_in_step_and_only_while_it_lasts))
