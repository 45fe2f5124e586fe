/*
 * Who holds a futex lock while threads sleep on it.
 *
 * A thread that goes to sleep on a lock has marked it as contended, and so has one that takes it
 * after a wake-up. From either moment the lock cannot change hands until its holder calls
 * FUTEX_WAKE, which shows who that was. Each such stretch is a hold. Between a wake-up and the
 * woken thread's next turn on a CPU, anyone may take the lock unseen: that time has no hold.
 *
 * Readers come and go without a system call. While they keep a writer waiting, their count is read
 * at each switch and sample, and a change is put down to a thread only if no other could have run.
 */
#ifndef CAPTURE_BPF_KERNEL_LOCKS_H
#define CAPTURE_BPF_KERNEL_LOCKS_H

#include "capture/bpf/kernel/stack.h"

#define LOCK_SLOTS 1024
/* Sleepers are woken in turn, so a wait spans about one hold for each thread ahead of it. */
#define LOCK_HOLDS 64
#define READER_WATCHES 4
#define CPUS_MAX 8192

struct lock_history {
	struct lock_key key;
	uint64_t used_ns;
	/* Of the hold that is going on. Each is 0 if there was none. */
	uint64_t since_ns, slept_ns; /* when the first and the last thread went to sleep in it */
	uint64_t resumed_ns; /* when a woken thread got a CPU, and may have begun it */
	uint64_t unsure_ns; /* when a change of its readers could last have been another's */
	uint32_t resumed_tid;
	uint32_t owner_tid; /* as the lock itself gave it at `slept_ns` */
	uint32_t readers_mask, readers; /* while they are watched */
	bool readers_are_stale; /* a thread that is gone may have changed them */
	uint32_t hold_count;
	struct hold holds[LOCK_HOLDS]; /* a ring */
};

/* A lock has two slots to choose from. One that loses its slot has no holds: nothing is wrong. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, LOCK_SLOTS);
	__type(key, uint32_t);
	__type(value, struct lock_history);
} lock_histories SEC(".maps");

/* The process of the watched thread that each CPU runs, or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} running_pids SEC(".maps");

/* The locks whose readers are watched, by address or 0. */
struct lock_key reader_watches[READER_WATCHES];
uint32_t next_reader_watch;

static __always_inline bool lock_keys_equal(struct lock_key a, struct lock_key b)
{
	return a.address == b.address && a.pid == b.pid;
}

static __always_inline struct lock_history *lock_slot(struct lock_key key, uint32_t choice)
{
	uint32_t slot =
		((key.address + key.pid) * 0x9e3779b97f4a7c15ULL >> 40) % LOCK_SLOTS ^ choice;
	return bpf_map_lookup_elem(&lock_histories, &slot);
}

static __always_inline struct lock_history *lock_find(struct lock_key key)
{
	if (!key.address)
		return NULL;
	struct lock_history *lock = lock_slot(key, 0);
	if (lock && !lock_keys_equal(lock->key, key))
		lock = lock_slot(key, 1);
	return lock && lock_keys_equal(lock->key, key) ? lock : NULL;
}

static __always_inline struct lock_history *lock_add(struct lock_key key)
{
	struct lock_history *lock = lock_slot(key, 0), *other = lock_slot(key, 1);
	if (!lock || !other)
		return NULL;
	if (other->used_ns < lock->used_ns)
		lock = other;
	__builtin_memset(lock, 0, offsetof(struct lock_history, holds));
	lock->key = key;
	return lock;
}

static __always_inline void lock_add_hold(struct lock_history *lock,
					  const struct thread_account *holder, bool is_reader,
					  uint64_t now_ns)
{
	uint64_t from_ns =
		!is_reader && holder->tid == lock->resumed_tid ? lock->resumed_ns : lock->since_ns;
	if (!from_ns)
		return;
	if (is_reader && holder->read_locked_ns > from_ns)
		from_ns = holder->read_locked_ns;
	lock->holds[lock->hold_count++ % LOCK_HOLDS] =
		(struct hold){ from_ns, now_ns, is_reader ? 0 : lock->owner_tid, holder->tid };
}

static __always_inline void lock_watch_readers(struct lock_history *lock, uint32_t mask,
					       uint32_t first_word, uint64_t now_ns)
{
	struct lock_key *watch = NULL;
	for (int i = 0; i < READER_WATCHES; i++)
		if (!reader_watches[i].address || lock_keys_equal(reader_watches[i], lock->key))
			watch = &reader_watches[i];
	if (!watch) {
		watch = &reader_watches[next_reader_watch++ % READER_WATCHES];
		struct lock_history *former = lock_find(*watch);
		if (former && former->readers_mask)
			former->since_ns = former->readers_mask = 0;
	}
	*watch = lock->key;
	lock->since_ns = now_ns;
	lock->readers_mask = mask;
	lock->readers_are_stale = false;
	lock->readers = first_word & mask;
}

