/* The ways from a frame to its caller, other than the compact rule. */
#include "unwind/code.h"
#include "unwind/expression.h"

#define ARM_CPSR_THUMB 0x20
/* How much of a leaf's frame is searched for signs that the frame pointer is not its own. */
#define MAX_LEAF_WORDS 64

static bool window_holds(const struct unwind_bytes *bytes, uint64_t address, size_t size)
{
	return bytes->size >= size && address - bytes->address <= bytes->size - size;
}

bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *out)
{
	const struct unwind_bytes *bytes = &walk->stack;
	if (walk->left_copy && !window_holds(bytes, address, walk->word_size)) {
		const struct unwind_space *space = walk->space;
		struct window *window = walk->window;
		bytes = &window->bytes;
		if (space->read_memory && !window_holds(bytes, address, walk->word_size)) {
			/* From the start of the page, which is there if the word is. */
			uint64_t start = address & ~(uint64_t)4095;
			size_t size = space->read_memory(space->context, start, WALK_WINDOW_SIZE,
							 window->room);
			window->bytes = (struct unwind_bytes){ window->room, size, start };
		}
	}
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
		/* In a realigned frame, the address follows a frame pointer that was just popped.
		 */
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

bool walk_follows_call(const struct walk *walk, uint64_t pc, uint64_t *target)
{
	struct unwind_code code = walk_find_code(walk, &pc);
	if (code.kind != UNWIND_CODE_FILE)
		return false;
	uint64_t address = pc - code.bias;
	if (!code_follows_call(walk->registers.arch, code_segment(&code.table->sections, address),
			       address, target))
		return false;
	*target += *target ? code.bias : 0;
	return true;
}

bool walk_is_plausible(const struct walk *walk)
{
	uint64_t pc = walk->registers.pc;
	struct unwind_code code = walk_find_code(walk, &pc);
	if (code.kind != UNWIND_CODE_FILE || !walk->is_return)
		return code.kind != UNWIND_CODE_UNMAPPED;
	const struct rule *rule = table_rule(code.table, pc - code.bias, true);
	return (rule->flags & RULE_AFTER_CALL) || rule->kind == RULE_SIGNAL ||
	       rule->kind == RULE_ROOT;
}

/* Whether a compiler's table covers the code that `pc` returns to. */
static bool returns_to_compiled_code(const struct walk *walk, uint64_t pc)
{
	struct unwind_code code = walk_find_code(walk, &pc);
	return code.kind == UNWIND_CODE_FILE &&
	       !(table_rule(code.table, pc - code.bias, true)->flags & RULE_INFERRED);
}

/*
 * A leaf that sets up no frame pointer leaves its caller's in place, and following that would skip
 * the caller. The sign of it is another return address below the frame record.
 */
static bool leaf_hides_caller(struct walk *walk, uint64_t record, uint64_t return_address)
{
	uint64_t target, value;
	if (walk->is_return || walk->code.kind != UNWIND_CODE_FILE ||
	    !returns_to_compiled_code(walk, return_address))
		return false;
	if (!register_value(walk, walk->info->link_register, 0, &value) &&
	    (value & walk->pc_mask) != walk->registers.pc && value != return_address &&
	    walk_follows_call(walk, value, &target) && returns_to_compiled_code(walk, value))
		return true;
	uint64_t address = walk_stack_pointer(walk);
	for (int i = 0; i < MAX_LEAF_WORDS && address < record; i++, address += walk->word_size)
		if (walk_read_word(walk, address, &value) &&
		    walk_follows_call(walk, value, &target) &&
		    returns_to_compiled_code(walk, value))
			return true;
	return false;
}

/*
 * Code that keeps no frame pointer may still hold that of a function further out, most often of
 * libc's that called main(). A record is certainly another's if it was made in a call of a function
 * that is never left, not even by a jump to this one.
 */
static bool is_record_of_another(const struct walk *walk, uint64_t return_address)
{
	uint64_t target;
	if (walk->code.kind != UNWIND_CODE_FILE ||
	    !walk_follows_call(walk, return_address, &target) || !target)
		return false;
	struct unwind_code code = walk_find_code(walk, &target);
	return code.kind == UNWIND_CODE_FILE && table_is_never_left(code.table, target - code.bias);
}

enum stack_end step_by_frame_pointer(struct walk *walk)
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
	if (leaf_hides_caller(walk, record, pc) || is_record_of_another(walk, pc))
		return STACK_NO_TABLE;

	uint64_t own_pc = walk->registers.pc;
	bool was_return = walk->is_return;
	walk->registers.pc = pc & walk->pc_mask;
	walk->is_return = true;
	if (!walk_is_plausible(walk)) {
		walk->registers.pc = own_pc;
		walk->is_return = was_return;
		return STACK_NO_TABLE;
	}
	walk->registers.known = 0; /* nothing says where the others were saved */
	registers_set(&walk->registers, number, outer_record);
	walk_move(walk, pc, record + 2 * walk->word_size, true);
	walk->stack_pointer_vague = arch == ARCH_ARM64;
	return STEP_TAKEN;
}
