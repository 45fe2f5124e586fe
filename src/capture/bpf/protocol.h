/* What the BPF programs in kernel/ and user space share: settings, state and records. */
#ifndef CAPTURE_BPF_PROTOCOL_H
#define CAPTURE_BPF_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#include "capture/futex.h"
#include "capture/resource/socket_facts.h"

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define SAVED_REGS_X86 1

/* The words of the kernel's struct pt_regs. */
/* clang-format off */
enum saved_register {
	SAVED_R15, SAVED_R14, SAVED_R13, SAVED_R12, SAVED_BP, SAVED_BX, SAVED_R11, SAVED_R10,
	SAVED_R9, SAVED_R8, SAVED_AX, SAVED_CX, SAVED_DX, SAVED_SI, SAVED_DI, SAVED_SYSCALL,
	SAVED_PC, SAVED_CS, SAVED_FLAGS, SAVED_SP, SAVED_SS,
	SAVED_COUNT,
	SAVED_PUBLIC_COUNT = SAVED_COUNT, /* those that a perf event's context begins with */
	SAVED_GOROUTINE = SAVED_R14,
	SAVED_FRAME_POINTER = SAVED_BP,
};
/* clang-format on */
#else
#define SAVED_REGS_X86 0

enum saved_register {
	SAVED_COMPAT_SP = 13,
	SAVED_GOROUTINE = 28,
	SAVED_FRAME_POINTER,
	SAVED_SP = 31,
	SAVED_PC,
	SAVED_PSTATE,
	SAVED_FIRST_ARGUMENT,
	SAVED_SYSCALL,
	SAVED_COUNT,
	SAVED_PUBLIC_COUNT = SAVED_FIRST_ARGUMENT,
};
#endif

/* In BPF these read the kernel's own copy: inlined, and never past the end of a narrow member. */
#define SAVED_ACCESSOR static inline __attribute__((always_inline, unused))
typedef uint16_t __attribute__((may_alias)) saved_u16;
typedef int32_t __attribute__((may_alias)) saved_s32;

/* Whether they are the registers of a 32-bit process. */
SAVED_ACCESSOR bool saved_is_compat(const uint64_t *saved)
{
#if SAVED_REGS_X86
	return *(const saved_u16 *)&saved[SAVED_CS] == 0x23; /* __USER32_CS */
#else
	return saved[SAVED_PSTATE] & 0x10; /* PSR_MODE32_BIT */
#endif
}

/* The system call that the thread is in; negative if an interrupt or a fault brought it. */
SAVED_ACCESSOR int32_t saved_syscall(const uint64_t *saved)
{
	return *(const saved_s32 *)&saved[SAVED_SYSCALL];
}

SAVED_ACCESSOR uint64_t saved_first_argument(const uint64_t *saved)
{
#if SAVED_REGS_X86
	return saved_is_compat(saved) ? (uint32_t)saved[SAVED_BX] : saved[SAVED_DI];
#else
	return saved[SAVED_FIRST_ARGUMENT];
#endif
}

/* The arguments of a system call after its first, from 1 to 3. */
SAVED_ACCESSOR uint64_t saved_argument(const uint64_t *saved, int index)
{
#if SAVED_REGS_X86
	if (saved_is_compat(saved))
		return (uint32_t)saved[index == 1 ? SAVED_CX : index == 2 ? SAVED_DX : SAVED_SI];
	return saved[index == 1 ? SAVED_SI : index == 2 ? SAVED_DX : SAVED_R10];
#else
	return saved_is_compat(saved) ? (uint32_t)saved[index] : saved[index];
#endif
}

SAVED_ACCESSOR uint64_t saved_stack_pointer(const uint64_t *saved)
{
#if SAVED_REGS_X86
	return saved[SAVED_SP];
#else
	return saved_is_compat(saved) ? (uint32_t)saved[SAVED_COMPAT_SP] : saved[SAVED_SP];
#endif
}

/* The futex word that the thread is in a system call about, or 0. */
SAVED_ACCESSOR uint64_t saved_futex_address(const uint64_t *saved)
{
	enum { FUTEX = SAVED_REGS_X86 ? 202 : 98, COMPAT_FUTEX = 240, COMPAT_FUTEX_TIME64 = 422 };
	int32_t number = saved_syscall(saved);
	bool in_futex = saved_is_compat(saved) ?
				number == COMPAT_FUTEX || number == COMPAT_FUTEX_TIME64 :
				number == FUTEX;
	return in_futex ? saved_first_argument(saved) : 0;
}

