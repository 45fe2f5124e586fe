/*
 * Wakes the reader when a watched thread has mapped code or forked, so that a short process is
 * looked at while it lives. perf's side band has the record. It could wake the reader too, but only
 * for every record alike, at the price of an interrupt for each thread that begins or ends.
 */
#ifndef CAPTURE_BPF_KERNEL_MAPPINGS_H
#define CAPTURE_BPF_KERNEL_MAPPINGS_H

#include "capture/bpf/kernel/threads.h"

enum { PROT_EXEC = 4 };

bool wakes_at_mappings; /* set by user space */

static __always_inline void mappings_wake_reader(const struct thread_account *account)
{
	if (!READ_ONCE(wakes_at_mappings))
		return;
	struct record_head record = record_head_for(RECORD_MAPPED, account, bpf_ktime_get_ns());
	/* If there is no room, the reader has been woken already. */
	bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* Whether the thread is in mmap(2) or mprotect(2), and asks for code. */
static __always_inline bool saved_maps_code(const uint64_t *saved)
{
	enum { MMAP = SAVED_REGS_X86 ? 9 : 222, MPROTECT = SAVED_REGS_X86 ? 10 : 226 };
	enum { COMPAT_MMAP2 = 192, COMPAT_MPROTECT = 125 };
	int32_t number = saved_syscall(saved);
	bool maps = saved_is_compat(saved) ? number == COMPAT_MMAP2 || number == COMPAT_MPROTECT :
					     number == MMAP || number == MPROTECT;
	return maps && saved_argument(saved, 2) & PROT_EXEC;
}

SEC("tp_btf/mmap_lock_released")
int on_mappings_unlocked(uint64_t *arguments)
{
	bool was_writing = (uint8_t)arguments[1];
	struct task_struct *task = bpf_get_current_task_btf();
	if (!was_writing || !saved_maps_code(task_saved_registers(task)))
		return 0;
	struct thread_account *account = account_find(task);
	if (account)
		mappings_wake_reader(account);
	return 0;
}

#endif
