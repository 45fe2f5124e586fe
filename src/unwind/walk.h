/* A walk in progress. It is a value: a copy can try a step, and be thrown away. */
#ifndef UNWIND_WALK_H
#define UNWIND_WALK_H

#include "unwind/table.h"

/* What a step returns when the walk goes on. */
#define STEP_TAKEN STACK_NOT_WALKED

#define WALK_WINDOW_SIZE 8192
#define MAX_GUESSES 3

/* Memory from outside the copy. */
struct window {
	struct unwind_bytes bytes;
	uint8_t room[WALK_WINDOW_SIZE];
};

struct code_point {
	uint64_t pc; /* at run time, with the Thumb bit; 0 if it is not known */
	bool is_return;
};

struct walk {
	/* The current frame. */
	struct registers registers;
	bool is_return;
	bool stack_pointer_vague; /* only a lower bound: a frame record was followed on arm64 */
	struct unwind_code code, previous_code;

	struct code_point callee; /* the frame before, in a guess */

	struct unwind_bytes stack, other_stack;
	struct window *window;
	bool left_copy; /* it may read `other_stack`, and through the window */
	bool read_late; /* it has used the window */
	uint8_t guesses; /* how many it rests on: if any, every link is checked */

	struct unwind_frame *frames;
	size_t count, capacity;

	const struct unwind_space *space;
	const struct arch_info *info;
	struct abi abi;
	unsigned int word_size;
	uint64_t word_mask, pc_mask;
};

static inline uint64_t walk_stack_pointer(const struct walk *walk)
{
	return walk->registers.values[walk->info->stack_pointer];
}

static inline struct code_point walk_point(const struct walk *walk)
{
	return (struct code_point){ walk->registers.pc, walk->is_return };
}

/* Runs `guess`, a copy of a walk one frame on, to its end. STACK_BAD_RULE if a link fails. */
enum stack_end walk_run_guess(struct walk *guess);
/* Runs `guess`, a copy of `walk` one frame on, and makes it the walk if it reaches a root. */
bool walk_adopt_if_whole(struct walk *walk, struct walk *guess);

bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *out);
/* Makes the caller the current frame. */
void walk_move(struct walk *walk, uint64_t pc, uint64_t stack_pointer, bool is_return);
/* Looks up the code at `*pc`, from which it strips any authentication code. */
struct unwind_code walk_find_code(const struct walk *walk, uint64_t *pc);

/* These move to the caller and return STEP_TAKEN, or leave the walk as it was and say why. */
enum stack_end step_by_row(struct walk *walk, const struct row *row);
/* For a row that no table vouches for: the caller's call must be able to have led here. */
enum stack_end step_by_checked_row(struct walk *walk, const struct row *row);
enum stack_end step_by_signal_frame(struct walk *walk, uint32_t context_offset);
enum stack_end step_by_frame_pointer(struct walk *walk);
/* False if no runtime knows this frame. */
bool step_by_runtime(struct walk *walk, enum stack_end *end);
enum stack_end step_in_generated_code(struct walk *walk);
/* Finishes the walk from a frame record that may be a function's further out, and marks the gap. */
bool step_over_gap(struct walk *walk);

/* Whether a call in a file precedes `pc`. `target` is its run-time target, or 0 if indirect. */
bool walk_follows_call(const struct walk *walk, uint64_t pc, uint64_t *target);

/* The function that a call of `target` enters: that itself, unless it is a PLT entry; or 0. */
uint64_t walk_resolve_plt(const struct walk *walk, uint64_t target);
/* Whether a call of `target`, which is 0 if unknown, can have led to `callee`. */
enum link walk_link_from(const struct walk *walk, uint64_t target, struct code_point callee);
/* The same for the call that the current frame is making. */
enum link walk_link(const struct walk *walk, struct code_point callee);

/* For code that no rule covers. It moves to the caller, or returns false. */
bool search_for_entry(struct walk *walk);
/* For UNWIND_STEP_SEARCH. It finishes the walk, or returns false. */
bool search_for_indirect_call(struct walk *walk);
/* For a row that needs a missing register: STEP_TAKEN, STACK_WHOLE or STACK_NO_REGISTER. */
enum stack_end search_for_caller(struct walk *walk, const struct row *row);
/* For a row that failed with `end`: if its CFA is far away, finishes the walk from there. */
enum stack_end step_to_other_stack(struct walk *walk, const struct row *row, enum stack_end end);
/* It finishes the walk, or returns false. */
bool search_for_goroutine(struct walk *walk);

#endif