SAVED_ACCESSOR bool saved_is_restarted(const uint64_t *saved)
{
	return saved_syscall(saved) == (saved_is_compat(saved) ? 0 : SAVED_REGS_X86 ? 219 : 128);
}

SAVED_ACCESSOR bool saved_is_in_poll(const uint64_t *saved)
{
	enum { POLL = SAVED_REGS_X86 ? 7 : 73, PPOLL = SAVED_REGS_X86 ? 271 : 73 };
	enum {
		COMPAT_POLL = 168,
		COMPAT_PPOLL = SAVED_REGS_X86 ? 309 : 336,
		COMPAT_PPOLL_TIME64 = 414
	};
	int32_t number = saved_syscall(saved);
	if (saved_is_compat(saved))
		return number == COMPAT_POLL || number == COMPAT_PPOLL ||
		       number == COMPAT_PPOLL_TIME64;
	return number == POLL || number == PPOLL;
}

enum watch_scope {
	SCOPE_LAUNCHED, /* children that user space has marked, from their exec */
	SCOPE_NAMED, /* the processes and threads in the `wanted` map */
	SCOPE_CGROUP,
	SCOPE_EVERYTHING,
};

enum stack_mode { STACK_MODE_NONE, STACK_MODE_CHAIN, STACK_MODE_BYTES };

/* Fixed before loading, so that the verifier drops the code that is not needed. */
struct watch_settings {
	uint64_t cgroup_id;
	uint64_t ring_size;
	uint32_t pid_namespace; /* the inode of ours */
	uint32_t stack_limit;
	uint8_t scope; /* enum watch_scope */
	uint8_t stack_mode; /* enum stack_mode */
	bool follow_threads, follow_processes;
	bool waits;
	bool totals;
};

/* A key of the `wanted` map. */
struct wanted_id {
	uint32_t id;
	uint32_t is_thread;
};

/* From <linux/sched.h>. */
enum { TASK_INTERRUPTIBLE = 1, TASK_STOPPED_OR_TRACED = 0xc };

/* What is noted while a thread is off the CPU. */
struct wait_notes {
	uint32_t task_state; /* TASK_* as it left the CPU: 0 if it stayed runnable */
	uint32_t waker_tid; /* the watched thread that was on the waking CPU, or 0 */
	uint32_t waker_pid;
	int32_t waker_syscall;
	bool woken_by_interrupt;
	bool waker_is_known; /* else those three are of no use */
	struct futex_wait futex; /* as the wait began; its address is 0 for any other wait */
};

/* A futex lock, by its start. The pid is 0 for one that processes may share. */
struct lock_key {
	uint64_t address;
	uint64_t pid;
};

/* See struct raw_hold. */
struct hold {
	uint64_t from_ns, to_ns;
	uint32_t owner_tid, releaser_tid;
};

struct wait_times {
	uint64_t began_ns;
	uint64_t woken_ns; /* blocked until then, and runnable from then on */
	uint64_t ended_ns;
	uint64_t weight_ns;
	uint64_t busy_ns; /* as in struct sample */
};

struct thread_totals {
	uint64_t running_ns, runnable_ns;
	uint64_t switches;
};

/* Task-local storage. The scheduler's hooks write it under the run queue's lock. */
struct thread_account {
	uint32_t pid, tid;
	bool awaits_exec; /* set by user space */
	bool watched;
	bool off_cpu;
	bool keep_wait; /* `kept` is to be recorded once the thread's stack can be read */
	uint32_t version; /* odd while `off_cpu`, `since_ns` and `totals` change */
	uint64_t since_ns; /* when it last came on or went off the CPU */
	struct wait_notes notes;
	uint64_t woken_ns;
	uint64_t run_delay_ns; /* the scheduler's count of its time in run queues, at `since_ns` */
	struct thread_totals totals;
	uint64_t runtime_base_ns; /* the scheduler's own count when watching began */
	uint64_t resumed_ns; /* when its last blocked wait ended, or 0 */
	uint64_t swept_ns; /* the beginning of the last wait that a sweep told of */
	uint64_t kernel_lock; /* the one that it contends for */
	uint64_t kernel_lock_words[2]; /* its start, as the wait began */
	struct lock_key lock; /* the futex lock of its latest wait; the address is 0 for none */
	uint64_t owner_address; /* where that names its owner, or 0 */
	uint64_t read_locked_ns; /* when it was last seen to join a lock's readers */
	bool lock_was_released; /* a holder ended its latest wait */
	uint64_t file; /* that its first argument named as the wait began, or 0 */
	uint64_t fault_mapping, fault_pc; /* of its last fault on a mapped file */
	uint64_t stack_top; /* or 0, for the process's first stack */
	uint64_t stack_floor; /* from here to the top is known to be one mapping; or 0 */
	uint64_t frames_kept; /* see FRAME_KEPT */
	struct wait_times kept;
};

