/* What becomes of the record of an exit that the kernel writes at a setuid exec. */
#include "run/session/unwatched.h"
#include "tests/unit.h"

#define PID 4194000

struct seen {
	unsigned int exits, ended_watches, notes;
};

static void count(void *context, const struct raw_event *event)
{
	struct seen *seen = context;
	seen->exits += event->kind == RAW_EXIT && !event->exit.lives_on;
	seen->ended_watches += event->kind == RAW_EXIT && event->exit.lives_on;
	seen->notes += event->kind == RAW_NOTE;
}

/* The events are an exec, then `between`, then an exit. */
static void check(struct raw_source source, enum raw_kind between, struct seen expected)
{
	struct seen seen = { 0 };
	AUTO(unwatched_deinit) struct unwatched unwatched = { &source, { count, &seen } };
	struct raw_event event = raw_event_at(RAW_NAME, PID, PID, 1);
	event.name = (struct raw_name){ "passwd", .exec = true };
	unwatched_deliver(&unwatched, &event);
	event = raw_event_at(between, PID, PID, 2);
	event.lost.records = between == RAW_LOST;
	unwatched_deliver(&unwatched, &event);
	event = raw_event_at(RAW_EXIT, PID, PID, 3);
	unwatched_deliver(&unwatched, &event);
	unwatched_finish(&unwatched);
	assert_memory_equal(&seen, &expected, sizeof(seen));
}

TEST(an_exit_after_a_mapping_is_real)
{
	check((struct raw_source){ "perf", .loses_privileged = true }, RAW_MAP,
	      (struct seen){ .exits = 1 });
	check((struct raw_source){ "perf", .loses_privileged = true }, RAW_LOST,
	      (struct seen){ .exits = 1 });
	check((struct raw_source){ "perf", .loses_privileged = true, .system_wide = true }, RAW_MAP,
	      (struct seen){ .exits = 1 });
}

TEST(without_one_each_method_has_lost_something_else)
{
	check((struct raw_source){ "perf", .loses_privileged = true }, RAW_TOTALS,
	      (struct seen){ .ended_watches = 1, .notes = 1 });
	check((struct raw_source){ "perf", .loses_privileged = true, .system_wide = true },
	      RAW_TOTALS, (struct seen){ 0 });
	check((struct raw_source){ "bpf" }, RAW_TOTALS, (struct seen){ .exits = 1, .notes = 1 });
	check((struct raw_source){ "timer", .polls_tasks = true }, RAW_TOTALS,
	      (struct seen){ .exits = 1 });
}

RUN_TESTS(cmocka_unit_test(an_exit_after_a_mapping_is_real),
	  cmocka_unit_test(without_one_each_method_has_lost_something_else))
