/* Telling waits apart by the memory around a futex. */
#include <linux/futex.h>

#include "capture/cause.h"
#include "tests/unit.h"

#define X86_64_FUTEX 202

/* What lies before the word could be a condition variable's counters. */
static enum wait_reason reason_of(uint32_t word_before, uint32_t word_after)
{
	uint64_t operation = FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME;
	struct system_call call = { ARCH_X86_64, X86_64_FUTEX, { 0x1000, operation } };
	struct call_facts facts = { .has_memory = true };
	uint32_t *futex = facts.futex_memory + FUTEX_WORDS_BEFORE;
	futex[-10] = 40;
	futex[-1] = word_before;
	futex[1] = word_after;
	return cause_from_facts(&call, &facts).reason;
}

TEST(a_semaphore_is_no_condition_variable)
{
	assert_int_equal(reason_of(1 << 3, 0), REASON_CONDVAR);
	assert_int_equal(reason_of(1 << 3, 2), REASON_CONDVAR);
	assert_int_equal(reason_of(0, 0), REASON_CONDVAR); /* its waiter has just left */
	assert_int_equal(reason_of(0, 2), REASON_FUTEX);
}

RUN_TESTS(cmocka_unit_test(a_semaphore_is_no_condition_variable))
