/* Telling waits apart by the memory around a futex. */
#include <linux/futex.h>
#include <sched.h>

#include "capture/cause.h"
#include "tests/unit.h"

#define OBJECT 0x1000
#define PLAIN FUTEX_WAIT_PRIVATE
#define GLIBC (FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)
#define RUST FUTEX_WAIT_BITSET_PRIVATE
#define SHARED(operation) ((operation) & ~FUTEX_PRIVATE_FLAG)
#define WAITERS 0x80000000U

/* A wait on word `place` of an object that lies at OBJECT, for the value that it has. */
static struct raw_cause wait_on(uint32_t operation, int place, const uint32_t *words, size_t count)
{
	struct futex_wait wait = { .address = OBJECT + 4 * (uint64_t)place,
				   .operation = operation,
				   .expected = words[place],
				   .is_64_bit = true,
				   .has_memory = true };
	memcpy(&wait.memory[FUTEX_WORDS_BEFORE - place], words, count * sizeof(*words));
	return cause_of_futex(&wait);
}

#define WORDS(...) (const uint32_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ }))

static void check(struct raw_cause cause, enum wait_reason reason, uint32_t owner_tid)
{
	assert_int_equal(cause.reason, reason);
	assert_int_equal(cause.owner_tid, owner_tid);
	assert_int_equal(cause.lock_address, reason == REASON_JOIN ? 0 : OBJECT);
}

TEST(mutexes_name_their_owners)
{
	check(wait_on(PLAIN, 0, WORDS(2, 0, 77, 1, 0)), REASON_MUTEX, 77);
	check(wait_on(PLAIN, 0, WORDS(2, 3, 77, 1, 1)), REASON_MUTEX, 77); /* recursive */
	check(wait_on(SHARED(PLAIN), 0, WORDS(2, 0, 77, 1, 128)), REASON_MUTEX, 77);
	check(wait_on(SHARED(PLAIN), 0, WORDS(WAITERS | 77, 1, 77, 1, 144)), REASON_MUTEX, 77);
	check(wait_on(FUTEX_LOCK_PI, 0, WORDS(WAITERS | 77)), REASON_MUTEX, 77);
	/* musl's, plain and with error checking. */
	check(wait_on(PLAIN, 1, WORDS(0, WAITERS | 16, 1)), REASON_MUTEX, 0);
	check(wait_on(PLAIN, 1, WORDS(2, WAITERS | 77, 1)), REASON_MUTEX, 77);
}

TEST(a_value_of_2_or_3_proves_nothing)
{
	check(wait_on(PLAIN, 0, WORDS(2)), REASON_FUTEX, 0);
	check(wait_on(PLAIN, 0, WORDS(2, 0, 77, 1, 0x40)), REASON_FUTEX, 0);
	check(wait_on(RUST, 0, WORDS(2)), REASON_FUTEX, 0);
	check(wait_on(GLIBC, 0, WORDS(3)), REASON_FUTEX, 0);
	check(wait_on(PLAIN, 1, WORDS(3, 2, 2, 0, 2)), REASON_BARRIER, 0);
}

TEST(a_timed_mutex_between_owners_is_no_rwlock)
{
	struct futex_wait wait = { .address = OBJECT,
				   .operation = GLIBC,
				   .expected = 2,
				   .timed = true,
				   .is_64_bit = true,
				   .has_memory = true };
	wait.memory[FUTEX_WORDS_BEFORE - 2] = 0x31; /* malloc's size of the block */
	wait.memory[FUTEX_WORDS_BEFORE] = 2;
	check(cause_of_futex(&wait), REASON_FUTEX, 0);
}

TEST(a_poll_of_nothing_is_still_a_sleep_when_it_is_restarted)
{
	struct system_call restart = { .arch = ARCH_X86_64, .number = 219 };
	const struct call_facts facts = { .interruptible = true };
	assert_int_equal(cause_from_facts(&restart, &facts).reason, REASON_SLEEP);
	restart.arguments[0] = OBJECT;
	assert_int_equal(cause_from_facts(&restart, &facts).reason, REASON_OTHER);
}

