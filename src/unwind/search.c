/*
 * Finding a caller that no rule leads to. Stacks are littered with old return addresses, so one
 * that looks right is not enough: the code has to say where the frame ends, or every other
 * candidate has to be ruled out.
 */
#include "unwind/code.h"
#include "unwind/machine.h"
#include "unwind/walk.h"

#define MAX_CANDIDATES 256
#define MAX_GENERATED_FRAME_SIZE 4096
#define MAX_GO_FRAME_SIZE 1024

/* The first return address at or above `*slot`. */
static bool next_return_address(struct walk *walk, uint64_t *slot, uint64_t *pc, uint64_t *target)
{
	for (; walk_read_word(walk, *slot, pc); *slot += walk->word_size)
		if (walk_follows_call(walk, *pc, target))
			return true;
	return false;
}

/* Takes the frame for one that a call of `target` made, if it then returns to `pc`. */
static bool step_by_route(struct walk *walk, uint64_t target, uint64_t pc)
{
	struct unwind_code from = walk_find_code(walk, &target);
	uint64_t goal = walk->registers.pc;
	if (from.kind != UNWIND_CODE_FILE || from.table != walk_find_code(walk, &goal).table)
		return false;
	struct known_route route =
		table_route(from.table, target - from.bias, goal - from.bias, walk->is_return);
	if (route.rule.kind == RULE_NONE)
		return false;
	struct row row;
	table_row(from.table, &route.rule, &row);
	struct walk caller = *walk;
	if (step_by_row(&caller, &row) || caller.registers.pc != (pc & walk->pc_mask))
		return false;
	*walk = caller;
	return true;
}

/* The call before the true return address says where the function begins. */
bool search_for_entry(struct walk *walk)
{
	unsigned int link_register = walk->info->link_register;
	uint64_t slot = walk_stack_pointer(walk), pc, target;
	if (!walk->is_return && registers_has(&walk->registers, link_register)) {
		pc = walk->registers.values[link_register];
		if (walk_follows_call(walk, pc, &target) &&
		    step_by_route(walk, walk_resolve_plt(walk, target), pc))
			return true;
	}
	for (int i = 0; i < MAX_CANDIDATES && !walk->left_copy &&
			next_return_address(walk, &slot, &pc, &target);
	     i++, slot += walk->word_size)
		if (step_by_route(walk, walk_resolve_plt(walk, target), pc))
			return true;
	return false;
}

/* Whether the walk is whole if it returns by `slot`, where the frame ends. */
static bool finish_from_slot(struct walk *walk, uint64_t slot, uint64_t pc, bool keeps_pointer)
{
	unsigned int pointer = walk->info->frame_pointer;
	struct walk guess = *walk;
	guess.registers.known &= (uint32_t)keeps_pointer << pointer;
	uint64_t *value = &guess.registers.values[pointer];
	if (*value == slot - walk->word_size)
		walk_read_word(walk, *value, value);
	walk_move(&guess, pc, slot + walk->word_size, true);
	return walk_adopt_if_whole(walk, &guess);
}

/* A file can call generated code only through a pointer. On x86 the frame ends at that call's. */
bool search_for_indirect_call(struct walk *walk)
{
	if (walk->info->link_register != REGISTER_NONE || walk->guesses >= MAX_GUESSES - 1)
		return false;
	uint64_t bottom = walk_stack_pointer(walk), pc, target;
	for (uint64_t slot = bottom;
	     slot - bottom < MAX_GENERATED_FRAME_SIZE && walk_read_word(walk, slot, &pc);
	     slot += walk->word_size)
		if (walk_follows_call(walk, pc, &target) && !target &&
		    (finish_from_slot(walk, slot, pc, true) ||
		     finish_from_slot(walk, slot, pc, false)))
			return true;
	return false;
}

static struct row row_with_depth(const struct walk *walk, const struct row *row, uint32_t depth)
{
	struct row placed = *row;
	placed.cfa = (struct place){ PLACE_IS_REGISTER, walk->info->stack_pointer, (int32_t)depth };
	return placed;
}

