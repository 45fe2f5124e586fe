/*
 * Frames in generated code, named from their process's perf map or jitdump file.
 *
 * A frame whose code is on file is named at once. Any other waits, for a runtime may write its
 * file late, or only at its exit.
 */
#ifndef RECORD_JIT_H
#define RECORD_JIT_H

#include "record/jit_advice.h"
#include "record/namer.h"
#include "record/task.h"
#include "symbol/jit.h"

/* Zeroed but for the first two fields at first. */
struct jits {
	const struct recorder_options *options;
	struct namer *namer;
	uint64_t event_ns; /* the time of the event in hand, on the source's clock */
	VECTOR(struct jit_process *) processes; /* NULL for each that has ended */
	struct jit_advice advice;
	uint32_t newest_file_frame;
};

void jits_deinit(struct jits *jits);

/* Looks at each new mapping for generated code, or for the marker of a jitdump file. */
void jits_add_mapping(struct jits *jits, struct process *process, struct mapping *mapping,
		      const char *path);

void jits_fork(const struct jits *jits, const struct process *parent, struct process *child);

/* The frame for a `pc` that lies in an OBJECT_JIT mapping. */
uint32_t jits_intern_frame(struct jits *jits, struct process *process, uint64_t pc, bool is_return);

/* For each frame in a file: the process's perf map may name what no symbol does. */
void jits_note_file_frame(struct jits *jits, struct process *process, const struct mapping *mapping,
			  uint32_t frame, uint64_t address);

/* Whether the process has mapped executable memory that is no binary. */
bool jits_generates(const struct jits *jits, const struct process *process);
/* For such a process: the code that its file lists at `pc`, or NULL. */
const struct jit_code *jits_find(const struct jits *jits, const struct process *process,
				 uint64_t pc);
/* Gives each piece of code that its file lists, in turn; NULL when there is no more for now. */
const struct jit_code *jits_next_listed(struct jits *jits, const struct process *process);

/* Names the waiting frames whose code has appeared. */
void jits_flush(struct jits *jits);
/* After a last flush, a new file begins. */
void jits_rotate(struct jits *jits);
/* The process has exited, or is about to exec. `was_read` if a runtime named its frames. */
void jits_end_process(struct jits *jits, struct process *process, bool was_read);

#endif
