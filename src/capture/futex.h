/*
 * Finds the lock around a futex word, from the arguments of futex(2) and the memory near the word.
 * The BPF programs use it too, so it is inline and needs no C library.
 *
 * The layouts are those of glibc's struct_mutex.h and struct_rwlock.h, musl's pthread_impl.h and
 * the futex locks of Rust's standard library. A kind is given only where every field agrees. The
 * value that is waited for proves nothing: a latch, a barrier and a counter can all be 2.
 */
#ifndef CAPTURE_FUTEX_H
#define CAPTURE_FUTEX_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vocabulary.h"

#define FUTEX_INLINE static inline __attribute__((always_inline, unused))

/* From <linux/futex.h> and <linux/threads.h>. */
enum {
	FUTEX_OP_WAIT = 0,
	FUTEX_OP_LOCK_PI = 6,
	FUTEX_OP_WAIT_BITSET = 9,
	FUTEX_OP_WAIT_REQUEUE_PI = 11,
	FUTEX_OP_LOCK_PI2 = 13,
	FUTEX_OP_COMMAND = 127,
	FUTEX_OP_PRIVATE = 128,
	FUTEX_OP_REALTIME = 256,
	FUTEX_WORD_TID = 0x3fffffff,
	TID_LIMIT = 1 << 22,
};
#define FUTEX_WORD_WAITERS 0x80000000U

#define FUTEX_WORDS_BEFORE 12
#define FUTEX_WORDS_AFTER 8 /* with the futex word itself */

/* A thread's call of futex(2), and the 32-bit words around the one that it waits on. */
struct futex_wait {
	uint64_t address;
	uint32_t operation, expected;
	bool timed, is_64_bit;
	bool has_memory; /* else the words are 0 */
	uint32_t memory[FUTEX_WORDS_BEFORE + FUTEX_WORDS_AFTER];
};

/* The bytes of `memory` that lie on the futex word's own page. Its neighbours may not be there. */
struct futex_window {
	uint32_t start, size;
};

FUTEX_INLINE struct futex_window futex_own_page(uint64_t address)
{
	enum { PAGE = 4096, BEFORE = 4 * FUTEX_WORDS_BEFORE, AFTER = 4 * FUTEX_WORDS_AFTER };
	uint32_t before = address % PAGE, after = PAGE - before;
	before = before < BEFORE ? before : BEFORE;
	return (struct futex_window){ BEFORE - before, before + (after < AFTER ? after : AFTER) };
}

/* What the futex word is a part of. Places are counted in words from its start. */
struct futex_object {
	uint8_t kind; /* enum wait_reason: REASON_FUTEX where the layout proves nothing */
	uint8_t futex_place;
	bool names_owner;
	uint8_t owner_place;
	/* Readers hold it, and more may join them. The bits of its first word that count them. */
	uint32_t readers_mask;
};

FUTEX_INLINE uint32_t futex_word(const struct futex_wait *wait, int index)
{
	return wait->memory[FUTEX_WORDS_BEFORE + index];
}

FUTEX_INLINE uint32_t futex_command(const struct futex_wait *wait)
{
	return wait->operation & FUTEX_OP_COMMAND;
}

FUTEX_INLINE bool futex_operation_sleeps(uint32_t operation)
{
	const uint32_t sleeping = 1 << FUTEX_OP_WAIT | 1 << FUTEX_OP_LOCK_PI |
				  1 << FUTEX_OP_WAIT_BITSET | 1 << FUTEX_OP_WAIT_REQUEUE_PI |
				  1 << FUTEX_OP_LOCK_PI2;
	return sleeping >> operation % 32 & 1;
}

FUTEX_INLINE bool futex_inherits_priority(const struct futex_wait *wait)
{
	return futex_command(wait) == FUTEX_OP_LOCK_PI || futex_command(wait) == FUTEX_OP_LOCK_PI2;
}

FUTEX_INLINE bool futex_is_shared(const struct futex_wait *wait)
{
	return !(wait->operation & FUTEX_OP_PRIVATE);
}

/* The flag by which C libraries mark what processes share. */
FUTEX_INLINE uint32_t futex_shared_flag(const struct futex_wait *wait)
{
	return futex_is_shared(wait) ? 128 : 0;
}

