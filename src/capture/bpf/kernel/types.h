/*
 * The little of the kernel that the programs use. libbpf finds each field's real place in the
 * running kernel's BTF, so these structs list only what is read, in any order.
 */
#ifndef CAPTURE_BPF_KERNEL_TYPES_H
#define CAPTURE_BPF_KERNEL_TYPES_H

#include "capture/bpf/kernel/helpers.h"

/* From <linux/bpf.h>, which needs the C library's headers for the target. */
enum { BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PERCPU_ARRAY = 6 };
enum { BPF_MAP_TYPE_RINGBUF = 27, BPF_MAP_TYPE_TASK_STORAGE = 29 };
enum { BPF_F_NO_PREALLOC = 1, BPF_F_USER_STACK = 1 << 8, BPF_LOCAL_STORAGE_GET_F_CREATE = 1 };
enum { BPF_RB_AVAIL_DATA = 0, BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };

struct bpf_dynptr {
	uint64_t opaque[2];
};

struct bpf_perf_event_data {
	uint64_t saved[SAVED_PUBLIC_COUNT];
	uint64_t sample_period;
};

/* From <linux/sched.h>. */
enum { TASK_RUNNING = 0, TASK_WAKING = 0x200 };
enum { PF_EXITING = 0x4, PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };
enum { CLONE_VM = 0x100, CLONE_THREAD = 0x10000 };
enum { MAX_PID_NS_LEVEL = 32 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace {
	struct {
		unsigned int inum;
	} ns;
};

struct pid {
	unsigned int level;
	struct upid {
		int nr;
		struct pid_namespace *ns;
	} numbers[1];
};

struct mm_struct {
	unsigned long start_stack, arg_start, arg_end;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct file *vm_file;
	struct {
		struct rb_node {
			void *rb_left;
		} rb;
	} shared;
};

struct inode {
	unsigned short i_mode;
	uint32_t i_rdev;
	unsigned long i_ino;
};

struct dentry {
	struct {
		const char *name;
	} d_name;
	struct dentry *d_parent;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	void *private_data;
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct cgroup_subsys_state {
		struct cgroup_subsys_state *parent;
	} self; /* always the first member */
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct {
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu;
	struct {
		uint64_t sum_exec_runtime;
	} se;
	struct {
		uint64_t run_delay;
	} sched_info; /* with CONFIG_SCHED_INFO */
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_iowait : 1;
	int pid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
	struct files_struct *files;
	struct fs_struct *fs;
	struct {
		struct {
			uint32_t *uaddr;
			uint32_t val;
		} futex;
	} restart_block;
	unsigned int in_execve : 1;
	unsigned long sas_ss_sp;
	size_t sas_ss_size;
	struct css_set *cgroups;
	struct {
#if SAVED_REGS_X86
		unsigned long fsbase;
#else
		struct {
			unsigned long tp_value;
		} uw;
#endif
	} thread;
};

#pragma clang attribute pop

/* An iterator's context is its arguments, and `meta` begins with the file that it writes to. */
struct bpf_iter__task {
	struct bpf_iter_meta {
		struct seq_file *seq;
	} * meta;
	struct task_struct *task;
};

#define READ_ONCE(value) (*(const volatile typeof(value) *)&(value))
#define compiler_barrier() asm volatile("" ::: "memory")

static __always_inline const uint64_t *task_saved_registers(struct task_struct *task)
{
	return (const uint64_t *)bpf_task_pt_regs(task);
}

static __always_inline bool task_has_user_state(const struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

static __always_inline uint64_t task_thread_pointer(const struct task_struct *task)
{
#if SAVED_REGS_X86
	return task->thread.fsbase;
#else
	return task->thread.uw.tp_value;
#endif
}

#endif
