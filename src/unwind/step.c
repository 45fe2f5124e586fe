/* The ways from a frame to its caller, other than the compact rule. */
#include "unwind/code.h"
#include "unwind/expression.h"

#define ARM_CPSR_THUMB 0x20
/* A frame that seems larger ends on another stack, or at least is not worth copying. */
#define HUGE_FRAME_SIZE 16384

static bool window_holds(const struct unwind_bytes *bytes, uint64_t address, size_t size)
{
	return bytes->size >= size && address - bytes->address <= bytes->size - size;
}

/* Outside the copy of the stack that the thread is on. */
static const struct unwind_bytes *other_bytes_at(struct walk *walk, uint64_t address)
{
	if (window_holds(&walk->other_stack, address, walk->word_size))
		return &walk->other_stack;
	const struct unwind_space *space = walk->space;
	struct window *window = walk->window;
	if (space->read_stack && !window_holds(&window->bytes, address, walk->word_size)) {
		/* From the start of the page, which is there if the word is. */
		uint64_t start = address & ~(uint64_t)4095;
		size_t size =
			space->read_stack(space->context, start, WALK_WINDOW_SIZE, window->room);
		window->bytes = (struct unwind_bytes){ window->room, size, start };
	}
	walk->read_late = true;
	return &window->bytes;
}

bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *out)
{
	const struct unwind_bytes *bytes = &walk->stack;
	if (walk->left_copy && !window_holds(bytes, address, walk->word_size))
		bytes = other_bytes_at(walk, address);
	struct cursor c = cursor_at(bytes, address);
	*out = cursor_word(&c, walk->word_size);
	return !c.failed;
}

void walk_move(struct walk *walk, uint64_t pc, uint64_t stack_pointer, bool is_return)
{
	walk->registers.pc = pc & walk->pc_mask;
	registers_set(&walk->registers, walk->info->stack_pointer, stack_pointer);
	if (is_return)
		walk->registers.known &= ~(1U << walk->abi.return_register);
	walk->is_return = is_return;
	walk->stack_pointer_vague = false;
}

static enum stack_end find_cfa(struct walk *walk, const struct row *row, uint64_t *cfa)
{
	if (row->cfa.kind == PLACE_IS_EXPRESSION)
		return expression_evaluate(walk, &row->cfa, NULL, cfa);

	unsigned int base = row->cfa.base;
	int64_t offset = row->cfa.offset;
	const struct place *record = &row->registers[walk->info->frame_pointer];
	if (walk->stack_pointer_vague && base == walk->info->stack_pointer &&
	    record->kind == PLACE_AT_CFA) {
		/* The frame pointer points at where the function saved its caller's. */
		base = walk->info->frame_pointer;
		offset = -(int64_t)record->offset;
	}
	if (!registers_has(&walk->registers, base))
		return STACK_NO_REGISTER;
	*cfa = (walk->registers.values[base] + offset) & walk->word_mask;
	return STEP_TAKEN;
}

static enum stack_end register_value(const struct walk *walk, unsigned int number, int32_t offset,
				     uint64_t *out)
{
	if (!registers_has(&walk->registers, number))
		return STACK_NO_REGISTER;
	*out = (walk->registers.values[number] + offset) & walk->word_mask;
	return STEP_TAKEN;
}

