/* Joining the hits of breakpoints in Go, where one may come twice. */
#include "capture/probe/pairing.h"
#include "tests/unit.h"

enum { ENTRY = 1, EXIT };

struct step {
	int place;
	uint64_t stack_pointer;
};

static void count_call(void *context, const struct raw_event *event)
{
	((int *)context)[event->call.outcome == RAW_CALL_RETURNED]++;
}

static void check(const struct step *steps, int returned, int untimed)
{
	int counts[2] = { 0 };
	struct pairing pairing = { &(struct raw_sink){ count_call, counts },
				   { .in_goroutine = true } };
	for (uint64_t time_ns = 1; steps->place; steps++, time_ns++) {
		struct probe_hit hit = { time_ns, .stack_pointer = steps->stack_pointer };
		if (steps->place == ENTRY)
			pairing_enter(&pairing, &hit);
		else
			pairing_exit(&pairing, &hit, 0);
	}
	pairing_abandon(&pairing);
	assert_int_equal(counts[true], returned);
	assert_int_equal(counts[false], untimed);
}

static void an_entry_after_a_panic_leaves_the_first_call_untimed(void **state)
{
	check((struct step[]){ { ENTRY, 800 }, { ENTRY, 800 }, { EXIT, 800 }, { 0 } }, 1, 1);
}

static void a_repeated_exit_leaves_the_outer_call_open(void **state)
{
	check(
		(struct step[]){
			{ ENTRY, 800 }, { ENTRY, 700 }, { EXIT, 700 }, { EXIT, 700 }, { 0 } },
		1, 1);
}

static void calls_that_are_alike_all_count(void **state)
{
	check((struct step[]){ { ENTRY, 800 },
			       { ENTRY, 700 },
			       { EXIT, 700 },
			       { ENTRY, 700 },
			       { EXIT, 700 },
			       { EXIT, 800 },
			       { 0 } },
	      3, 0);
}

RUN_TESTS(cmocka_unit_test(an_entry_after_a_panic_leaves_the_first_call_untimed),
	  cmocka_unit_test(a_repeated_exit_leaves_the_outer_call_open),
	  cmocka_unit_test(calls_that_are_alike_all_count))
