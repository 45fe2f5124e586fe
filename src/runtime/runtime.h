/*
 * Language runtimes: what turns the machine's stack into the functions that a user wrote.
 *
 * Each runtime is one `struct runtime`, with three lifetimes: the table itself, what it learns from
 * a binary, and an instance for each process.
 * docs/architecture.md has the steps for adding one.
 *
 * The target's memory is outside input, and is read some milliseconds after the sample. Bound every
 * walk, and give no name rather than a wrong one. Everything here runs on the recorder's thread.
 */
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "base/intern.h"
#include "capture/frames/program.h"
#include "capture/raw.h"
#include "symbol/binary.h"
#include "unwind/unwind.h"

/* A function in a language's own terms. The numbers are ids in `runtime_functions.strings`. */
struct runtime_function {
	uint32_t name, file;
	uint32_t line; /* where it is declared */
	uint32_t origin; /* the runtime_process's */
};

DEFINE_MAP(runtime_function_map, struct runtime_function, uint32_t);

/* Every function met so far, in any process. A zeroed one is empty. */
struct runtime_functions {
	VECTOR(struct runtime_function) list; /* id 1 first */
	struct runtime_function_map ids;
	struct string_table strings;
};

void runtime_functions_deinit(struct runtime_functions *functions);

/* A process that has mapped a runtime's binary. It outlives the instance, and does not move. */
struct runtime_process {
	uint32_t pid, namespace_pid;
	const struct binary *binary;
	uint64_t bias; /* add it to the binary's addresses */
	size_t (*read_memory)(void *context, uint32_t pid, uint64_t address, size_t size,
			      void *bytes);
	void *context;
	struct runtime_functions *functions;
	uint32_t origin; /* the recorder's number for the runtime and the process's owner */

	/* What the instance may set, at any time. The recorder frees them. */
	struct frame_program *program; /* to be run at each sample from now on; set it once */
	char *problem; /* see runtime_report() */
};

/* Whether all the bytes could be read. If not, they are zeroed. */
bool runtime_read(const struct runtime_process *process, uint64_t address, size_t size, void *out);
/* An unsigned number of 1, 2, 4 or 8 bytes; 0 if it cannot be read. */
uint64_t runtime_read_number(const struct runtime_process *process, uint64_t address, size_t size);

static inline uint64_t runtime_read_pointer(const struct runtime_process *process, uint64_t address)
{
	return runtime_read_number(process, address, process->binary->word_size);
}

/* An id, never 0, that is good for as long as the process. Stubs and labels have "" for a file. */
uint32_t runtime_intern_function(const struct runtime_process *process, const char *name,
				 const char *file, uint32_t line);

/* For the finding "runtime-unknown": why frames cannot be read, with the version. First counts. */
PRINTF_LIKE(2, 3) void runtime_report(struct runtime_process *process, const char *format, ...);

/* A thread at a sample or in a wait. */
struct runtime_sample {
	uint32_t tid, namespace_tid;
	uint32_t name; /* a number that changes with the thread's name */
	uint64_t time_ns; /* on the source's clock */
	const struct raw_stack *raw; /* `reading` is what the frame program emitted */
	struct unwind_bytes stack; /* the copy, with its address */
	const struct unwind_frame *native; /* leaf first; at least one */
	size_t native_count;
	/* For each, its pc as the runtime's binary gives it, if it lies in that; else 0. */
	const uint64_t *addresses;
	bool is_whole; /* the native frames reach the thread's first */
};

/* A word of the stack's copy. False if the copy lacks it. */
bool runtime_stack_word(const struct unwind_bytes *stack, uint64_t address, size_t size,
			uint64_t *out);
/* A register, by its DWARF number on x86-64 and on arm64; 0 if the sample lacks it. */
uint64_t runtime_register(const struct runtime_sample *sample, unsigned int x86_64,
			  unsigned int arm64);
/* The native frame that holds an address on the stack; `native_count` if it is beyond them all. */
uint32_t runtime_native_frame_at(const struct runtime_sample *sample, uint64_t address);

