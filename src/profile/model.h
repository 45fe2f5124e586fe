/*
 * What a recording holds. docs/format.md says how it is stored.
 *
 * Rows refer to each other by index, and to text by string id. Row 0 of the objects, functions,
 * frames, threads, locks and labels is "none" or "unknown", and string 0 is "". Times are
 * nanoseconds since the recording began. Text comes from the profiled program as it was: any bytes
 * but NUL.
 *
 * Every enum and flag here is stored: add at the end, and never renumber.
 */
#ifndef PROFILE_MODEL_H
#define PROFILE_MODEL_H

#include <stdint.h>

#include "base/arch.h"
#include "base/label.h"
#include "base/vocabulary.h"
#include "profile/unit.h"

#define PROFILE_STRING_MAX 65535 /* bytes */
#define THREAD_NAME_MAX 15 /* the bytes of a name that Linux keeps */

enum recording_flag {
	RECORDING_FINISHED = 1 << 0, /* the recorder ended it in good order */
	RECORDING_IMPORTED = 1 << 1, /* from perf.data */
	RECORDING_ATTACHED = 1 << 2, /* the target was already running */
	RECORDING_SYSTEM_WIDE = 1 << 3,
	RECORDING_STACKS = 1 << 4, /* call stacks were asked for */
	RECORDING_WAITS = 1 << 5, /* time off the CPU was measured */
	RECORDING_WAKERS = 1 << 6, /* waits say who ended them */
	RECORDING_KERNEL_HIDDEN = 1 << 7, /* the kernel could not be sampled */
	RECORDING_EXITED = 1 << 8, /* `exit_status` holds */
	RECORDING_BY_ROOT = 1 << 9,
	RECORDING_DEEP_STACKS = 1 << 10, /* copies were not held to the 64 KiB of perf events */
	RECORDING_CLOCK_PER_THREAD = 1 << 11, /* so short threads were seldom sampled */
	RECORDING_POLLED_WAITS = 1 << 12, /* so a wait may be missing from where it was */
	RECORDING_HEAP = 1 << 15, /* allocations were sampled */
};

struct recording {
	uint32_t flags;
	uint32_t capture; /* string: "bpf", "perf", "timer" or "perf.data" */
	uint32_t command; /* string: what was recorded, quoted for a shell */
	uint32_t public_command; /* string: the public name (sharing.h) of a command that we ran */
	uint32_t hostname; /* string */
	uint32_t kernel_release; /* string */
	uint32_t cpu_model; /* string */
	uint32_t writer; /* string: the program and version that made the file */
	uint32_t arch; /* enum arch */
	uint32_t cpu_count;
	uint32_t runs; /* of the command */
	uint32_t exit_status; /* as a shell gives it */
	uint64_t clock_start_ns; /* time 0 on the source's clock */
	uint64_t epoch_start_ns; /* time 0 since 1970, or 0 */
	uint64_t end_ns; /* the last moment recorded */
	uint64_t wall_ns; /* `end_ns` without the gaps between runs */
	uint64_t lost_samples;
	uint64_t lost_records; /* switches, mappings and the like */
	uint64_t recorder_cpu_ns; /* our own CPU time */
	uint64_t target_cost_ns; /* an estimate of what being recorded cost the target */
	uint64_t peak_rss_bytes; /* of the largest process, or 0 */
};

/* Something that only the recorder could know, for the findings. */
struct profile_note {
	uint32_t id; /* string: a finding id */
	uint32_t text; /* string: what was seen and what to do next */
};

struct profile_event {
	uint32_t name; /* string */
	uint32_t unit; /* enum weight_unit of its samples' weights */
	uint64_t frequency; /* the samples a second asked for, or 0 */
	uint64_t period; /* else the events per sample */
	uint64_t samples; /* not stored: the reader counts them */
};

