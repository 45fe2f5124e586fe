/*
 * Sampling waits in proportion to time. A wait of length d is kept with probability min(1, d / T)
 * and stands for max(d, T), so the expected weight is d, whatever T is at that moment.
 */
#ifndef CAPTURE_BPF_KERNEL_WAITS_H
#define CAPTURE_BPF_KERNEL_WAITS_H

#include "capture/bpf/kernel/files.h"
#include "capture/bpf/kernel/locks.h"

/*
 * T follows a leaky bucket. Each drawn wait pushes `wait_debt_until_ns` on by WAIT_COST_NS, and T
 * doubles for each WAIT_DOUBLING_NS by which that is ahead of the clock. So T settles where one
 * wait is drawn for each WAIT_COST_NS, and it needs no help from user space.
 */
#define WAIT_COST_NS 400000ULL
#define WAIT_BURST_NS (512 * WAIT_COST_NS)
#define WAIT_DOUBLING_SHIFT 25 /* WAIT_DOUBLING_NS is 34 ms, or 84 waits */
#define WAIT_MIN_THRESHOLD_NS 16384ULL
/* At 1.07 s a thread costs about a record a second, as it does in the sweeps anyway. */
#define WAIT_MAX_DOUBLINGS 16ULL
/* A large stack costs as much as several waits, and so do many holders. */
#define WAIT_BYTES_PER_COST 16384
#define WAIT_HOLDS_PER_COST 4

uint64_t wait_debt_until_ns;

static __always_inline uint64_t wait_threshold_ns(uint64_t now_ns)
{
	uint64_t until_ns = READ_ONCE(wait_debt_until_ns);
	uint64_t doublings = until_ns > now_ns ? (until_ns - now_ns) >> WAIT_DOUBLING_SHIFT : 0;
	if (doublings > WAIT_MAX_DOUBLINGS)
		doublings = WAIT_MAX_DOUBLINGS;
	return WAIT_MIN_THRESHOLD_NS << doublings;
}

/* What a wait stands for, or 0 if it is not to be kept. */
static __always_inline uint64_t wait_draw_weight_ns(uint64_t length_ns, uint64_t now_ns)
{
	uint64_t threshold_ns = wait_threshold_ns(now_ns);
	if (length_ns >= threshold_ns)
		return length_ns;
	uint64_t drawn_ns = bpf_get_prandom_u32() % WAIT_MIN_THRESHOLD_NS;
	if (threshold_ns > WAIT_MIN_THRESHOLD_NS)
		drawn_ns = (bpf_get_prandom_u32() * WAIT_MIN_THRESHOLD_NS + drawn_ns) &
			   (threshold_ns - 1);
	return drawn_ns < length_ns ? threshold_ns : 0;
}

/* A wait that follows this much work is always kept, as it may end a slow stretch. */
#define WAIT_KEPT_AFTER_NS 1000000ULL

static __always_inline uint64_t wait_busy_ns(const struct thread_account *account,
					     uint64_t began_ns)
{
	bool blocks = account->notes.task_state != TASK_RUNNING;
	uint64_t resumed_ns = account->resumed_ns;
	return blocks && resumed_ns && resumed_ns < began_ns ? began_ns - resumed_ns : 0;
}

/* These are not charged: a higher T would not make them fewer, and would starve the others. */
static __always_inline bool wait_is_certain(const struct thread_account *account, uint64_t began_ns,
					    uint64_t busy_ns)
{
	return account->swept_ns == began_ns || busy_ns >= WAIT_KEPT_AFTER_NS;
}

/* Even at the highest T too many are drawn. Then they go without their holders, and uncharged. */
static __always_inline bool wait_budget_is_spent(uint64_t now_ns)
{
	return READ_ONCE(wait_debt_until_ns) >
	       now_ns + ((WAIT_MAX_DOUBLINGS + 1) << WAIT_DOUBLING_SHIFT);
}

static __always_inline void wait_charge(uint32_t bytes, uint32_t holds, uint64_t now_ns)
{
	uint64_t cost_ns =
		WAIT_COST_NS * (1 + bytes / WAIT_BYTES_PER_COST + holds / WAIT_HOLDS_PER_COST);
	/* A reader that falls behind gets coarser samples before it loses any. */
	if (ring_is_fuller_than(4))
		cost_ns *= 16;
	if (READ_ONCE(wait_debt_until_ns) + WAIT_BURST_NS < now_ns)
		wait_debt_until_ns = now_ns - WAIT_BURST_NS;
	__sync_fetch_and_add(&wait_debt_until_ns, cost_ns);
}

/*
 * After a stop, a timed wait goes on as restart_syscall() with its arguments as they were. The
 * kernel keeps a poll's address and count where it keeps a futex's address and value.
 */
static __always_inline uint64_t restarted_futex_address(struct task_struct *task,
							const uint64_t *saved)
{
	uint64_t address = (uint64_t)BPF_CORE_READ(task, restart_block.futex.uaddr);
	uint32_t value = task->restart_block.futex.val;
	return address == saved_first_argument(saved) &&
			       value == (uint32_t)saved_argument(saved, 2) &&
			       value != (uint32_t)saved_argument(saved, 1) ?
		       address :
		       0;
}

/* Notes what may have changed by the time that the thread, which has left its CPU, is back. */
static __always_inline void wait_note_start(struct thread_account *account,
					    struct task_struct *task, uint64_t now_ns,
					    enum hook_kind hook)
{
	struct futex_wait *futex = &account->notes.futex;
	account->lock.address = futex->address = 0;
	account->lock_was_released = false;
	if (account->notes.task_state == TASK_RUNNING)
		return;
	if (account->kernel_lock) {
		kernel_lock_note_sleep(account);
		return;
	}
	const uint64_t *saved = task_saved_registers(task);
	futex->address = saved_is_restarted(saved) ? restarted_futex_address(task, saved) :
						     saved_futex_address(saved);
	if (!futex->address) {
		/* Another thread may give the number to another file before the wait is over. */
		account->file = (uint64_t)file_at(task, saved_first_argument(saved));
		return;
	}
	futex->operation = saved_argument(saved, 1);
	futex->expected = saved_argument(saved, 2);
	futex->timed = saved_argument(saved, 3);
	futex->is_64_bit = !saved_is_compat(saved);
	const char *from = (const char *)futex->address - sizeof(uint32_t) * FUTEX_WORDS_BEFORE;
	futex->has_memory =
		user_memory_read(futex->memory, sizeof(futex->memory), from, task, hook);
	struct futex_window own = futex_own_page(futex->address);
	/* The masks change nothing, but show the verifier that it stays within the account. */
	uint64_t start = own.start, size = own.size;
	barrier_var(start);
	barrier_var(size);
	if (!futex->has_memory)
		futex->has_memory = user_memory_read((char *)futex->memory + (start & 63),
						     size & 127, from + start, task, hook);
	if (!(account->notes.task_state & TASK_STOPPED_OR_TRACED))
		lock_note_sleep(account, now_ns);
}

/*
 * Completes and writes a record whose head and times are set. The thread has not yet returned from
 * schedule(), so its registers, its I/O flag and the lock are as they were during the wait.
 */
static __always_inline uint32_t wait_record_write(void *ctx, struct task_struct *task,
						  struct thread_account *account,
						  struct stack_record *record, enum hook_kind hook)
{
	struct wait_body *wait = &record->wait;
	wait->notes = account->notes;
	wait->kernel_lock = account->kernel_lock;
	wait->in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
	file_record_write(task, account, &record->head, hook);
	return stack_record_write(ctx, task, account, record, hook);
}

#endif
