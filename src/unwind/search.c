/*
 * Searching a stack for a caller that no rule leads to. Stacks are littered with old return
 * addresses, so a candidate counts only if a walk from it, checked at every frame, reaches a root.
 */
#include "unwind/code.h"
#include "unwind/trace.h"
#include "unwind/walk.h"

#define MAX_GUESSES 3
#define MAX_CANDIDATES 32
#define MAX_GO_FRAME_SIZE 1024

/* The run-time start of the current frame's function, with the Thumb bit; or 0. */
static uint64_t function_start(const struct walk *walk)
{
	uint64_t pc = code_address(walk->registers.arch, walk->registers.pc), start, end;
	if (!unwind_table_function_range(walk->code.table, pc - walk->is_return - walk->code.bias,
					 &start, &end))
		return 0;
	return start + walk->code.bias + (walk->registers.pc - pc);
}

static uint32_t frame_size(const struct walk *walk, uint64_t function)
{
	struct unwind_code code = walk_find_code(walk, &function);
	return code.kind == UNWIND_CODE_FILE ? table_frame_size(code.table, function - code.bias) :
					       0;
}

/* The first return address at or above `*slot`. */
static bool next_return_address(struct walk *walk, uint64_t *slot, uint64_t *pc, uint64_t *target)
{
	for (; walk_read_word(walk, *slot, pc); *slot += walk->word_size)
		if (walk_follows_call(walk, *pc, target))
			return true;
	return false;
}

static bool try_return_slot(struct walk *walk, const struct row *row, uint64_t slot)
{
	struct walk guess = *walk;
	uint64_t cfa = slot - row->registers[row->return_register].offset;
	struct row placed = *row;
	placed.cfa = (struct place){ PLACE_IS_REGISTER, walk->info->stack_pointer,
				     (int32_t)(cfa - walk_stack_pointer(walk)) };
	return !step_by_row(&guess, &placed) && walk_adopt_if_whole(walk, &guess);
}

/* Whether a call of `target` can have led to the current frame, if only through jumps. */
static bool may_lead_here(const struct walk *walk, uint64_t target)
{
	struct unwind_code code = walk_find_code(walk, &target);
	if (code.kind != UNWIND_CODE_FILE)
		return false;
	uint64_t start = target - code.bias;
	return trace_is_stub(&code.table->sections, start) ||
	       (code.table == walk->code.table &&
		table_leads_to(code.table, start, walk->registers.pc - walk->code.bias));
}

/* The CFA is not known. The prologue says how far up it is, but for alloca() and realignment. */
static bool search_for_frame(struct walk *walk, const struct row *row)
{
	uint64_t function = function_start(walk), bottom = walk_stack_pointer(walk);
	uint64_t first = bottom + frame_size(walk, function);
	if (walk->info->link_register != REGISTER_NONE)
		first = MAX(bottom, first + row->registers[row->return_register].offset);

	uint64_t slot = first, pc, target;
	for (int i = 0; i < MAX_CANDIDATES && next_return_address(walk, &slot, &pc, &target);
	     i++, slot += walk->word_size) {
		bool fits = !target || target == function || (function && slot == first) ||
			    may_lead_here(walk, target);
		if (fits && try_return_slot(walk, row, slot))
			return true;
	}
	return false;
}

/*
 * The leaf's return address is only in the link register. The stack still holds that of its
 * caller, and the call before that one names the function in between, unless it is indirect.
 */
static bool search_past_link_register(struct walk *walk, const struct row *row)
{
	uint64_t bottom = walk_stack_pointer(walk) + row->cfa.offset, slot = bottom, pc, target;
	bool arm64 = walk->registers.arch == ARCH_ARM64;
	for (int i = 0; i < MAX_CANDIDATES && walk->count < walk->capacity &&
			next_return_address(walk, &slot, &pc, &target);
	     i++, slot += walk->word_size) {
		uint64_t above = slot + walk->word_size, record;
		struct walk guess = *walk;
		guess.registers.known = 0;
		walk_move(&guess, pc, above, true);
		if (arm64) {
			if (!walk_read_word(walk, slot - 8, &record))
				continue;
			registers_set(&guess.registers, walk->info->frame_pointer, record);
			guess.stack_pointer_vague = true;
		} else if (above - bottom < frame_size(walk, target)) {
			continue;
		}
		void *cookie = walk_find_code(walk, &target).cookie;
		guess.frames[guess.count++] =
			(struct unwind_frame){ code_address(walk->registers.arch, target), cookie };
		if (walk_adopt_if_whole(walk, &guess))
			return true;
	}
	return false;
}

bool search_for_caller(struct walk *walk, const struct row *row)
{
	if (walk->guesses >= MAX_GUESSES - 1 || walk->left_copy)
		return false;
	enum place_kind return_place = row->registers[row->return_register].kind;
	if (return_place == PLACE_AT_CFA)
		return search_for_frame(walk, row);
	return return_place == PLACE_SAME && !walk->is_return &&
	       row->cfa.kind == PLACE_IS_REGISTER && row->cfa.base == walk->info->stack_pointer &&
	       walk->info->link_register != REGISTER_NONE && search_past_link_register(walk, row);
}

/* Whether the Go function that `pc`, found at `slot`, returns to keeps its frame record there. */
static bool has_record_at(const struct walk *walk, uint64_t pc, uint64_t slot, uint64_t record)
{
	struct unwind_code code = walk_find_code(walk, &pc);
	const struct rule *rule = table_rule(code.table, pc - code.bias, true);
	return rule->kind == RULE_COMPACT && slot + rule->cfa_offset - walk->word_size == record;
}

static bool calls_function(const struct walk *walk, uint64_t pc, uint64_t function)
{
	uint64_t target;
	return walk_follows_call(walk, pc, &target) && target == function;
}

/*
 * Go switches to the system stack without touching the frame pointer, which still points into the
 * goroutine's stack: at the switching function's own record, or at its caller's.
 */
bool search_for_goroutine(struct walk *walk)
{
	unsigned int frame_pointer = walk->info->frame_pointer;
	if (walk->guesses >= MAX_GUESSES || walk->word_size != 8 ||
	    !registers_has(&walk->registers, frame_pointer))
		return false;
	uint64_t record = walk->registers.values[frame_pointer], function = function_start(walk),
		 pc;
	struct walk guess = *walk;
	guess.left_copy = true;
	for (uint64_t below = 0; below < MAX_GO_FRAME_SIZE; below += 8) {
		uint64_t slot = record + 8 - below, outer_record = record;
		if (!walk_read_word(&guess, slot, &pc))
			return false;
		if (!calls_function(walk, pc, function) ||
		    !(below ? has_record_at(walk, pc, slot, record) :
			      walk_read_word(&guess, record, &outer_record)))
			continue;
		registers_set(&guess.registers, frame_pointer, outer_record);
		walk_move(&guess, pc, slot + 8, true);
		guess.stack_pointer_vague = walk->registers.arch == ARCH_ARM64;
		return walk_adopt_if_whole(walk, &guess);
	}
	return false;
}