/* Whether the frame can be `depth` deep: no link from there to the end of the walk fails. */
static bool may_have_depth(const struct walk *walk, const struct row *row, uint32_t depth)
{
	struct row placed = row_with_depth(walk, row, depth);
	struct walk guess = *walk;
	if (step_by_row(&guess, &placed))
		return false;
	enum stack_end end = walk_run_guess(&guess);
	return end != STACK_BAD_RULE && end != STACK_NO_MAPPING;
}

/* Whether `pc` is in code, and follows a direct call of `callee` unless that is 0. */
static bool is_candidate(const struct walk *walk, uint64_t pc, uint64_t callee)
{
	uint64_t target;
	return callee ? walk_follows_call(walk, pc, &target) && target == callee :
			walk_find_code(walk, &pc).kind != UNWIND_CODE_UNMAPPED;
}

/*
 * After alloca() or a realignment, the code gives only bounds for the frame. The true return
 * address lies within them and passes every check, so if only one does, it is that.
 */
static bool eliminate_depths(struct walk *walk, const struct row *row, uint64_t entry,
			     struct known_route route)
{
	bool bounded = route.slack != SLACK_UNBOUNDED;
	/* Else any indirect call further out, such as that of main(), might be this one's. */
	bool only_called = !bounded && entry && !table_address_is_taken(walk->code.table, entry);
	uint64_t bottom = walk_stack_pointer(walk), pc;
	int32_t return_offset = row->registers[row->return_register].offset;
	uint32_t found = 0, candidates = 0;
	for (uint32_t depth = MAX(route.depth, walk->word_size);
	     (!bounded || depth <= route.depth + route.slack) && depth <= walk->stack.size;
	     depth += walk->word_size) {
		if (!walk_read_word(walk, bottom + depth + return_offset, &pc) ||
		    !is_candidate(walk, pc, only_called ? entry + walk->code.bias : 0))
			continue;
		if (++candidates > MAX_CANDIDATES)
			return false;
		if (!may_have_depth(walk, row, depth))
			continue;
		if (found)
			return false;
		found = depth;
	}
	/* Only a walk that ends at a first frame shows that the copy holds every candidate. */
	struct row placed = row_with_depth(walk, row, found);
	struct walk guess = *walk;
	return found && !step_by_row(&guess, &placed) && walk_adopt_if_whole(walk, &guess);
}

/* For code without a table: the nearest entry before it that some call on the stack names. */
static uint64_t entry_from_calls(struct walk *walk)
{
	uint64_t slot = walk_stack_pointer(walk), pc, target, entry = 0;
	for (int i = 0; i < MAX_CANDIDATES && next_return_address(walk, &slot, &pc, &target);
	     i++, slot += walk->word_size)
		if (target > entry && target <= walk->registers.pc &&
		    walk_link_from(walk, target, walk_point(walk)) == LINK_SEEN)
			entry = target;
	return entry ? entry - walk->code.bias : 0;
}

/* The row's CFA is not known, but the code from the function's entry says where that is. */
static enum stack_end search_for_frame(struct walk *walk, const struct row *row)
{
	uint64_t address = walk->registers.pc - walk->code.bias;
	uint64_t entry = table_entry_of(walk->code.table, address, walk->is_return);
	if (!entry && search_for_entry(walk))
		return STEP_TAKEN;
	entry = entry ?: entry_from_calls(walk);
	struct known_route route = { .slack = SLACK_UNBOUNDED };
	if (entry)
		route = table_route(walk->code.table, entry, address, walk->is_return);
	if (!route.slack) {
		struct row placed = row_with_depth(walk, row, route.depth);
		return step_by_checked_row(walk, &placed) ? STACK_NO_REGISTER : STEP_TAKEN;
	}
	return walk->guesses < MAX_GUESSES - 1 && eliminate_depths(walk, row, entry, route) ?
		       STACK_WHOLE :
		       STACK_NO_REGISTER;
}

/*
 * Puts the function at `entry` between the leaf and `pc`, if it has a call that can have led to the
 * leaf, and its frame there ends just where `pc` is kept. The call is shown only if it is certain.
 * To take nearer return addresses for litter, it must be seen to lead there.
 */
