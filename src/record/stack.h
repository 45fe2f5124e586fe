/* Turns what a source has of a stack into a stack of the profile. */
#ifndef RECORD_STACK_H
#define RECORD_STACK_H

#include "base/text.h"
#include "record/jit.h"
#include "record/languages.h"
#include "record/namer.h"
#include "record/task.h"

/* A piece of a stack, as it was last read from a live process. */
struct late_read {
	uint32_t pid;
	uint64_t address;
	struct buffer bytes;
};

struct stacks {
	const struct recorder_options *options;
	struct objects *objects;
	struct namer *namer;
	struct jits jits;
	struct languages languages;
	struct space kernel;
	bool kernel_is_mapped; /* so an address outside `kernel` is not the kernel's */
	VECTOR(struct unwind_frame) frames; /* of the stack in hand, leaf first */
	struct late_read late_reads[61];
};

void stacks_deinit(struct stacks *stacks);

void stacks_add_kernel_map(struct stacks *stacks, const struct raw_map *map);
void stacks_add_map(struct stacks *stacks, struct process *process, const struct raw_map *map);
void stacks_fork(struct stacks *stacks, const struct process *parent, struct process *child);
/* The process has exited, or is about to drop its mappings for an exec. */
void stacks_end_process(struct stacks *stacks, struct process *process);

/* STACK_NOT_WALKED, the empty stack, if `raw` holds nothing. */
uint32_t stacks_intern(struct stacks *stacks, struct thread *thread, const struct raw_stack *raw);

/* What the thread's runtime, if it has one, makes of the wait whose stack was just interned. */
struct raw_cause stacks_explain_wait(struct stacks *stacks, const struct thread *thread,
				     const struct raw_cause *cause);

/* A stack of the file before, in the new one; the empty stack unless it was the thread's last. */
uint32_t stacks_rotate(struct stacks *stacks, struct thread *thread, uint32_t old_stack);

/* A label such as "[unsampled]"; under it the user pc of `raw`, unless that is NULL. */
uint32_t stacks_intern_label(struct stacks *stacks, struct thread *thread, const char *label,
			     const struct raw_stack *raw);

#endif