TEST(both_words_of_a_rwlock_are_one_lock)
{
	check(wait_on(GLIBC, 2, WORDS(11, 0, 3, 1, 0, 0, 77, 0)), REASON_RWLOCK, 77);
	check(wait_on(GLIBC, 3, WORDS(3, 1, 1, 3, 0, 0, 77, 0)), REASON_RWLOCK, 77);
	check(wait_on(GLIBC, 2, WORDS(10, 0, 2, 1, 0, 0, 0, 0)), REASON_RWLOCK, 0);
	assert_int_equal(wait_on(GLIBC, 8, WORDS(77, 0, 1, 0, 0, 0, 10, 0, 2, 1, 0, 0)).reason,
			 REASON_RWLOCK); /* after what could be a condition variable's counts */
	check(wait_on(PLAIN, 0, WORDS(WAITERS | 2, 1, 0)), REASON_RWLOCK, 0); /* musl's */
	check(wait_on(RUST, 1, WORDS(WAITERS | 1, 0)), REASON_FUTEX, 0);
}

TEST(a_shared_rwlock_is_no_join)
{
	check(wait_on(SHARED(GLIBC), 2, WORDS(11, 0, 3, 1, 0, 0, 77, 1)), REASON_RWLOCK, 77);
	check(wait_on(SHARED(GLIBC), 2, WORDS(10, 0, 2, 1, 0, 0, 0, 1)), REASON_RWLOCK, 0);
	check(wait_on(SHARED(GLIBC), 0, WORDS(77)), REASON_JOIN, 77);
	check(wait_on(SHARED(GLIBC), 0, WORDS(2)), REASON_JOIN, 0); /* glibc 2.43 */
}

TEST(a_condition_variable_is_found_in_either_layout)
{
	check(wait_on(GLIBC, 10, WORDS(2, 0, 0, 0, 2, 0, 0, 0, 0, 8, 0, 0)), REASON_CONDVAR, 0);
	check(wait_on(GLIBC, 8, WORDS(2, 0, 0, 0, 0, 0, 0, 8, 0, 0)), REASON_CONDVAR, 0);
	check(wait_on(GLIBC, 9, WORDS(9, 0, 5, 0, 0, 0, 4, 8, 0, 2)), REASON_CONDVAR, 0);
	/* A counter just before it does not pass for the start of the longer layout. */
	struct raw_cause cause = wait_on(GLIBC, 10, WORDS(42, 0, 2, 0, 0, 0, 0, 0, 0, 8, 0, 0));
	assert_int_equal(cause.lock_address, OBJECT + 8);
}

TEST(a_condition_variable_that_was_just_left_is_no_rwlock)
{
	for (int place = 8; place <= 9; place++)
		assert_int_equal(
			wait_on(GLIBC, place, WORDS(8, 0, 3, 0, 0, 0, 4, 0, 2, 3, 0, 0)).reason,
			REASON_FUTEX);
}

TEST(the_words_on_its_own_page_can_be_read_without_the_others)
{
	struct futex_window first = futex_own_page(0x102c), last = futex_own_page(0x1ff8);
	assert_int_equal(first.start, 4);
	assert_int_equal(first.size, 76);
	assert_int_equal(last.start, 0);
	assert_int_equal(last.size, 56);
}

TEST(semaphores)
{
	check(wait_on(GLIBC, 0, WORDS(0, 2, 0)), REASON_SEMAPHORE, 0);
	check(wait_on(SHARED(GLIBC), 0, WORDS(0, 2, 128)), REASON_SEMAPHORE, 0);
	check(wait_on(PLAIN, 0, WORDS(UINT32_MAX, 1, 128)), REASON_SEMAPHORE, 0); /* musl's */
}

TEST(only_a_vfork_waits_for_its_child)
{
	struct system_call clone = { .arch = ARCH_X86_64, .number = 56, .arguments = { CLONE_VM } };
	assert_int_equal(cause_from_call(0, &clone, true).reason, REASON_OTHER);
	clone.arguments[0] |= CLONE_VFORK;
	assert_int_equal(cause_from_call(0, &clone, true).reason, REASON_CHILD);
}

RUN_TESTS(cmocka_unit_test(only_a_vfork_waits_for_its_child),
	  cmocka_unit_test(mutexes_name_their_owners),
	  cmocka_unit_test(a_value_of_2_or_3_proves_nothing),
	  cmocka_unit_test(both_words_of_a_rwlock_are_one_lock),
	  cmocka_unit_test(a_shared_rwlock_is_no_join),
	  cmocka_unit_test(a_condition_variable_is_found_in_either_layout),
	  cmocka_unit_test(a_condition_variable_that_was_just_left_is_no_rwlock),
	  cmocka_unit_test(the_words_on_its_own_page_can_be_read_without_the_others),
	  cmocka_unit_test(semaphores), cmocka_unit_test(a_timed_mutex_between_owners_is_no_rwlock),
	  cmocka_unit_test(a_poll_of_nothing_is_still_a_sleep_when_it_is_restarted))
