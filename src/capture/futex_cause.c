/* What a futex wait is for: one of futex.h's locks, or one of the things that nobody holds. */
#include <string.h>

#include "capture/cause.h"

static uint64_t futex_double_word(const struct futex_wait *wait, int index)
{
	uint64_t value;
	memcpy(&value, &wait->memory[FUTEX_WORDS_BEFORE + index], sizeof(value));
	return value;
}

/*
 * glibc's pthread_cond_t starts with two 64-bit positions in its sequence of waiters, and ends with
 * the size of a group, a count of waiters and a pair of futex words. Up to glibc 2.40 the pair is
 * words 10 and 11, waits expect 0, and words 4 and 5 count twice the sleepers on each. Since then,
 * and where distributions have taken that change back to older versions, it is words 8 and 9.
 */
static bool find_glibc_condvar(const struct futex_wait *wait, struct futex_object *out)
{
	int pair = wait->address % 8 ? -1 : 0;
	uint32_t waiters = futex_word(wait, pair - 1) >> 3;
	if (!is_tid_sized(waiters) || (futex_word(wait, pair - 1) & 1) != futex_is_shared(wait))
		return false;
	uint32_t sleepers = futex_word(wait, -6) >> 1;
	bool may_be_old = !wait->expected && sleepers && sleepers <= waiters;
	for (int words = may_be_old ? 10 : 8; words >= 8; words -= 2) {
		uint64_t next = futex_double_word(wait, pair - words) >> 1;
		uint64_t first = futex_double_word(wait, pair - words + 2) >> 1;
		uint32_t group_size = futex_word(wait, pair - 2) >> 2;
		if (next >= waiters && next >> 40 == 0 && first + group_size <= next &&
		    next - first < TID_LIMIT) {
			*out = (struct futex_object){ REASON_CONDVAR, (uint8_t)(words - pair) };
			return true;
		}
	}
	return false;
}

/* { value, waiters, shared }; on 32 bits { 2 * value + whether any wait, shared, 0, waiters }. */
static bool is_glibc_semaphore(const struct futex_wait *wait)
{
	if (wait->is_64_bit)
		return !wait->expected && is_tid_sized(futex_word(wait, 1)) &&
		       futex_word(wait, 2) == futex_shared_flag(wait) && wait->address % 8 == 0;
	return wait->expected == 1 && futex_word(wait, 1) == futex_shared_flag(wait) &&
	       is_tid_sized(futex_word(wait, 3));
}

/* { value, waiters, private }, where the value is -1 or, since musl 1.2.4, the top bit. */
static bool is_musl_semaphore(const struct futex_wait *wait)
{
	return (wait->expected == UINT32_MAX || wait->expected == FUTEX_WORD_WAITERS) &&
	       is_tid_sized(futex_word(wait, 1)) &&
	       futex_word(wait, 2) == (futex_shared_flag(wait) ^ 128);
}

/* { threads that came, threads let through, threads in a round, shared, threads that left }. */
static bool is_glibc_barrier(const struct futex_wait *wait)
{
	uint32_t came = futex_word(wait, -1), round = futex_word(wait, 1);
	return round > 1 && is_tid_sized(round) && wait->expected % round == 0 &&
	       came > wait->expected && came - wait->expected < round &&
	       futex_word(wait, 2) == futex_shared_flag(wait) &&
	       futex_word(wait, 3) <= wait->expected &&
	       wait->expected - futex_word(wait, 3) <= round;
}

/* The recorder believes it only if there is a thread with the id that it waits for. */
static bool is_glibc_join(const struct futex_wait *wait)
{
	return wait->has_memory && futex_is_shared(wait) && wait->expected > 1 &&
	       is_tid_sized(wait->expected) && (wait->expected > 3 || !wait->timed);
}

static struct futex_object find_object(const struct futex_wait *wait)
{
	struct futex_object object = futex_find_lock(wait);
	if (object.kind != REASON_FUTEX)
		return object;
	if (futex_command(wait) == FUTEX_OP_WAIT_REQUEUE_PI)
		object.kind = REASON_CONDVAR;
	else if (futex_command(wait) == FUTEX_OP_WAIT && is_musl_semaphore(wait))
		object.kind = REASON_SEMAPHORE;
	else if (futex_command(wait) == FUTEX_OP_WAIT && is_glibc_barrier(wait))
		object = (struct futex_object){ REASON_BARRIER, 1 };
	if (!futex_may_be_glibc_bitset(wait) || find_glibc_condvar(wait, &object))
		return object;
	if (is_glibc_semaphore(wait))
		object.kind = REASON_SEMAPHORE;
	else if (is_glibc_join(wait))
		object.kind = REASON_JOIN;
	return object;
}

struct raw_cause cause_of_futex(const struct futex_wait *wait)
{
	struct futex_object object = find_object(wait);
	/* From glibc 2.43 a join waits on a state, which is 2 or 3, and no longer on the tid. */
	if (object.kind == REASON_JOIN)
		return (struct raw_cause){ REASON_JOIN,
					   .owner_tid = wait->expected > 3 ? wait->expected : 0 };
	return (struct raw_cause){
		.reason = object.kind,
		.lock_address = futex_object_address(wait, object),
		.owner_tid = futex_owner(wait, object),
		.owner_address = futex_owner_address(wait, object),
		.futex_offset = (uint8_t)(sizeof(uint32_t) * object.futex_place),
		.shared = futex_is_shared(wait),
	};
}
