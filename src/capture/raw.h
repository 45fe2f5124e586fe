/*
 * Raw events: what every source delivers to the recorder, in time order.
 *
 * An event, and all that it points to, is valid only during its delivery. Live sources stamp
 * events with CLOCK_MONOTONIC, and give process and thread ids as our own pid namespace sees them.
 *
 * A source tells of time off the CPU in one of two ways. Either it passes on every RAW_SWITCH,
 * with the RAW_INSPECTIONs that it could make and RAW_TOTALS for the runnable time, and the
 * recorder puts the waits together. Or it does that itself, and delivers RAW_WAITs and RAW_TOTALS.
 */
#ifndef CAPTURE_RAW_H
#define CAPTURE_RAW_H

#include <stddef.h>
#include <stdint.h>

#include "base/arch.h"
#include "base/build_id.h"
#include "base/label.h"
#include "base/vocabulary.h"

#define RAW_NO_CPU UINT32_MAX
/* The pid of the kernel's own mappings. */
#define RAW_KERNEL_PID UINT32_MAX
/* The one kernel address of a sample that was taken inside a virtual machine. */
#define RAW_GUEST_ADDRESS (UINT64_MAX - 1)
/* A total that the source does not know. */
#define RAW_UNKNOWN UINT64_MAX

/* All that a source has of a stack. Any part may be missing. Chains are leaf first. */
struct raw_stack {
	const uint64_t *kernel_chain;
	uint32_t kernel_depth;
	/* Used when there are no `bytes`: a frame-pointer chain, or the sampled address alone. */
	const uint64_t *user_chain;
	uint32_t user_depth;
	const struct registers *registers;
	const uint8_t *bytes; /* from the stack pointer up */
	uint32_t size;
	uint32_t size_wanted; /* more than `size` where the copy met an unmapped page */
	/* The processor gave the pc, and the other registers may be newer than that. */
	bool precise;
	/* A second piece: the frames of a goroutine that the thread left, or its own first. */
	const uint8_t *other_bytes;
	uint32_t other_size;
	uint64_t other_address;
	/* What the process's frame program (frames/program.h) emitted at that instant, if it ran.
	 */
	const uint64_t *reading;
	uint32_t reading_count;
	bool is_allocation; /* the heap's shim took it, of itself */
	bool leaf_only; /* its event takes no stacks, although others do */
};

struct raw_sample {
	uint32_t event; /* an index into raw_source.events */
	uint64_t period;
	struct raw_stack stack;
	uint64_t futex_address; /* if it is known to be inside futex(2) */
	uint64_t kernel_lock; /* if it is known to be spinning on one */
	const struct label *labels;
	size_t label_count;
	bool in_kernel; /* it has no stack, but the thread was seen to be in the kernel */
	bool follows_skipped; /* its period holds that of samples that were not delivered */
	bool is_biased; /* its moment is not random to the thread */
};

/* What a wait is on, other than a lock in memory. */
struct raw_resource {
	const char *name; /* NULL if it is not known */
	const char *preposition; /* for one that is named after its peer, as in "pipe to gzip" */
	uint32_t peer_pid; /* the process that has its other end, or holds its lock; or 0 */
};

/* What a blocked thread is waiting for. */
struct raw_cause {
	enum wait_reason reason;
	/* Of what holds the futex word, as far as that is known; or of the kernel's lock. */
	uint64_t lock_address;
	/*
	 * In the target's pid namespace: the owner that the lock names now, or the thread to join.
	 */
	uint32_t owner_tid;
	uint64_t owner_address; /* where the lock names its owner, or 0 */
	uint8_t futex_offset; /* of the futex word, from `lock_address` */
	bool shared; /* the futex is not private to the process */
	bool is_managed; /* a runtime has put an object of its language in the futex's place */
	bool timed; /* the futex wait has a timeout */
	const char *syscall; /* a constant, or NULL */
	struct raw_resource resource;
};

/*
 * One thread kept the lock for which the event's thread waits. Holds come ahead of the RAW_WAIT
 * that they overlap. With neither tid, the hold goes on, and its end will tell whose it is.
 */