static enum stack_end restore_register(struct walk *walk, const struct row *row,
				       unsigned int number, uint64_t cfa, uint64_t *out)
{
	const struct place *place = &row->registers[number];
	uint64_t address = (cfa + place->offset) & walk->word_mask;
	bool popped = false;
	switch (place->kind) {
	case PLACE_SAME:
		return register_value(walk, number, 0, out);
	case PLACE_IS_REGISTER:
		return register_value(walk, place->base, place->offset, out);
	case PLACE_IS_CFA:
		*out = address;
		return STEP_TAKEN;
	case PLACE_IS_EXPRESSION:
		return expression_evaluate(walk, place, &cfa, out);
	case PLACE_AT_EXPRESSION: {
		enum stack_end end = expression_evaluate(walk, place, &cfa, &address);
		if (end)
			return end;
		/* In a realigned frame, the address follows a frame pointer just popped. */
		popped = row->cfa.kind == PLACE_IS_REGISTER && address >= cfa &&
			 number != row->return_register;
		break;
	}
	case PLACE_AT_CFA:
		break;
	default:
		return STACK_NO_REGISTER;
	}
	/* Compilers do not say when an epilogue pops a register: its place is then below sp. */
	popped |= address < walk_stack_pointer(walk);
	if (popped && !walk->is_return && !row->interrupted)
		return register_value(walk, number, 0, out);
	return walk_read_word(walk, address, out) ? STEP_TAKEN : STACK_OUT_OF_BYTES;
}

enum stack_end step_by_row(struct walk *walk, const struct row *row)
{
	uint64_t cfa = 0, pc = 0;
	enum stack_end end = find_cfa(walk, row, &cfa);
	if (!end)
		end = restore_register(walk, row, row->return_register, cfa, &pc);
	if (end)
		return end;

	struct registers caller = walk->registers;
	registers_set(&caller, walk->info->stack_pointer, cfa);
	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (row->registers[number].kind == PLACE_SAME)
			continue;
		uint64_t value = 0;
		if (restore_register(walk, row, number, cfa, &value))
			caller.known &= ~(1U << number);
		else
			registers_set(&caller, number, value);
	}
	/* Only an innermost function can be without a frame, so the walk cannot go round. */
	uint64_t stack_pointer = caller.values[walk->info->stack_pointer];
	if (!row->interrupted && stack_pointer < walk_stack_pointer(walk) + walk->is_return)
		return STACK_BAD_RULE;
	walk->registers = caller;
	walk_move(walk, pc, stack_pointer, !row->interrupted);
	return STEP_TAKEN;
}

enum stack_end step_by_checked_row(struct walk *walk, const struct row *row)
{
	struct walk caller = *walk;
	enum stack_end end = step_by_row(&caller, row);
	if (end)
		return end;
	if (walk_link(&caller, walk_point(walk)) == LINK_NONE)
		return STACK_NO_TABLE;
	*walk = caller;
	return STEP_TAKEN;
}

enum stack_end step_to_other_stack(struct walk *walk, const struct row *row, enum stack_end end)
{
	uint64_t cfa;
	struct walk guess = *walk;
	if (walk->guesses >= MAX_GUESSES || find_cfa(&guess, row, &cfa) ||
	    cfa - walk_stack_pointer(walk) < HUGE_FRAME_SIZE)
		return end;
	/* A step only goes up, so this one starts from below the CFA. */
	struct row placed = *row;
	placed.cfa =
		(struct place){ PLACE_IS_REGISTER, walk->info->stack_pointer, HUGE_FRAME_SIZE };
	registers_set(&guess.registers, walk->info->stack_pointer, cfa - HUGE_FRAME_SIZE);
	guess.stack_pointer_vague = false;
	guess.left_copy = true;
	bool whole = !step_by_row(&guess, &placed) && walk_adopt_if_whole(walk, &guess);
	return whole ? STACK_WHOLE : STACK_OUT_OF_BYTES;
}

#define SKIP REGISTER_NONE
#define PC 0xfe
#define CPSR 0xfd

/* The words of each struct sigcontext, by DWARF number. */
static const struct {
	uint8_t count;
	uint8_t words[33];
} contexts[ARCH_COUNT] = {
	[ARCH_X86_64] = { 17, { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, PC } },
	[ARCH_X86] = { 15, { SKIP, SKIP, SKIP, SKIP, 7, 6, 5, 4, 3, 2, 1, 0, SKIP, SKIP, PC } },
	[ARCH_ARM64] = { 33, { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
			       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC } },
	[ARCH_ARM] = { 17, { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, PC, CPSR } },
};

