/* The program that a uprobe runs. */
#include "capture/bpf/kernel/types.h"
#include "capture/probe/hit.h"

#define RING_BYTES (4 << 20)
#define ARM64_LINK_REGISTER 30

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} hits SEC(".maps");

/* Of our pid namespace; 0 in the machine's first, which sees every task. */
const volatile uint64_t namespace_device, namespace_inode;

/* When a hit was first lost. Later ones are dropped, since they could pair up wrongly. */
uint64_t lost_ns;

struct bpf_pidns_info {
	uint32_t pid, tgid;
};

SEC("uprobe")
int on_hit(uint64_t *saved)
{
	uint64_t now_ns = bpf_ktime_get_ns(), ids = bpf_get_current_pid_tgid();
	struct bpf_pidns_info own = { (uint32_t)ids, ids >> 32 };
	if (namespace_inode)
		bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &own, sizeof(own));
	struct probe_hit *hit = lost_ns ? NULL : bpf_ringbuf_reserve(&hits, sizeof(*hit), 0);
	if (!hit) {
		lost_ns = lost_ns ?: now_ns;
		return 0;
	}
	hit->time_ns = now_ns;
	hit->pc = saved[SAVED_PC];
	hit->stack_pointer = saved[SAVED_SP];
	hit->goroutine = saved[SAVED_GOROUTINE];
	hit->pid = own.tgid;
	hit->tid = own.pid;
	hit->cookie = bpf_get_attach_cookie(saved);
#if SAVED_REGS_X86
	bpf_probe_read_user(&hit->return_address, sizeof(uint64_t), (void *)saved[SAVED_SP]);
#else
	hit->return_address = saved[ARM64_LINK_REGISTER];
#endif
	bpf_ringbuf_submit(hit, BPF_RB_NO_WAKEUP);
	return 0;
}