enum object_kind {
	OBJECT_UNKNOWN, /* an address in no mapping */
	OBJECT_FILE,
	OBJECT_VDSO,
	OBJECT_JIT, /* generated code, or other executable memory without a file */
	OBJECT_KERNEL,
	OBJECT_MODULE,
	OBJECT_LABEL, /* no code: its frames are labels in brackets, such as [unsampled] */
	OBJECT_LANGUAGE, /* no code: the functions that a runtime executes, such as [python] */
};

enum object_flag {
	OBJECT_MAIN = 1 << 0, /* some process's executable */
	OBJECT_UNREADABLE = 1 << 1, /* the file that ran could not be opened */
	OBJECT_STRIPPED = 1 << 2, /* no full symbol table was found */
	OBJECT_NO_LINES = 1 << 3,
	OBJECT_NO_UNWIND_TABLES = 1 << 4,
	OBJECT_RUNTIME = 1 << 5, /* it holds a language's interpreter or virtual machine */
};

struct profile_object {
	uint32_t path; /* string, as its process saw it */
	uint32_t name; /* string: the base name, or perf's, such as [kernel.kallsyms] */
	uint32_t build_id; /* string, in hexadecimal */
	uint32_t debug_path; /* string: its separate debug file, if one was used */
	uint32_t kind; /* enum object_kind */
	uint32_t arch; /* enum arch */
	uint32_t flags;
	uint32_t author; /* 1 + the user who chose its source paths, or 0 if that is not known */
	uint64_t file_size; /* with the time, what tells a file without a build id from another */
	uint64_t modified_ns; /* since 1970 */
};

struct profile_function {
	uint32_t name; /* string, demangled */
	uint32_t object;
	uint32_t file; /* string: where it is declared */
	uint32_t line;
	/* With the name, these two strings tell it from every other function of its object. */
	uint32_t parameters; /* a C++ function's, such as "(int) const" */
	uint32_t origin; /* "util.c:12", or "util.c#7" for the seventh file linked; 0 if none is
			    needed */
	/* Other functions whose identical code was folded into this: how many, and some names. */
	uint32_t folded_count;
	uint32_t folded_names; /* string, joined by tabs */
	uint32_t mangled; /* string: its symbol, where that is not the name */
	uint32_t unused; /* rows are hashed, so they have no padding */
	/* These three are 0 for a function that stands for an inlined call. */
	uint64_t offset; /* of its first byte, like a frame's */
	uint64_t address; /* the same byte, as the binary's symbol table gives it */
	uint64_t size;
};

#define PROFILE_INLINE_MAX 1024

/* One level of a frame's meaning: a function, and the line reached in it. */
struct profile_location {
	uint32_t function;
	uint32_t file; /* string */
	uint32_t line;
};

struct profile_frame {
	/*
	 * The offset in the object's file. For the kernel and unknown code, the address. For JIT
	 * code, a place in a made-up file in which no two versions of code overlap. In a
	 * language, any number that tells it from the others.
	 */
	uint64_t offset;
	uint32_t object;
	uint32_t is_return; /* a return address: the call is the instruction before it */
	/*
	 * In the profile's `locations`: the function that holds the code, then each call inlined
	 * into the one before. None if the frame has no name.
	 */
	uint32_t first_location;
	uint32_t location_count;
};

/*
 * Stacks are nodes of a tree in which a parent is the caller, and comes first. The first
 * STACK_ROOTS nodes have no frame: stack number `e` is the root of all the stacks whose walk ended
 * for the reason `e` (enum stack_end). Kernel frames lie under the user frames that entered them.
 */
#define STACK_ROOTS 32
#define STACK_DEPTH_MAX 32768

struct profile_stack {
	uint32_t parent;
	uint32_t frame;
	uint16_t depth; /* in frames; not stored */
	uint8_t end; /* enum stack_end; not stored */
};

enum thread_flag {
	THREAD_EXITED = 1 << 0, /* at `end_ns`; else it outlived the recording */
	THREAD_PREEXISTING = 1 << 1, /* it began before `start_ns` */
	THREAD_KERNEL = 1 << 2,
	THREAD_IDLE = 1 << 3, /* a CPU's idle task */
	THREAD_LAUNCHED = 1 << 4, /* the main thread of the command that was run */
	THREAD_SET_TITLE =
		1 << 5, /* not a main thread, yet it took its process's title as a name */
};

