/* The settings, and the ring that carries records to user space. */
#ifndef CAPTURE_BPF_KERNEL_RING_H
#define CAPTURE_BPF_KERNEL_RING_H

#include "capture/bpf/kernel/types.h"

const volatile struct watch_settings settings;

uint64_t lost_samples, lost_records;
/* Of the samples, those that found room. An NMI only tries the lock that all CPUs share. */
uint64_t lost_to_lock;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline bool ring_is_fuller_than(uint64_t eighths)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 8 * eighths;
}

/* The reader comes by on a timer. Waking it costs the target an interrupt, and often its CPU. */
static __always_inline uint64_t ring_wakeup_flag(void)
{
	return ring_is_fuller_than(1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline void ring_count_loss(enum record_kind kind)
{
	__sync_fetch_and_add(kind == RECORD_SAMPLE ? &lost_samples : &lost_records, 1);
	if (kind == RECORD_SAMPLE && !ring_is_fuller_than(7))
		__sync_fetch_and_add(&lost_to_lock, 1);
}

static __always_inline void ring_write(struct record_head *record, uint64_t size)
{
	if (bpf_ringbuf_output(&ring, record, size, ring_wakeup_flag()))
		ring_count_loss(record->kind);
}

static __always_inline struct record_head record_head_for(enum record_kind kind,
							  const struct thread_account *account,
							  uint64_t time_ns)
{
	return (struct record_head){ kind, account->pid, account->tid, bpf_get_smp_processor_id(),
				     time_ns };
}

#endif
