/* Which threads are watched, and where their time has gone. */
#ifndef CAPTURE_BPF_KERNEL_THREADS_H
#define CAPTURE_BPF_KERNEL_THREADS_H

#include "capture/bpf/kernel/ring.h"

#define MAX_CGROUP_DEPTH 32

/* The filter: a task that has no account here, or one that is not `watched`, leaves no record. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_account);
} accounts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct wanted_id);
	__type(value, bool);
} wanted SEC(".maps");

static __always_inline struct thread_account *account_find(struct task_struct *task)
{
	struct thread_account *account = bpf_task_storage_get(&accounts, task, NULL, 0);
	return account && account->watched ? account : NULL;
}

/* It allocates, which is not safe under a run queue's lock. */
static __always_inline struct thread_account *account_create(struct task_struct *task)
{
	struct thread_account *account =
		bpf_task_storage_get(&accounts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!account)
		ring_count_loss(RECORD_FORK);
	return account;
}

/*
 * The number of a struct pid in our namespace, or 0 if it has none. Like the next function, it is
 * global so that the verifier walks its loop once for each program.
 */
__noinline uint32_t pid_number(uint64_t address)
{
	struct pid *pid = (struct pid *)address;
	unsigned int levels = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)&pid->numbers[0];
	for (unsigned int level = 0; level <= MAX_PID_NS_LEVEL && level <= levels; level++) {
		struct {
			int nr;
			struct pid_namespace *ns;
		} upid;
		bpf_probe_read_kernel(&upid, sizeof(upid), numbers + level * sizeof(upid));
		struct pid_namespace *namespace = upid.ns;
		if (BPF_CORE_READ(namespace, ns.inum) == settings.pid_namespace)
			return upid.nr;
	}
	return 0;
}

__noinline int cgroup_is_within_target(uint64_t address)
{
	struct cgroup *cgroup = (struct cgroup *)address;
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

static __always_inline uint32_t task_tid(struct task_struct *task)
{
	return pid_number((uint64_t)BPF_CORE_READ(task, thread_pid));
}

static __always_inline uint32_t task_pid(struct task_struct *task)
{
	return pid_number((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline bool task_is_in_cgroup(struct task_struct *task)
{
	return cgroup_is_within_target((uint64_t)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

/* Whether the options take the task in for what it is, whoever its parent may be. */
static __always_inline bool task_is_wanted(struct task_struct *task)
{
	if (settings.scope == SCOPE_NAMED) {
		struct wanted_id process = { task_pid(task), false },
				 thread = { task_tid(task), true };
		return bpf_map_lookup_elem(&wanted, &process) ||
		       bpf_map_lookup_elem(&wanted, &thread);
	}
	if (settings.scope == SCOPE_CGROUP)
		return task_is_in_cgroup(task) && task_tid(task);
	return settings.scope == SCOPE_EVERYTHING && task_tid(task);
}

/* Starts the account afresh, on a CPU. The caller sets `watched` once it has told user space. */
static __always_inline void account_open(struct thread_account *account, struct task_struct *task,
					 uint64_t now_ns)
{
	__builtin_memset(account, 0, sizeof(*account));
	account->pid = task_pid(task);
	account->tid = task_tid(task);
	account->since_ns = now_ns;
	account->runtime_base_ns = task->se.sum_exec_runtime;
}

static __always_inline void account_announce(enum record_kind kind,
					     const struct thread_account *account,
					     struct task_struct *task, const char *comm,
					     const struct thread_account *parent)
{
	struct start_record record;
	__builtin_memset(&record, 0, sizeof(record));
	record.head = record_head_for(kind, account, account->since_ns);
	if (parent) {
		record.parent_pid = parent->pid;
		record.parent_tid = parent->tid;
	}
	bpf_probe_read_kernel_str(record.comm, sizeof(record.comm), comm);
	record.kernel_thread = task->flags & PF_KTHREAD;
	record.off_cpu = account->off_cpu;
	record.blocked = account->notes.task_state;
	ring_write(&record.head, sizeof(record));
}

/*
 * When the wait that is going on stopped being blocked. A waker may come before the thread has
 * left the CPU, and so before `since_ns`.
 */
static __always_inline uint64_t account_woken_ns(const struct thread_account *account,
						 uint64_t since_ns, uint64_t now_ns)
{
	if (account->notes.task_state == TASK_RUNNING)
		return since_ns;
	uint64_t woken_ns = account->woken_ns;
	if (!woken_ns || woken_ns > now_ns)
		return now_ns;
	return woken_ns > since_ns ? woken_ns : since_ns;
}

/* The totals up to `now_ns`, with the time since the last switch. */
static __always_inline struct thread_totals account_totals(const struct thread_account *account,
							   struct task_struct *task,
							   uint64_t now_ns)
{
	struct thread_totals totals = account->totals;
	uint64_t since_ns = account->since_ns < now_ns ? account->since_ns : now_ns;
	if (!settings.waits) {
		totals.running_ns = task->se.sum_exec_runtime - account->runtime_base_ns;
	} else if (account->off_cpu) {
		uint64_t woken_ns = account_woken_ns(account, since_ns, now_ns);
		totals.runnable_ns += now_ns - woken_ns;
	} else {
		totals.running_ns += now_ns - since_ns;
	}
	return totals;
}

static __always_inline void account_close(struct thread_account *account, struct task_struct *task,
					  uint64_t now_ns)
{
	struct totals_record record = { record_head_for(RECORD_EXIT, account, now_ns),
					account_totals(account, task, now_ns) };
	account->watched = false;
	ring_write(&record.head, sizeof(record));
}

#endif