struct runtime_frame {
	uint32_t function; /* from runtime_intern_function() */
	uint32_t line; /* reached in it, or 0 */
	/*
	 * The index of the native frame that executes it, under which it is shown; `native_count`
	 * if the native stack ends before that. It never falls from one frame to the next.
	 */
	uint32_t native;
};

/* What a runtime makes of a sample. It arrives empty. */
struct runtime_stack {
	VECTOR(struct runtime_frame) frames; /* leaf first, with inlined calls as frames */
	const char *thread_name; /* where the language has its own; the recorder copies it */
	uint64_t held_lock; /* the address of the global lock, if the thread holds that now */
};

/* A blocked thread, as the capture saw it. */
struct runtime_wait {
	uint32_t tid, namespace_tid;
	struct raw_cause cause; /* change its reason, lock address and owner as need be */
	const char *lock_name; /* for a lock of the runtime's, such as "GIL" */
	bool is_global_lock; /* its holders are those that samples show: see `held_lock` */
};

/* A goroutine that is waiting now. */
struct runtime_goroutine {
	uint32_t slot; /* its place in the runtime's list, which a later one may have too */
	uint32_t stands_for; /* how many, where only a part of them were read */
	uint32_t sequence; /* it changes from one of its waits to the next */
	struct raw_stack stack;
	struct raw_cause cause;
};

struct goroutine_visitor {
	void (*visit)(void *context, const struct runtime_goroutine *goroutine);
	void *context;
};

/* What it means that a function, native or the language's, is on a stack. */
struct runtime_clue {
	const char *prefix; /* of its name */
	enum wait_reason reason; /* of a futex wait or a sleep under it. The innermost counts */
	/*
	 * For a function in the runtime's binary, such as "[garbage collection]": shown in its
	 * place, with the rest of the runtime's frames under it folded in.
	 */
	const char *activity;
	const char *caller; /* if set, the reason holds only where this function calls it */
};

/* All but `name`, `detect` and `attach` are optional. */
struct runtime {
	const char *name; /* of the object that holds its functions: "[python]" */

	/*
	 * Asked once of every binary, so it must be quick to say no, with NULL: see
	 * symbol/exports.h. What it returns is shared by processes, and goes to `forget` or free().
	 */
	void *(*detect)(const struct binary *binary);
	void (*forget)(void *detected);

	/*
	 * When a process maps the binary, perhaps before any of it has run, and for each child that
	 * it forks. Returns the instance, which goes to `detach` or free(); or NULL to give up.
	 */
	void *(*attach)(const void *detected, struct runtime_process *process);
	void (*detach)(void *instance);

	/* See unwind_space.step_generated. */
	enum unwind_step_result (*step)(void *instance, struct unwind_step *step);
	/* The same for code in its own binary that no unwind table covers. */
	enum unwind_step_result (*step_in_binary)(void *instance, struct unwind_step *step);
	void (*read_stack)(void *instance, const struct runtime_sample *sample,
			   struct runtime_stack *out);
	/* It follows read_stack() for the same wait, if that had a stack. */
	void (*explain_wait)(void *instance, struct runtime_wait *wait);
	/* For a runtime whose own threads wait without blocking the kernel's. */
	void (*poll_goroutines)(void *instance, const struct goroutine_visitor *visitor);

	/* If it makes its objects in memory that --heap cannot see: what their language is called.
	 */
	const char *own_heap;

	/* The rest is for reports, which have only names to go by. */

	/* Whether a native function is folded into the language's. NULL: all of its binary's are.
	 */
	bool (*folds)(const char *function, const char *binary_name);
	/* Whether a language's function is of its standard library, and so no place to blame. */
	bool (*is_library)(const char *function, const char *file); /* ":LINE" follows the file */
	bool generates_code; /* so all frames in anonymous code are folded */
	/* Ended by a zeroed one. Those for native functions hold in every object. */
	const struct runtime_clue *native_clues, *language_clues;
};

/* Ended by NULL. */
extern const struct runtime *const runtimes[];

/* By the name of its object. One that a later release knows gives a runtime that does nothing. */
const struct runtime *runtime_named(const char *name);
/* For a function of that runtime's language, or with NULL for a native one. NULL if it has none. */
const struct runtime_clue *runtime_find_clue(const struct runtime *language, const char *function);

#endif