/* glibc names the real-time clock even where there is no timeout. Rust never does. */
FUTEX_INLINE bool futex_may_be_glibc_bitset(const struct futex_wait *wait)
{
	return futex_command(wait) == FUTEX_OP_WAIT_BITSET &&
	       (wait->timed || wait->operation & FUTEX_OP_REALTIME);
}

/* Whether it can be a thread's id, or a number of threads that is not 0. */
FUTEX_INLINE bool is_tid_sized(uint32_t value)
{
	return value - 1 < TID_LIMIT;
}

/* { lock, count, owner, users, kind, spins, list }, with users and kind swapped on 32 bits. */
FUTEX_INLINE bool is_glibc_mutex(const struct futex_wait *wait)
{
	enum { RECURSIVE = 1, TYPE = 3, ROBUST = 16, SHARED = 128, ELISION = 768 };
	uint32_t users = wait->is_64_bit ? futex_word(wait, 3) : futex_word(wait, 4);
	uint32_t kind = wait->is_64_bit ? futex_word(wait, 4) : futex_word(wait, 3);
	if (!is_tid_sized(users) || !is_tid_sized(futex_word(wait, 2)) ||
	    (kind & ~(TYPE | ROBUST | ELISION)) != futex_shared_flag(wait))
		return false;
	if (kind & ROBUST)
		return wait->expected & FUTEX_WORD_WAITERS;
	return wait->expected == 2 && ((kind & TYPE) == RECURSIVE || !futex_word(wait, 1)) &&
	       !(wait->is_64_bit && futex_word(wait, 6) | futex_word(wait, 7));
}

/*
 * { readers, writers, phase futex, writers' futex, 0, 0, writer, shared }. On 32 bits the writer
 * comes last, after a word whose second byte is `shared`. Only fields that outlast an unlock are
 * tested, so that a late look finds the same lock.
 */
FUTEX_INLINE bool is_glibc_rwlock(const struct futex_wait *wait, int place)
{
	uint32_t shared =
		wait->is_64_bit ? futex_word(wait, 7 - place) : futex_word(wait, 6 - place) >> 8;
	return wait->has_memory && (wait->expected == 3 || (wait->expected == 2 && place == 2)) &&
	       futex_word(wait, -place) && futex_word(wait, 2 - place) <= 3 &&
	       futex_word(wait, 3 - place) <= 3 && !futex_word(wait, 4 - place) &&
	       !futex_word(wait, 5 - place) && shared == futex_is_shared(wait);
}

/*
 * The end of a young condition variable looks the same: { 4 * size of a group, 8 * waiters, two
 * futex words, 0, 0 }. Its 64-bit counts come before: twice the waits so far, and the group's
 * start. While a rwlock is waited for, one of the two low bits of its first word is set.
 */
FUTEX_INLINE bool may_be_glibc_condvar(const struct futex_wait *wait, int place)
{
	uint32_t group_end = futex_word(wait, -4 - place) + futex_word(wait, -place) / 4;
	return futex_word(wait, -place) % 4 == 0 &&
	       !(futex_word(wait, -5 - place) | futex_word(wait, -3 - place)) &&
	       group_end >= wait->expected && futex_word(wait, -6 - place) / 2 >= group_end;
}

FUTEX_INLINE struct futex_object glibc_lock(const struct futex_wait *wait)
{
	if (is_glibc_mutex(wait))
		return (struct futex_object){ REASON_MUTEX, 0, true, 2 };
	if (!futex_may_be_glibc_bitset(wait))
		return (struct futex_object){ REASON_FUTEX };
	/* The phase futex is 2 or 3 while writers wait for each other, and never 0. */
	bool second = wait->is_64_bit ? wait->address % 8 :
					futex_word(wait, -1) - 1 < 3 && futex_word(wait, -3);
	/* A mutex with a timeout waits for 2 as well. A writer has set this bit before it does. */
	if (wait->timed && wait->expected == 2 && !(futex_word(wait, -2) & 2))
		return (struct futex_object){ REASON_FUTEX };
	if (second ? !is_glibc_rwlock(wait, 3) || may_be_glibc_condvar(wait, 3) :
		     !is_glibc_rwlock(wait, 2) || may_be_glibc_condvar(wait, 2))
		return (struct futex_object){ REASON_FUTEX };
	return (struct futex_object){ REASON_RWLOCK, second ? 3 : 2, true, wait->is_64_bit ? 6 : 7,
				      wait->expected == 2 ? ~7U : 0 };
}