/* The thread has gone to sleep in the futex call of its notes. */
__noinline int lock_note_sleep(struct thread_account *account, uint64_t now_ns)
{
	if (!account)
		return 0;
	const struct futex_wait *wait = &account->notes.futex;
	struct futex_object object = futex_find_lock(wait);
	if (!futex_may_be_lock(wait, object))
		return 0;
	account->lock = (struct lock_key){ futex_object_address(wait, object),
					   futex_is_shared(wait) ? 0 : account->pid };
	account->owner_address = futex_owner_address(wait, object);
	struct lock_history *lock = lock_find(account->lock) ?: lock_add(account->lock);
	if (!lock)
		return 0;
	lock->used_ns = now_ns;
	if (lock->resumed_tid == account->tid)
		lock->resumed_tid = 0;
	/* The holder may have let go since the kernel compared the word, and woken another. */
	if (futex_word(wait, 0) != wait->expected && !futex_inherits_priority(wait))
		return 0;
	lock->slept_ns = now_ns;
	lock->owner_tid = futex_owner(wait, object);
	if (!lock->since_ns)
		lock->since_ns = now_ns;
	if (object.readers_mask && !lock->readers_mask)
		lock_watch_readers(lock, object.readers_mask,
				   object.futex_place ? futex_word(wait, -2) : futex_word(wait, 0),
				   now_ns);
	return 0;
}

struct rival_search {
	uint32_t pid; /* or 0, for any watched process */
	bool found;
};

static long find_rival_on(uint32_t cpu, struct rival_search *search)
{
	const uint32_t *pid = bpf_map_lookup_percpu_elem(&running_pids, &(uint32_t){ 0 }, cpu);
	search->found = pid && *pid && cpu != bpf_get_smp_processor_id() &&
			(!search->pid || *pid == search->pid);
	return !pid || search->found;
}

/* Whether another thread that could take the lock is on a CPU. */
__noinline int has_rival(uint32_t pid)
{
	struct rival_search search = { pid };
	bpf_loop(CPUS_MAX, find_rival_on, &search, 0);
	return search.found;
}

/*
 * A thread may have joined the readers as another left them, though not before its last wait ended.
 * It may be only the other that finds them both on a CPU.
 */
static __always_inline void reader_doubt(struct lock_history *lock, struct thread_account *account,
					 bool is_unsure, uint64_t now_ns)
{
	if (is_unsure)
		lock->unsure_ns = now_ns;
	if (lock->unsure_ns > account->resumed_ns && account->read_locked_ns < account->resumed_ns)
		account->read_locked_ns = account->resumed_ns;
}

static __always_inline void lock_end_hold(struct lock_history *lock)
{
	lock->since_ns = lock->slept_ns = 0;
	lock->resumed_tid = lock->owner_tid = lock->readers_mask = 0;
}

/* `waker` is the current thread, which is watched, and no interrupt is at work. */
static __always_inline void lock_note_wake(struct thread_account *woken,
					   struct thread_account *waker, uint64_t now_ns)
{
	const uint64_t *saved = task_saved_registers(bpf_get_current_task_btf());
	uint64_t address = saved_futex_address(saved);
	/* A waiter that takes a stop signal wakes the others too, and has released nothing. */
	if (!address || futex_operation_sleeps(saved_argument(saved, 1)))
		return;
	woken->lock_was_released = true;
	struct lock_history *lock = lock_find(woken->lock);
	bool is_same_word = address == woken->notes.futex.address;
	if (lock && lock->readers_mask)
		reader_doubt(lock, waker, has_rival(lock->key.pid), now_ns);
	/* Another process may map the lock elsewhere: then the owner's tid must bear it out. */
	if (lock && (is_same_word || (lock->owner_tid && !lock->key.pid)))
		lock_add_hold(lock, waker, lock->readers_mask, now_ns);
	if (lock)
		lock_end_hold(lock);
	if (is_same_word)
		return;
	/* musl moves the waiters of a condition variable to the second word of its mutex. */
	lock = lock_find((struct lock_key){ address - sizeof(uint32_t), waker->pid });
	if (lock) {
		lock_add_hold(lock, waker, false, now_ns);
		lock_end_hold(lock);
	}
}

/* The thread is back on a CPU, where it takes the lock or marks it and sleeps again. */
static __always_inline void lock_note_resume(const struct thread_account *account,
					     uint64_t woken_ns, uint64_t now_ns)
{
	struct lock_history *lock = account->lock_was_released ? lock_find(account->lock) : NULL;
	if (!lock || lock->slept_ns > woken_ns)
		return;
	lock_end_hold(lock);
	lock->resumed_ns = now_ns;
	lock->resumed_tid = account->tid;
}

static __always_inline void cpu_note_running(const struct thread_account *account)
{
	uint32_t *pid = bpf_map_lookup_elem(&running_pids, &(uint32_t){ 0 });
	if (pid)
		*pid = account ? account->pid : 0;
}

