/*
 * Where an interpreter's frames go among the native ones, if nothing on the C stack says which of
 * its frames runs them. They go where the interpreter was entered: at first from the program's
 * start, and then from each extension that calls back into it.
 */
#ifndef RUNTIME_PLACEMENT_H
#define RUNTIME_PLACEMENT_H

#include "runtime/runtime.h"

struct placement {
	const struct runtime_process *process;
	const struct runtime_sample *sample;
	struct runtime_stack *out;
	uint32_t native; /* under which the next frame goes */
};

struct placement placement_begin(const struct runtime_process *process,
				 const struct runtime_sample *sample, struct runtime_stack *out);
/* From the outermost frame on. `c_function` is the address of the code of one written in C, or 0.
 */
void placement_add(struct placement *placement, uint32_t function, uint32_t line,
		   uint64_t c_function);
void placement_add_label(struct placement *placement, const char *label);
/* Puts the frames leaf first. */
void placement_end(struct placement *placement);

/* The label for the outer frames of a stack that is deeper than one reading. */
#define PLACEMENT_TOO_DEEP "[more callers]"

#endif