struct raw_hold {
	uint64_t from_ns, to_ns;
	uint32_t owner_tid; /* as in struct raw_cause, or 0 */
	uint32_t releaser_tid; /* the thread that ended the hold, or 0 */
};

/* The thread is still in the wait that it was last seen in, and its lock now names this owner. */
struct raw_owner {
	uint32_t tid;
};

/* A wait that ends at the event's time: blocked first, then runnable. Either part may be 0. */
struct raw_wait {
	uint64_t blocked_ns, runnable_ns;
	/* What each part stands for, where waits are sampled; else the same as above. */
	uint64_t blocked_weight_ns, runnable_weight_ns;
	uint64_t busy_ns; /* as in struct sample */
	struct raw_cause cause;
	struct raw_stack stack;
	uint32_t waker_tid; /* 0 if unknown, or outside the target */
	bool woken_by_interrupt;
	bool woken_from_outside; /* by a task that is not watched */
	bool unfinished; /* it goes on, and the next RAW_WAIT of the thread holds only the rest */
	bool estimated; /* the times come from polling */
	bool too_short; /* it ended while its stack was being read: only the pc holds */
};

struct raw_switch {
	bool out;
	bool preempted;
	const struct raw_stack *stack; /* for a switch out, where the source has it */
};

/*
 * A look at a blocked thread, which began at `began_ns` and ended at the event's time. The stack
 * is good only if the thread stayed off the CPU in between. With REASON_CPU it was found woken,
 * and /proc shows no stack for such a thread. With REASON_NONE it was only found to be still
 * blocked.
 */
struct raw_inspection {
	uint64_t began_ns;
	struct raw_cause cause;
	struct raw_stack stack;
	uint64_t call_read_ns; /* how long after `began_ns` the system call had been read */
	uint64_t owner_read_ns; /* likewise, the lock's owner */
};

/* Totals since the thread was first watched. Any may be RAW_UNKNOWN. */
struct raw_totals {
	uint64_t running_ns, runnable_ns, blocked_ns;
	uint64_t switches;
};

/* Executable memory. It replaces whatever it overlaps. */
struct raw_map {
	uint64_t start, size, file_offset;
	const char *path; /* or the kernel's name for it, such as "[vdso]" or "//anon" */
	struct build_id build_id;
	uint64_t device, inode; /* as in struct stat, or 0 */
	/* From /proc: the nearest mappings of files around it, where those are not executable. */
	const struct raw_map *file_before, *file_after;
	uint64_t generation; /* of the inode, or 0 */
};

/* The event's thread is new. */
struct raw_fork {
	uint32_t parent_pid, parent_tid;
};

struct raw_name {
	const char *comm;
	bool exec; /* the process's mappings are gone, and new ones follow */
};

/* A thread that was there before it was watched. */
struct raw_existing {
	const char *comm;
	enum thread_state state;
	bool kernel_thread;
};

/* The process's command line: each argument is followed by a NUL. */
struct raw_command {
	const char *arguments;
	size_t size;
};

struct raw_exit {
	bool lives_on; /* only the watch of it has ended */
};

struct raw_lost {
	uint64_t samples, records;
};

/* The thread's open regions are now these, outermost first and joined by "/"; "" for none. */
struct raw_region {
	const char *path;
};

enum raw_call_outcome {
	RAW_CALL_RETURNED,
	RAW_CALL_UNTIMED, /* it began at the event's time, and was not seen to return */
	RAW_CALL_NONE, /* the event only names what is timed, or gives a caveat */
};

/* A call of a function or region, which ends at the event's time. These may come late. */
struct raw_call {
	enum raw_call_outcome outcome;
	enum timed_kind kind;
	uint32_t id; /* the same for all of this kind and name */
	const char *name;
	const char *caveat; /* why some of them are missing, or NULL */
	uint64_t duration_ns;
	uint32_t cost_ns, bias_ns; /* as in struct profile_call */
	bool in_goroutine;
};

/* Something for the findings. Only the first of each id is kept. */
struct raw_note {
	const char *id;
	const char *text;
};