__noinline int readers_check_one(struct thread_account *account, uint32_t index, uint64_t now_ns,
				 int is_exiting)
{
	struct lock_key *watch = &reader_watches[index % READER_WATCHES];
	struct lock_history *lock = lock_find(*watch);
	if (!account || !lock || !lock->readers_mask) {
		watch->address = 0;
		return 0;
	}
	uint32_t readers, before = lock->readers;
	if (lock->key.pid && lock->key.pid != account->pid)
		return 0;
	if (bpf_probe_read_user(&readers, sizeof(readers), (void *)lock->key.address)) {
		/* Older kernels show an exit only once the thread's memory is gone. */
		lock->readers_are_stale |= is_exiting;
		return 0;
	}
	bool is_stale = lock->readers_are_stale;
	lock->readers_are_stale = false;
	lock->readers = readers &= lock->readers_mask;
	bool is_unsure = is_stale || has_rival(lock->key.pid);
	reader_doubt(lock, account, is_unsure, now_ns);
	/* The last to leave is about to wake the writer. */
	if (readers == before || !readers)
		return 0;

	if (readers > before && is_unsure)
		lock->since_ns = now_ns;
	else if (readers > before)
		account->read_locked_ns = now_ns;
	else if (!is_unsure)
		lock_add_hold(lock, account, true, now_ns);
	return 0;
}

/* For the current thread, as it is sampled, leaves its CPU or exits. */
static __always_inline void readers_check(struct thread_account *account, uint64_t now_ns,
					  bool is_exiting)
{
	for (uint32_t i = 0; i < READER_WATCHES; i++)
		if (READ_ONCE(reader_watches[i].address))
			readers_check_one(account, i, now_ns, is_exiting);
}

/* Before its holder is known. */
static __always_inline uint64_t lock_hold_start(const struct lock_history *lock)
{
	return lock->resumed_tid ? lock->resumed_ns : lock->since_ns;
}

struct hold_teller {
	struct hold_record record;
	const struct lock_history *lock;
	uint64_t from_ns, to_ns;
	uint32_t end, told;
};

static long tell_hold(uint32_t age, struct hold_teller *teller)
{
	teller->record.hold = teller->lock->holds[(teller->end - 1 - age) % LOCK_HOLDS];
	if (age >= teller->end || teller->record.hold.to_ns <= teller->from_ns)
		return 1;
	if (teller->record.hold.from_ns < teller->to_ns) {
		ring_write(&teller->record.head, sizeof(teller->record));
		teller->told++;
	}
	return 0;
}

/*
 * Tells of the holds that a wait of the thread overlaps, ahead of the wait's own record, whose
 * `head` they share. Returns how many there were.
 */
static __always_inline uint32_t lock_tell_holds(struct task_struct *task,
						const struct thread_account *account,
						const struct record_head *head,
						const struct wait_times *times, enum hook_kind hook)
{
	struct lock_history *lock = lock_find(account->lock);
	struct hold_teller teller = { { *head }, lock, times->began_ns, times->woken_ns };
	teller.record.head.kind = RECORD_HOLD;
	if (account->kernel_lock && account->lock_was_released) {
		teller.record.hold =
			(struct hold){ teller.from_ns, teller.to_ns, 0, account->notes.waker_tid };
		ring_write(&teller.record.head, sizeof(teller.record));
	}
	if (!lock)
		return 0;
	teller.end = lock->hold_count;
	/* Better that former holders be unknown than that the waits themselves find no room. */
	if (!ring_is_fuller_than(4))
		bpf_loop(LOCK_HOLDS, tell_hold, &teller, 0);

	/* The wait goes on, or a timeout or a signal has ended it. */
	uint64_t since_ns = lock_hold_start(lock);
	if (!since_ns || since_ns >= teller.to_ns || account->lock_was_released ||
	    lock->readers_mask)
		return teller.told;
	uint32_t owner = lock->owner_tid;
	/* Once the wait is over, the lock can bear out an owner, but no longer name one. */
	if (account->owner_address && (owner || teller.to_ns == head->time_ns))
		user_memory_read(&owner, sizeof(owner), (void *)account->owner_address, task, hook);
	/*
	 * It has changed hands at a time that is not known: through another process's mapping, or
	 * with a wake-up for a waiter that a signal had woken already.
	 */
	if (lock->owner_tid && lock->owner_tid != futex_owner_in(owner)) {
		lock_end_hold(lock);
		lock->owner_tid = futex_owner_in(owner);
		lock->since_ns = lock->owner_tid ? head->time_ns : 0;
		return teller.told;
	}
	teller.record.hold = (struct hold){ since_ns, teller.to_ns, futex_owner_in(owner) };
	if (lock_hold_start(lock) == since_ns)
		ring_write(&teller.record.head, sizeof(teller.record));
	return teller.told + 1;
}

/* A struct mutex begins with its owner, and a struct rw_semaphore has its owner second. */
static __always_inline void kernel_lock_note_sleep(struct thread_account *account)
{
	bpf_probe_read_kernel(account->kernel_lock_words, sizeof(account->kernel_lock_words),
			      (void *)account->kernel_lock);
}

/* The waker counts as the holder only if the lock named it when the wait began. */
static __always_inline void kernel_lock_note_wake(struct thread_account *woken)
{
	const uint64_t flags = 7, current = bpf_get_current_task();
	woken->lock_was_released = (woken->kernel_lock_words[0] & ~flags) == current ||
				   (woken->kernel_lock_words[1] & ~flags) == current;
}

#endif