/* Over a whole recording, living or not. */
#define PROFILE_THREADS_MAX 4000000

struct profile_thread {
	uint32_t pid, tid; /* as the recorder saw them */
	uint32_t namespace_pid, namespace_tid; /* as it saw itself, or 0 if not known */
	uint32_t process; /* the main thread of its process */
	uint32_t parent; /* the thread that created it */
	uint32_t name; /* string: its latest */
	uint32_t command; /* string: its process's latest command line, quoted for a shell */
	uint32_t public_command; /* string: the public name of that command (sharing.h) */
	uint32_t run; /* from 0 */
	uint32_t flags;
	uint64_t start_ns, end_ns;
};

/* From `time_ns` on, the thread had this name and command line. */
struct profile_rename {
	uint64_t time_ns;
	uint32_t thread;
	uint32_t name; /* string */
	uint32_t command; /* string */
	uint32_t public_command; /* string */
};

/* How one thread spent a stretch of its life: counted, not sampled. */
struct profile_interval {
	uint64_t start_ns, end_ns;
	uint64_t running_ns, runnable_ns, blocked_ns;
	uint32_t thread;
	uint32_t switches;
};

enum lock_memory {
	MEMORY_UNKNOWN,
	MEMORY_GLOBAL,
	MEMORY_HEAP,
	MEMORY_STACK,
	MEMORY_SHARED,
	MEMORY_ANONYMOUS,
	MEMORY_KERNEL,
	MEMORY_MANAGED, /* an object of a language's: the lock's name is only its type */
};

/* What threads wait on through a futex in one process, or a lock in the kernel. */
struct profile_lock {
	uint64_t address;
	uint32_t process; /* its main thread; 0 for the kernel */
	uint32_t name; /* string: "symbol" or "symbol+0x28" where it lies in a global */
	uint32_t memory; /* enum lock_memory */
	/* What is the same in every process that has it. Each is 0 where it is not known. */
	uint32_t object; /* for a global */
	uint64_t file; /* for shared memory: a number made of its device and inode */
	uint64_t offset; /* a global's address as its object gives it, or the offset in `file` */
};

/* One label, and the set that it is the first of. See profile/labels.h. */
struct profile_label {
	uint64_t number;
	uint32_t rest; /* an earlier row: the other labels of the set */
	uint32_t name, text; /* strings */
	uint32_t process; /* a main thread, whose program's name completes the text; or 0 */
	uint32_t type; /* enum label_type */
	uint32_t key; /* enum label_key; not stored: the reader finds it by the name */
};

/* A process's resident memory at one moment. */
struct profile_memory {
	uint64_t time_ns;
	uint64_t resident_bytes, peak_bytes;
	uint64_t anonymous_bytes; /* the resident part that no file holds */
	uint32_t process; /* its main thread */
};

/* Executable memory, from `time_ns` on: what turns a frame's offset back into an address. */
struct profile_mapping {
	uint64_t time_ns;
	uint64_t start, size, file_offset;
	uint64_t device, inode, generation; /* of the file, or 0 */
	uint32_t thread; /* that mapped it; 0 for the kernel's */
	uint32_t path; /* string */
};

/* Machine code that exists in no file: JIT code and the vdso. */
struct profile_code {
	uint32_t object;
	uint32_t size;
	uint64_t offset;
	uint64_t address; /* where it ran */
	const uint8_t *bytes;
};

enum call_flag {
	CALL_UNTIMED = 1 << 0, /* it was not seen to return */
	CALL_IN_GOROUTINE = 1 << 1,
};