static bool step_through_function(struct walk *walk, const struct row *row, uint64_t entry,
				  uint64_t pc, bool is_nearest)
{
	struct unwind_code code = walk_find_code(walk, &entry);
	if (code.kind != UNWIND_CODE_FILE)
		return false;
	struct call_list calls = table_calls(code.table, entry - code.bias);
	struct walk found = *walk;
	uint64_t site = 0;
	bool vague = !calls.complete;
	for (uint32_t i = 0; i < calls.count; i++) {
		uint64_t candidate =
			code.table->return_addresses.items[calls.first + i] + code.bias;
		struct walk guess = *walk;
		guess.guesses++;
		registers_set(&guess.registers, row->return_register, candidate);
		if (candidate == site || step_by_checked_row(&guess, row))
			continue;
		bool is_seen = walk_link(&guess, walk_point(walk)) == LINK_SEEN;
		if ((!is_seen && !is_nearest) || !step_by_route(&guess, entry, pc))
			continue;
		vague |= site || !is_seen;
		site = candidate;
		found = guess;
	}
	if (!site)
		return false;
	found.guesses--;
	found.callee.pc = 0;
	found.frames[found.count++] =
		(struct unwind_frame){ code_address(walk->registers.arch, vague ? entry : site), 0,
				       !vague };
	return walk_adopt_if_whole(walk, &found);
}

/*
 * After an indirect call, no code says how large the frame between the leaf and `pc` is. On arm64
 * it counts if its record lies at the very bottom, at `slot` - 8, with no room for litter below.
 */
static bool step_through_gap(struct walk *walk, uint64_t slot, uint64_t pc)
{
	uint64_t record;
	if (!walk_read_word(walk, slot - 8, &record))
		return false;
	struct walk guess = *walk;
	guess.registers.known = 0;
	guess.callee.pc = 0;
	walk_move(&guess, pc, slot + 8, true);
	registers_set(&guess.registers, walk->info->frame_pointer, record);
	guess.stack_pointer_vague = true;
	guess.frames[guess.count++] = (struct unwind_frame){ 0 };
	return walk_adopt_if_whole(walk, &guess);
}

/*
 * The leaf's return address is only in the link register. The stack still holds that of its
 * caller, and the call before that one names the function in between.
 */
static bool search_past_link_register(struct walk *walk, const struct row *row)
{
	uint64_t bottom = walk_stack_pointer(walk) + row->cfa.offset, slot = bottom, pc, target;
	for (int i = 0; i < MAX_CANDIDATES && walk->count < walk->capacity &&
			next_return_address(walk, &slot, &pc, &target);
	     i++, slot += walk->word_size) {
		uint64_t function = walk_resolve_plt(walk, target);
		bool is_bare = walk->registers.arch == ARCH_ARM64 && slot == bottom + 8;
		if (function ? step_through_function(walk, row, function, pc, !i) :
			       is_bare && step_through_gap(walk, slot, pc))
			return true;
	}
	return false;
}

enum stack_end search_for_caller(struct walk *walk, const struct row *row)
{
	if (walk->left_copy || walk->stack_pointer_vague)
		return STACK_NO_REGISTER;
	enum place_kind return_place = row->registers[row->return_register].kind;
	if (return_place == PLACE_AT_CFA)
		return search_for_frame(walk, row);
	bool lacks_link_register = return_place == PLACE_SAME && !walk->is_return &&
				   row->cfa.kind == PLACE_IS_REGISTER &&
				   row->cfa.base == walk->info->stack_pointer &&
				   walk->info->link_register != REGISTER_NONE;
	return lacks_link_register && walk->guesses < MAX_GUESSES - 1 &&
			       search_past_link_register(walk, row) ?
		       STACK_WHOLE :
		       STACK_NO_REGISTER;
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
	uint64_t record = walk->registers.values[frame_pointer], bias = walk->code.bias, pc;
	uint64_t function =
		table_entry_of(walk->code.table, walk->registers.pc - bias, walk->is_return) + bias;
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