enum record_kind {
	RECORD_SAMPLE, /* struct stack_record */
	RECORD_WAIT, /* struct stack_record */
	RECORD_WAIT_SO_FAR, /* struct stack_record; after the first, only as far as `stack` */
	RECORD_HOLD, /* struct hold_record */
	RECORD_FILE, /* struct file_record */
	RECORD_TOTALS, /* struct totals_record */
	RECORD_EXIT, /* struct totals_record */
	RECORD_FORK, /* struct start_record */
	RECORD_ADOPTED, /* struct start_record */
	RECORD_LAUNCHED, /* struct start_record */
	RECORD_EXEC, /* struct exec_record */
	RECORD_MAPPED, /* struct record_head; it only wakes the reader */
};

struct record_head {
	uint32_t kind;
	uint32_t pid, tid, cpu;
	uint64_t time_ns;
};

struct sample_body {
	uint64_t period;
	uint64_t kernel_lock;
	uint32_t event;
	uint32_t in_kernel;
};

struct wait_body {
	struct wait_times times;
	struct wait_notes notes;
	uint64_t kernel_lock;
	bool in_iowait;
};

#define CHAIN_BYTES 1024
#define OTHER_STACK_BYTES (4 * CHAIN_BYTES)

/*
 * It is followed by the saved registers, then `user_room` bytes for the user's stack, then
 * CHAIN_BYTES for the kernel's.
 */
struct stack_head {
	uint64_t other_address; /* if not 0, OTHER_STACK_BYTES from there come last */
	uint32_t user_room, user_size;
	uint32_t kernel_size;
	uint16_t reading_count; /* the words of a frame program, which follow all the rest */
	bool has_user; /* false for a kernel thread, and late in an exit */
	bool user_is_chain;
};

struct stack_record {
	struct record_head head;
	union {
		struct sample_body sample;
		struct wait_body wait;
	};
	struct stack_head stack;
};

#define SAVED_BYTES (SAVED_COUNT * sizeof(uint64_t))
#define USER_STACK_OFFSET (sizeof(struct stack_record) + SAVED_BYTES)

struct hold_record {
	struct record_head head;
	struct hold hold;
};

#define FILE_NAME_BYTES 256
#define FILE_NAMES_BYTES 384

struct file_record {
	struct record_head head;
	uint64_t inode;
	uint32_t mode, device;
	struct socket_facts socket;
	bool is_hung_up; /* a pipe that has lost one of its ends */
	bool is_rooted; /* the names reach the root */
	uint32_t names_size;
	char names[FILE_NAMES_BYTES +
		   FILE_NAME_BYTES]; /* of the file, then of each folder above it */
};

struct totals_record {
	struct record_head head;
	struct thread_totals totals;
};

struct start_record {
	struct record_head head;
	uint32_t parent_pid, parent_tid;
	char comm[16];
	bool kernel_thread, off_cpu, blocked;
};

#define COMMAND_BYTES 8192

struct exec_record {
	struct record_head head;
	uint32_t size;
	char arguments[COMMAND_BYTES];
};

/* A symbol of KSYM_NAME_LEN, with its offset, size and module. */
#define KERNEL_NAME_SIZE 640

/* A sweep visits every task. */
enum sweep_duty {
	SWEEP_ADOPTS = 1, /* starts to watch those that are wanted */
	SWEEP_TELLS = 2, /* of each watched one's totals, and its wait so far */
	SWEEP_DROPS = 4, /* stops watching them */
	SWEEP_PREVIEWS = 8, /* tells, but only of new waits in processes with a frame program */
};

/* A sweep writes a byte to its reader for about this much that it puts in the ring. */
#define SWEEP_BYTES_PER_TICK 16384

#endif