/*
 * A mutex is { type, lock, waiters }, and its lock holds EBUSY or, for the other types, the owner.
 * A rwlock is { lock, waiters, shared } and zeros. Only alignment tells the two apart.
 */
FUTEX_INLINE struct futex_object musl_lock(const struct futex_wait *wait)
{
	enum { TYPE = 15, BUSY = 16, WRITER = 0x7fffffff, READERS_MAX = 4096 };
	uint32_t value = wait->expected & ~FUTEX_WORD_WAITERS, type = futex_word(wait, -1);
	bool may_be_read = value - 1 < READERS_MAX;
	if (wait->is_64_bit && wait->address % 8) {
		bool has_owner = type & TYPE;
		if ((type & ~TYPE) == futex_shared_flag(wait) &&
		    (has_owner ? is_tid_sized(value) : value == BUSY))
			return (struct futex_object){ REASON_MUTEX, 1, has_owner, 1 };
		return (struct futex_object){ REASON_FUTEX };
	}
	bool is_rwlock = wait->is_64_bit && (may_be_read || value == WRITER) &&
			 futex_word(wait, 2) == futex_shared_flag(wait) &&
			 !(futex_word(wait, 3) | futex_word(wait, 4) | futex_word(wait, 5) |
			   futex_word(wait, 6) | futex_word(wait, 7));
	return (struct futex_object){ is_rwlock ? REASON_RWLOCK : REASON_FUTEX,
				      .readers_mask = may_be_read ? WRITER : 0 };
}

/*
 * Rust's locks are bare words, whose kind only names can tell. But a RwLock's writers wait on the
 * word after its state, which then has its top bit set above a count of readers or a writer.
 */
FUTEX_INLINE struct futex_object rust_lock(const struct futex_wait *wait)
{
	uint32_t state = futex_word(wait, -1), holders = state & FUTEX_WORD_TID;
	bool follows_state = (state & FUTEX_WORD_WAITERS) && state != UINT32_MAX &&
			     (holders == FUTEX_WORD_TID || holders - 1 < 4096);
	return (struct futex_object){ REASON_FUTEX, follows_state && wait->expected < 1U << 30 };
}

FUTEX_INLINE struct futex_object futex_find_lock(const struct futex_wait *wait)
{
	uint32_t command = futex_command(wait);
	if (futex_inherits_priority(wait))
		return (struct futex_object){ REASON_MUTEX, 0, true, 0 };
	if (command == FUTEX_OP_WAIT_BITSET && !futex_may_be_glibc_bitset(wait))
		return rust_lock(wait);
	struct futex_object lock = glibc_lock(wait);
	if (lock.kind == REASON_FUTEX && command == FUTEX_OP_WAIT &&
	    (wait->expected & FUTEX_WORD_WAITERS) && is_tid_sized(futex_word(wait, 1)))
		return musl_lock(wait);
	return lock;
}

/* Whether a lock of any known library waits like this. Most that wait for 0 wait for work. */
FUTEX_INLINE bool futex_may_be_lock(const struct futex_wait *wait, struct futex_object object)
{
	return object.kind != REASON_FUTEX || object.futex_place ||
	       (wait->expected && !(wait->operation & FUTEX_OP_REALTIME));
}

FUTEX_INLINE uint64_t futex_object_address(const struct futex_wait *wait,
					   struct futex_object object)
{
	return wait->address - sizeof(uint32_t) * object.futex_place;
}

/* Where the lock keeps its owner's tid, or 0. */
FUTEX_INLINE uint64_t futex_owner_address(const struct futex_wait *wait, struct futex_object lock)
{
	return lock.names_owner ?
		       futex_object_address(wait, lock) + sizeof(uint32_t) * lock.owner_place :
		       0;
}

/* The tid in the word at futex_owner_address(), or 0. */
FUTEX_INLINE uint32_t futex_owner_in(uint32_t word)
{
	return is_tid_sized(word & FUTEX_WORD_TID) ? word & FUTEX_WORD_TID : 0;
}

FUTEX_INLINE uint32_t futex_owner(const struct futex_wait *wait, struct futex_object lock)
{
	unsigned int index =
		(unsigned int)(lock.owner_place - lock.futex_place) % FUTEX_WORDS_AFTER;
	return lock.names_owner ? futex_owner_in(wait->memory[FUTEX_WORDS_BEFORE + index]) : 0;
}

#endif
