#include <sched.h>
#include <sys/wait.h>

#include "capture/perf/tracker.h"
#include "capture/procfs.h"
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

static void keep_runnable(void *context, const struct raw_event *event)
{
	if (event->kind == RAW_TOTALS)
		*(uint64_t *)context = event->totals.runnable_ns;
}

/* For a zombie whose exit was recorded long ago, after this many turns on a CPU. */
static uint64_t runnable_at_exit(uint32_t pid, uint64_t turns)
{
	uint64_t runnable_ns = RAW_UNKNOWN;
	const struct capture_options options = { 0 };
	const struct raw_sink sink = { keep_runnable, &runnable_ns };
	AUTO(tracker_deinit) struct tracker tracker;
	tracker_init(&tracker, &options, &sink, NULL);
	tracker_expect(&tracker, MAIN);
	struct raw_event event = raw_event_at(RAW_FORK, pid, pid, 0);
	event.fork = (struct raw_fork){ MAIN, MAIN };
	tracker_deliver(&tracker, &event);
	event = raw_event_at(RAW_SWITCH, pid, pid, 0);
	while (turns--)
		tracker_deliver(&tracker, &event);
	event = raw_event_at(RAW_EXIT, pid, pid, 0);
	tracker_deliver(&tracker, &event);
	return runnable_ns;
}

TEST(a_wait_for_a_cpu_after_the_record_of_an_exit_is_not_put_into_earlier_waits)
{
	/* On the CPU that this thread keeps, the child has to wait for its first turn. */
	cpu_set_t own;
	CPU_ZERO(&own);
	CPU_SET(sched_getcpu(), &own);
	assert_int_equal(sched_setaffinity(0, sizeof(own), &own), 0);
	pid_t child = fork();
	if (!child)
		_exit(usleep(1000));
	siginfo_t status;
	assert_int_equal(waitid(P_PID, (id_t)child, &status, WEXITED | WNOWAIT), 0);
	uint32_t pid = (uint32_t)child;
	struct raw_totals totals;
	if (!procfs_read_schedstat(pid, pid, &totals) || !totals.runnable_ns) {
		print_message("the kernel does not count waits for a CPU\n");
		skip();
	}
	assert_int_equal(runnable_at_exit(pid, totals.switches - 1), 0);
	/* A zombie may still be preempted on its last steps. */
	assert_true(runnable_at_exit(pid, totals.switches + 100) >= totals.runnable_ns);
	waitpid(child, NULL, 0);
}

RUN_TESTS(cmocka_unit_test(
		  a_thread_that_calls_exec_takes_over_the_main_id_whichever_record_comes_first),
	  cmocka_unit_test(
		  a_wait_for_a_cpu_after_the_record_of_an_exit_is_not_put_into_earlier_waits))
