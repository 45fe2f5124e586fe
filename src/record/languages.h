/* Attaches runtimes (runtime/runtime.h) to processes, and puts what they find in the profile. */
#ifndef RECORD_LANGUAGES_H
#define RECORD_LANGUAGES_H

#include "record/task.h"
#include "runtime/runtime.h"

/* A runtime, and the user who chose its source paths. */
struct language_origin {
	const struct runtime *runtime;
	uid_t author;
	uint32_t object; /* in the profile; 0 until a frame lies in it */
};

DEFINE_MAP(language_process_map, const struct process *, struct language_process *);

/* Zeroed but for the first field at first. */
struct languages {
	struct tasks *tasks;
	struct language_process_map processes; /* only those that have a runtime */
	struct runtime_functions functions;
	VECTOR(struct language_origin) origins;
	struct index_map frames; /* in the profile, by function and line */
	struct string_table problems; /* that the profile has been told of */
	uint64_t generator_attached_ns; /* when the last runtime that generates code was found */
	struct runtime_stack stack; /* the one in hand */
	VECTOR(uint64_t) addresses; /* for its runtime_sample */
};

void languages_deinit(struct languages *languages);

/* Looks at each new mapping for a runtime's binary. */
void languages_add_mapping(struct languages *languages, const struct process *process,
			   const struct mapping *mapping);
void languages_fork(struct languages *languages, const struct process *parent,
		    const struct process *child);
/* Returns whether a runtime could read the process's frames. */
bool languages_end_process(struct languages *languages, const struct process *process);
/* A new file begins. */
void languages_rotate(struct languages *languages);

/* NULL for a process without a runtime. */
struct language_process *languages_find(const struct languages *languages,
					const struct process *process);

/* See runtime.own_heap; NULL if the process has none. */
const char *languages_own_heap(const struct languages *languages, const struct process *process);

/* See unwind_space.step_generated. */
enum unwind_step_result languages_step(const struct language_process *process,
				       const struct object *file, struct unwind_step *step);
/* Leaves the frames in `languages->stack`. It may rename the thread. */
void languages_read_stack(struct languages *languages, struct language_process *process,
			  struct thread *thread, const struct runtime_sample *sample);
uint32_t languages_intern_frame(struct languages *languages, uint32_t function, uint32_t line);

/* What a wait means to the thread's runtime, if it has one. `time_ns` is on the source's clock. */
struct raw_cause languages_explain_wait(struct languages *languages, const struct thread *thread,
					const struct raw_cause *cause, uint64_t time_ns);
/* Returns whether the process has a runtime with goroutines. */
bool languages_poll_goroutines(struct languages *languages, const struct process *process,
			       const struct goroutine_visitor *visitor);
/* The address of the global lock that a futex word is a part of; or else that of the word. */
uint64_t languages_lock_around(struct languages *languages, const struct thread *thread,
			       uint64_t futex_address);
/* What a runtime has called the lock at this address, or NULL. */
const char *languages_lock_name(const struct languages *languages, const struct process *process,
				uint64_t address);
/* Whether the wait is for an interpreter's global lock. If so, appends the holds around it. */
bool languages_find_holds(const struct languages *languages, const struct thread *thread,
			  const struct sample *wait, struct lock_holds *out);

#endif