enum stack_end step_by_signal_frame(struct walk *walk, uint32_t context_offset)
{
	enum arch arch = walk->registers.arch;
	struct registers interrupted = { .arch = arch };
	uint64_t address = walk_stack_pointer(walk) + context_offset;
	for (size_t i = 0; i < contexts[arch].count; i++, address += walk->word_size) {
		uint8_t number = contexts[arch].words[i];
		uint64_t value;
		if (!walk_read_word(walk, address, &value))
			return STACK_OUT_OF_BYTES;
		if (number == PC)
			interrupted.pc = value;
		else if (number == CPSR)
			interrupted.pc |= !!(value & ARM_CPSR_THUMB);
		else if (number != SKIP)
			registers_set(&interrupted, number, value);
	}
	walk->registers = interrupted;
	walk_move(walk, interrupted.pc, walk_stack_pointer(walk), false);
	return STEP_TAKEN;
}

/*
 * Code that sets up no frame pointer leaves in place that of a function further out, and following
 * that would skip callers. Each of those has a return address below the frame record.
 */
static bool may_hide_caller(struct walk *walk, uint64_t record, uint64_t return_address)
{
	uint64_t target, value;
	if (!walk->is_return && !register_value(walk, walk->info->link_register, 0, &value) &&
	    (value & walk->pc_mask) != walk->registers.pc &&
	    (value & walk->pc_mask) != return_address && walk_follows_call(walk, value, &target) &&
	    walk_link_from(walk, target, walk_point(walk)) != LINK_NONE)
		return true;
	for (uint64_t address = walk_stack_pointer(walk); address < record;
	     address += walk->word_size)
		if (!walk_read_word(walk, address, &value) ||
		    (walk_follows_call(walk, value, &target) &&
		     walk_link_from(walk, target, walk_point(walk)) != LINK_NONE))
			return true;
	return false;
}

static enum stack_end follow_record(struct walk *walk, struct walk *caller)
{
	enum arch arch = walk->registers.arch;
	unsigned int number = frame_pointer_at(arch, walk->registers.pc);
	uint64_t record, outer_record, pc, stack_pointer = walk_stack_pointer(walk);
	if (register_value(walk, number, 0, &record))
		return STACK_NO_REGISTER;
	if (record < stack_pointer || record % walk->word_size)
		return STACK_NO_TABLE;
	if (!walk_read_word(walk, record, &outer_record) ||
	    !walk_read_word(walk, record + walk->word_size, &pc)) {
		/* Just past the copy it is likely a frame; far away it is some other number. */
		return record - stack_pointer < 1 << 20 ? STACK_OUT_OF_BYTES : STACK_NO_TABLE;
	}

	*caller = *walk;
	caller->registers.known = 0; /* nothing says where the others were saved */
	registers_set(&caller->registers, number, outer_record);
	walk_move(caller, pc, record + 2 * walk->word_size, true);
	caller->stack_pointer_vague = arch == ARCH_ARM64;
	return STEP_TAKEN;
}

enum stack_end step_by_frame_pointer(struct walk *walk)
{
	struct walk caller;
	enum stack_end end = follow_record(walk, &caller);
	if (end)
		return end;
	enum link link = walk_link(&caller, walk_point(walk));
	uint64_t record = walk_stack_pointer(&caller) - 2 * walk->word_size;
	/* Runtimes keep frame pointers so that they can be profiled; other code may not. */
	if (link == LINK_NONE || (link == LINK_POSSIBLE && walk->code.kind == UNWIND_CODE_FILE &&
				  may_hide_caller(walk, record, caller.registers.pc)))
		return STACK_NO_TABLE;
	*walk = caller;
	return STEP_TAKEN;
}

bool step_over_gap(struct walk *walk)
{
	struct walk caller;
	if (walk->guesses >= MAX_GUESSES || walk->count == walk->capacity ||
	    follow_record(walk, &caller))
		return false;
	caller.frames[caller.count++] = (struct unwind_frame){ .read_late = walk->read_late };
	caller.callee.pc = 0;
	return walk_adopt_if_whole(walk, &caller);
}
