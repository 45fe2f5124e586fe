#include "capture/perf/tracker.h"
#include "tests/unit.h"

/* Above the kernel's highest id, so that /proc knows nothing of them. */
enum { MAIN = 5000000, OTHER };

static void discard(void *context, const struct raw_event *event)
{
}

static void send_event(struct tracker *tracker, uint32_t tid, struct raw_event event)
{
	event.pid = MAIN;
	event.tid = tid;
	tracker_deliver(tracker, &event);
}

TEST(a_thread_that_calls_exec_takes_over_the_main_id_whichever_record_comes_first)
{
	const struct capture_options options = { 0 };
	const struct raw_sink sink = { discard };
	const struct raw_event exec = { RAW_NAME, .name = { "program", true } };
	for (int preempted = 0; preempted < 2; preempted++) {
		AUTO(tracker_deinit) struct tracker tracker;
		tracker_init(&tracker, &options, &sink, NULL);
		tracker_expect(&tracker, MAIN);
		send_event(&tracker, MAIN, exec);
		send_event(&tracker, OTHER, (struct raw_event){ RAW_FORK, .fork = { MAIN, MAIN } });
		send_event(&tracker, MAIN, (struct raw_event){ RAW_EXIT });
		if (preempted)
			send_event(&tracker, MAIN, (struct raw_event){ RAW_SWITCH });
		send_event(&tracker, MAIN, exec);
		assert_non_null(tracker_find(&tracker, MAIN));
		assert_null(tracker_find(&tracker, OTHER));
	}
}

RUN_TESTS(cmocka_unit_test(
	a_thread_that_calls_exec_takes_over_the_main_id_whichever_record_comes_first))
