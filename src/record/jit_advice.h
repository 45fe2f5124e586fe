/*
 * The finding "jit-unnamed": which runtime's functions went without names, and its flag for them.
 * It is for what src/runtime cannot read: other runtimes, unknown versions and imported files.
 */
#ifndef RECORD_JIT_ADVICE_H
#define RECORD_JIT_ADVICE_H

#include "record/task.h"

enum advised_runtime {
	RUNTIME_OTHER,
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_PYTHON,
	RUNTIME_DOTNET,
	RUNTIME_RUBY,
	RUNTIME_COUNT
};

/* Counts of stacks. A zeroed one is ready. */
struct jit_advice {
	uint64_t all;
	uint64_t unnamed[RUNTIME_COUNT];
};

/* Counts a process at its end, in which frames without a name were seen `unnamed` times. */
void jit_advice_add(struct jit_advice *advice, const struct process *process, bool had_names,
		    uint64_t unnamed);
/* Adds the note, if enough went unnamed to matter. */
void jit_advice_write(const struct jit_advice *advice, struct profile_writer *writer);

#endif