/* A call of a function or region. Short ones are sampled: it stands for `count` of like length. */
struct profile_call {
	uint64_t start_ns, duration_ns;
	uint32_t count; /* 0 for a row that only names what was timed, or gives a caveat */
	uint32_t thread;
	uint32_t name; /* string */
	uint32_t caveat; /* string: why some calls of this name are missing */
	uint32_t cost_ns; /* of timing it, to the program */
	uint32_t bias_ns; /* the part of that which was taken out of the duration */
	uint8_t kind; /* enum timed_kind */
	uint8_t flags;
};

enum sample_flag {
	/* Not an observation, and counted as no sample: time that is known to have been missed. */
	SAMPLE_FILLER = 1 << 0,
	/* The total is measured, but its place in time or its share of this stack is inferred. */
	SAMPLE_ESTIMATED = 1 << 1,
	/* The wait went on: a later sample of the thread holds the next piece. */
	SAMPLE_UNFINISHED = 1 << 2,
	/* An interrupt (a timer, a device) ended the wait. */
	SAMPLE_WOKEN_BY_INTERRUPT = 1 << 3,
	/* The lock's holder was not known yet. It is that of the wait's next piece. */
	SAMPLE_HOLD_GOES_ON = 1 << 4,
	/* Running time that may have been spent anywhere: unsampled, or not sampled at random. */
	SAMPLE_UNPLACED = 1 << 5,
	/* A task that was not recorded was seen to end the wait. */
	SAMPLE_WOKEN_FROM_OUTSIDE = 1 << 6,
	/* The holder was read just before or after this piece, and not on both sides of it. */
	SAMPLE_HOLDER_ASSUMED = 1 << 7,
	/* The lock named the waiting thread itself as its owner, or one that no longer exists. */
	SAMPLE_HELD_BY_WAITER = 1 << 8,
	SAMPLE_HOLDER_GONE = 1 << 9,
	/* The wait has a timeout. */
	SAMPLE_TIMED = 1 << 10,
	/*
	 * No time, but a block of memory: allocated at `time_ns`, live for `duration_ns`, `period`
	 * bytes large, and standing for `weight` bytes. With SAMPLE_FILLER, the anonymous resident
	 * memory of a process in that time. With SAMPLE_UNPLACED too, the part of that which is a
	 * heap that could not be seen; `period` is then how far it passes its earlier peak.
	 */
	SAMPLE_HEAP = 1 << 14,
	SAMPLE_NEVER_FREED = 1 << 15,
};

#define CPU_UNKNOWN UINT32_MAX

/*
 * A running thread seen at an instant, or one wait. Short waits are themselves sampled, so a
 * wait's `weight` may exceed its `duration_ns`: it stands for `weight / duration_ns` like it.
 */
struct sample {
	uint64_t time_ns; /* the instant, or the start of the wait */
	uint64_t duration_ns; /* 0 when running */
	uint64_t earlier_ns; /* how much of this wait lies in earlier, unfinished pieces */
	uint64_t busy_ns; /* where a blocked wait begins: the time since the one before ended, or 0
			   */
	uint64_t weight; /* the time it stands for, or the count for an event of UNIT_COUNT */
	uint64_t period; /* the event's own count; 0 for a wait */
	uint32_t thread;
	uint32_t comm; /* string: the thread's name at the time */
	uint32_t cpu;
	uint32_t stack;
	uint32_t waker; /* the thread that ended the wait */
	uint32_t lock; /* waited for, or being worked on in the kernel */
	/* The thread that held it throughout this piece, is being joined, or has a pipe's other
	 * end. */
	uint32_t holder;
	uint32_t labels; /* a set */
	uint16_t event; /* 0, and meaningless, for a wait */
	uint16_t flags;
	uint8_t state; /* enum thread_state */
	uint8_t reason; /* enum wait_reason, as far as the system call told */
};

/* Of the threads that stand for goroutines. */
#define GOROUTINE_NAME "[goroutine]"

static inline uint64_t sample_end_ns(const struct sample *sample)
{
	uint64_t end_ns = sample->time_ns + sample->duration_ns;
	return end_ns < sample->time_ns ? UINT64_MAX : end_ns;
}

#endif