enum raw_heap_action {
	RAW_HEAP_BEGIN, /* the process has the shim */
	RAW_HEAP_ALLOCATE,
	RAW_HEAP_FREE,
	/* For these three an id is an address, and any part of a block may go. */
	RAW_HEAP_MAP,
	RAW_HEAP_UNMAP,
	RAW_HEAP_REMAP, /* it counts only as far as the old range did */
	RAW_HEAP_RESIDENT, /* `size` is the process's resident memory that no file backs */
	RAW_HEAP_FREES_LOST, /* of any block in any process */
	RAW_HEAP_END, /* of the process, or of its program at an exec */
};

/* A sampled block. The event's tid is as the thread sees it, in its own pid namespace. */
struct raw_heap {
	enum raw_heap_action action;
	uint64_t id, size;
	uint64_t weight; /* the bytes that it stands for */
	uint64_t old_id, old_size;
	struct raw_stack stack;
	const char *unseen_label; /* with RAW_HEAP_RESIDENT: why the heap is not seen, or NULL */
};

enum raw_kind {
	RAW_SAMPLE,
	RAW_WAIT,
	RAW_SWITCH,
	RAW_INSPECTION,
	RAW_HOLD,
	RAW_OWNER,
	RAW_TOTALS,
	RAW_MAP,
	RAW_MAP_SOON, /* a RAW_MAP ahead of its turn, so that its file is opened while it can be */
	RAW_FORK,
	RAW_NAME,
	RAW_EXISTING,
	RAW_COMMAND,
	RAW_EXIT,
	RAW_LOST,
	RAW_REGION,
	RAW_CALL,
	RAW_NOTE,
	RAW_HEAP,
	RAW_SYSTEM_TIME,
};

struct raw_event {
	enum raw_kind kind;
	uint32_t pid, tid, cpu;
	uint64_t time_ns;
	union {
		struct raw_sample sample;
		struct raw_wait wait;
		struct raw_switch context_switch;
		struct raw_inspection inspection;
		struct raw_hold hold;
		struct raw_owner owner;
		struct raw_totals totals;
		struct raw_map map;
		struct raw_fork fork;
		struct raw_name name;
		struct raw_existing existing;
		struct raw_command command;
		struct raw_exit exit;
		struct raw_lost lost;
		struct raw_region region;
		struct raw_call call;
		struct raw_note note;
		struct raw_heap heap;
		uint64_t system_ns; /* more that the kernel has charged to itself for the target */
	};
};

/* An event on no particular CPU, for the caller to fill in. */
static inline struct raw_event raw_event_at(enum raw_kind kind, uint32_t pid, uint32_t tid,
					    uint64_t time_ns)
{
	return (struct raw_event){
		.kind = kind, .pid = pid, .tid = tid, .cpu = RAW_NO_CPU, .time_ns = time_ns
	};
}

struct raw_sink {
	void (*deliver)(void *context, const struct raw_event *event);
	void *context;
};

static inline void raw_deliver(const struct raw_sink *sink, const struct raw_event *event)
{
	sink->deliver(sink->context, event);
}

/* How the periods of an event's samples become weights. */
enum raw_unit {
	RAW_UNIT_NS, /* a clock */
	RAW_UNIT_COUNT,
};

struct raw_event_type {
	const char *name;
	enum raw_unit unit;
	uint64_t frequency, period; /* as asked for: one of them is 0 */
};

/* What a source says of itself before its first event. */
struct raw_source {
	const char *method; /* "bpf", "perf", "timer" or "perf.data" */
	const struct raw_event_type *events;
	size_t event_count;
	bool stacks; /* call stacks were asked for */
	bool deep_stacks; /* it copies more than the 64 KiB that perf events can */
	bool switches; /* it delivers RAW_SWITCH */
	bool waits; /* it delivers RAW_WAIT */
	bool wakers; /* its waits say who ended them */
	bool counts_switches; /* its totals come from every switch of every task, to the last */
	bool loses_privileged; /* its events end where a process runs a setuid program */
	bool kernel_hidden; /* time in the kernel gives no samples */
	bool clock_per_thread; /* a new thread's first sample comes after a whole period */
	bool polls_tasks; /* it tells of forks, execs and mappings late, and may miss them */
	bool heap; /* RAW_HEAP comes with its events */
	bool attached;
	bool system_wide;
	struct frame_programs *frame_programs; /* those that it runs; NULL if it cannot */
};

#endif
