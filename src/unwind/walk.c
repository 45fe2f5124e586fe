#include "unwind/walk.h"

#include "unwind/code.h"
#include "unwind/machine.h"

/* A handler's frames are never this far from those that it interrupted, on the same stack. */
#define MAX_SIGNAL_FRAME_SIZE 65536
#define SMALLEST_PAGE_SIZE 4096

static ALWAYS_INLINE bool code_holds(const struct unwind_code *code, uint64_t pc)
{
	return pc - code->start < code->end - code->start;
}

static struct unwind_code ask_for_code(const struct walk *walk, uint64_t pc)
{
	struct unwind_code code = { 0 };
	walk->space->find_code(walk->space->context, pc, &code);
	if (code.kind == UNWIND_CODE_FILE &&
	    (!code.table || code.table->sections.arch != walk->registers.arch))
		code.kind = UNWIND_CODE_UNREADABLE;
	return code;
}

struct unwind_code walk_find_code(const struct walk *walk, uint64_t *pc)
{
	*pc &= walk->pc_mask;
	if (code_holds(&walk->code, *pc))
		return walk->code;
	if (code_holds(&walk->previous_code, *pc))
		return walk->previous_code;
	struct unwind_code code = ask_for_code(walk, *pc);
	if (code.kind != UNWIND_CODE_UNMAPPED || walk->registers.arch != ARCH_ARM64)
		return code;

	/* Where the kernel has narrower addresses, the authentication code reaches further down. */
	static const uint8_t address_bits[] = { 47, 42, 39 };
	for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
		uint64_t stripped = *pc & ((UINT64_C(1) << address_bits[i]) - 1);
		if (stripped == *pc)
			continue;
		struct unwind_code found = ask_for_code(walk, stripped);
		if (found.kind != UNWIND_CODE_UNMAPPED) {
			*pc = stripped;
			return found;
		}
	}
	return code;
}

static void enter_code(struct walk *walk)
{
	struct unwind_code code = walk_find_code(walk, &walk->registers.pc);
	walk->previous_code = walk->code;
	walk->code = code;
}

/* Adds the current frame and those above it. */
static enum stack_end walk_run(struct walk *walk);

enum stack_end walk_run_guess(struct walk *guess)
{
	guess->guesses++;
	return walk_run(guess);
}

bool walk_adopt_if_whole(struct walk *walk, struct walk *guess)
{
	if (walk_run_guess(guess) != STACK_WHOLE)
		return false;
	*walk = *guess;
	return true;
}

static enum stack_end step_out_of_handler(struct walk *walk, const struct rule *rule)
{
	/* No call precedes a trampoline: pc - 1 would name whatever lies before it. */
	walk->frames[walk->count - 1].is_return = false;
	struct walk interrupted = *walk;
	enum stack_end end = step_by_signal_frame(&interrupted, rule->context_offset);
	if (end)
		return end;
	uint64_t stack_pointer = walk_stack_pointer(&interrupted);
	if (stack_pointer - walk_stack_pointer(walk) - 1 < MAX_SIGNAL_FRAME_SIZE &&
	    stack_pointer - walk->stack.address < walk->stack.size) {
		*walk = interrupted;
		return STEP_TAKEN;
	}
	if (walk->guesses)
		return STACK_OUT_OF_BYTES;

	/* The other stack is read later than the sample was taken, and may have changed since. */
	size_t count = walk->count;
	interrupted.left_copy = true;
	if (walk_adopt_if_whole(walk, &interrupted))
		return STACK_WHOLE;
	walk->count = MIN(interrupted.count, count + 1); /* the interrupted pc is certain */
	return STACK_OUT_OF_BYTES;
}

/* On ARM, handlers may return into a page that the kernel maps, and that has no file. */
static enum stack_end step_without_file(struct walk *walk)
{
	const struct unwind_space *space = walk->space;
	uint64_t pc = walk->registers.pc;
	if (walk->registers.arch == ARCH_ARM && space->read_memory &&
	    walk->code.end - walk->code.start <= 4096) {
		uint8_t bytes[8];
		struct unwind_bytes code = { bytes, 0, code_address(ARCH_ARM, pc) };
		code.size = space->read_memory(space->context, code.address, sizeof(bytes), bytes);
		struct rule rule;
		if (code_recognize(ARCH_ARM, &code, pc, true, &rule) && rule.kind == RULE_SIGNAL)
			return step_out_of_handler(walk, &rule);
	}
	return step_in_generated_code(walk);
}

/* A trace goes astray after a call that never returns, if data or another function follows it. */
static enum stack_end step_by_prologue(struct walk *walk)
{
	const struct rule *rule = table_prologue_rule(
		walk->code.table, walk->registers.pc - walk->code.bias, walk->is_return);
	if (rule->kind == RULE_NONE)
		return STACK_NO_TABLE;
	struct row row;
	table_row(walk->code.table, rule, &row);
	return step_by_checked_row(walk, &row);
}

static enum stack_end step_without_rule(struct walk *walk)
{
	enum stack_end end;
	if (step_by_runtime(walk, &end))
		return end;
	end = step_by_frame_pointer(walk);
	if (!end || search_for_entry(walk))
		return STEP_TAKEN;
	return step_over_gap(walk) ? STACK_WHOLE : end;
}

static enum stack_end step_by_table(struct walk *walk, const struct rule *rule)
{
	struct row row;
	table_row(walk->code.table, rule, &row);
	if (rule->flags & RULE_GO_SWITCH) {
		if (!walk->is_return && !step_by_checked_row(walk, &row))
			return STEP_TAKEN;
		return search_for_goroutine(walk) ? STACK_WHOLE : STACK_OUT_OF_BYTES;
	}
	bool inferred = rule->flags & RULE_INFERRED;
	enum stack_end end;
	if (inferred && walk->is_return && step_by_runtime(walk, &end))
		return end;
	end = inferred ? step_by_checked_row(walk, &row) : step_by_row(walk, &row);
	/* Some assembly keeps its CFA in the red zone, which no copy includes. */
	bool cfa_lost = end == STACK_OUT_OF_BYTES && row.cfa.kind == PLACE_IS_EXPRESSION;
	if (end && !cfa_lost && (!inferred || end == STACK_OUT_OF_BYTES))
		end = step_to_other_stack(walk, &row, end);
	if (end == STACK_WHOLE)
		return end;
	if (end == STACK_NO_REGISTER || cfa_lost) {
		enum stack_end found = search_for_caller(walk, &row);
		if (found != STACK_NO_REGISTER)
			return found;
	}
	/* A missing link register is no sign that the trace went astray. */
	bool in_link_register = row.registers[row.return_register].kind == PLACE_SAME;
	if (!end || !inferred || end == STACK_OUT_OF_BYTES ||
	    (end == STACK_NO_REGISTER && in_link_register))
		return end;
	enum stack_end other = step_by_prologue(walk) ? step_without_rule(walk) : STEP_TAKEN;
	return stack_end_is_truncated(other) ? end : other;
}

/* Everything but a compact rule on a stack that is all there. */
static __attribute__((noinline)) enum stack_end step_slowly(struct walk *walk)
{
	if (walk->guesses && walk_link(walk, walk->callee) == LINK_NONE)
		return STACK_BAD_RULE;
	walk->callee = walk_point(walk);
	switch (walk->code.kind) {
	case UNWIND_CODE_UNMAPPED:
		return STACK_NO_MAPPING;
	case UNWIND_CODE_UNREADABLE:
		return STACK_NO_BINARY;
	case UNWIND_CODE_ANONYMOUS:
	case UNWIND_CODE_TRAMPOLINES:
		return step_without_file(walk);
	case UNWIND_CODE_FILE:
		break;
	}
	const struct registers *registers = &walk->registers;
	uint64_t address = registers->pc - walk->code.bias;
	struct rule rule = *table_rule(walk->code.table, address, walk->is_return);
	/* swapcontext(3) starts a context by returning to its function. */
	if ((rule.flags & RULE_AT_ENTRY) && walk->count == 2) {
		walk->is_return = walk->frames[1].is_return = false;
		rule = *table_rule(walk->code.table, address, false);
	}
	/* The frames of the C code are on the system stack, and nothing here leads to them. */
	if (rule.flags & RULE_GO_CALLBACK) {
		walk->frames[walk->count - 1] =
			(struct unwind_frame){ .read_late = walk->read_late };
		walk->callee.pc = 0;
	}
	/* Register 0 holds the result of a system call on every architecture. */
	if ((rule.flags & RULE_MAY_BE_CHILD) && registers_has(registers, 0) &&
	    !registers->values[0])
		return STACK_WHOLE;
	switch (rule.kind) {
	case RULE_ROOT:
		/* A context returns to the very start of a function that never called it. */
		if (rule.flags & RULE_INFERRED)
			walk->frames[walk->count - 1].is_return = false;
		return STACK_WHOLE;
	case RULE_DAMAGED:
		return STACK_BAD_RULE;
	case RULE_SIGNAL:
		return step_out_of_handler(walk, &rule);
	case RULE_NONE:
		return step_without_rule(walk);
	default:
		return step_by_table(walk, &rule);
	}
}

static ALWAYS_INLINE uint64_t load_word(const uint8_t *block, size_t index, unsigned int size)
{
	struct cursor c = { .data = block + index * size, .size = size };
	return cursor_word(&c, size);
}

/*
 * The tuned path. Takes compact rules for as long as they apply within one mapping, and returns
 * true at the first frame outside it, which it has not added, or false at a frame that it has
 * added but cannot leave.
 */
static ALWAYS_INLINE bool run_compact_rules(struct walk *walk, const unsigned int word_size)
{
	struct unwind_table *table = walk->code.table;
	const struct unwind_code code = walk->code;
	const struct unwind_bytes stack = walk->stack;
	const unsigned int sp_number = walk->info->stack_pointer;
	const uint64_t pc_mask = walk->pc_mask;
	const uint64_t address_mask = code_address(walk->registers.arch, UINT64_MAX);
	uint64_t *values = walk->registers.values, pc = walk->registers.pc, sp = values[sp_number];
	uint32_t known = walk->registers.known;
	struct unwind_frame *frame = walk->frames + walk->count;
	const struct unwind_frame *last = walk->frames + walk->capacity - 1;
	bool is_return = walk->is_return, left_mapping = false;

	while (!left_mapping) {
		*frame++ = (struct unwind_frame){ pc & address_mask, sp, is_return };
		const struct rule *rule = table_rule(table, pc - code.bias, is_return);
		if (rule->kind != RULE_COMPACT || (rule->flags & ~RULE_AFTER_CALL) ||
		    frame > last || !(known >> rule->cfa_register & 1))
			break;
		uint64_t base = rule->cfa_register == sp_number ? sp : values[rule->cfa_register];
		uint64_t cfa = base + rule->cfa_offset, block = cfa + rule->block_offset;
		uint64_t offset = block - stack.address;
		if (cfa <= sp || block < sp || offset > stack.size ||
		    rule->block_words * word_size > stack.size - offset)
			break;
		const uint8_t *words = stack.data + offset, *index = rule->saved_words;
		pc = load_word(words, rule->return_word, word_size) & pc_mask;
		for (uint32_t saved = rule->saved; saved; saved &= saved - 1)
			values[__builtin_ctz(saved)] = load_word(words, *index++, word_size);
		known |= rule->saved;
		sp = cfa;
		is_return = true;
		left_mapping = !code_holds(&code, pc);
	}
	walk->count = frame - walk->frames;
	walk->registers.known = known;
	walk_move(walk, pc, sp, is_return);
	return left_mapping;
}

static bool run_quickly(struct walk *walk)
{
	return walk->word_size == 8 ? run_compact_rules(walk, 8) : run_compact_rules(walk, 4);
}

/*
 * Coroutine libraries mark the first frame with a return address of 0. But a copy also has zeros
 * for a page that could not be read, as in the middle of a fault on it.
 */
static bool is_marked_as_first(const struct walk *walk)
{
	if (walk->registers.pc || walk->guesses || walk->count < 2)
		return false;
	const struct unwind_bytes *stack = &walk->stack;
	uint64_t last = walk_stack_pointer(walk) - 1;
	if (last - stack->address >= stack->size)
		return true;
	uint64_t page = last / SMALLEST_PAGE_SIZE * SMALLEST_PAGE_SIZE;
	for (uint64_t at = MAX(page, stack->address); at <= last; at++)
		if (stack->data[at - stack->address])
			return true;
	return false;
}

static enum stack_end walk_run(struct walk *walk)
{
	for (;;) {
		if (!code_holds(&walk->code, walk->registers.pc))
			enter_code(walk);
		if (walk->code.kind == UNWIND_CODE_UNMAPPED && walk->is_return)
			return is_marked_as_first(walk) ? STACK_WHOLE : STACK_NO_MAPPING;
		if (walk->count == walk->capacity)
			return STACK_TOO_DEEP;

		if (walk->code.kind != UNWIND_CODE_FILE || walk->guesses ||
		    walk->stack_pointer_vague) {
			walk->frames[walk->count++] = (struct unwind_frame){
				code_address(walk->registers.arch, walk->registers.pc),
				walk_stack_pointer(walk), walk->is_return, walk->read_late
			};
		} else if (run_quickly(walk)) {
			continue;
		}
		enum stack_end end = step_slowly(walk);
		if (end)
			return end;
	}
}

/*
 * Neither perf events nor /proc say whether the innermost frame runs Thumb code. Goes by the look
 * of the code, and returns whether it had to.
 */
static bool guess_state(struct walk *walk)
{
	uint64_t pc = walk->registers.pc;
	if (walk->registers.arch != ARCH_ARM || pc & 1)
		return false;
	struct unwind_code code = walk_find_code(walk, &pc);
	if (code.kind != UNWIND_CODE_FILE)
		return false;
	uint64_t address = pc - code.bias;
	walk->registers.pc |=
		code_looks_like_thumb(code_segment(&code.table->sections, address), address);
	return true;
}

/* Tries the other instruction set where the guessed one leads nowhere. */
static enum stack_end run_in_either_state(struct walk *walk)
{
	struct walk other = *walk;
	other.registers.pc ^= 1;
	enum stack_end end = walk_run(walk);
	/* Misread code may yet seem to return by the link register, which gives a second frame. */
	if (end == STACK_WHOLE || walk->count > 2 || other.registers.pc & 2)
		return end;
	struct unwind_frame last = walk->frames[walk->count - 1];
	if (walk_adopt_if_whole(walk, &other))
		return STACK_WHOLE;
	walk->frames[walk->count - 1] = last;
	return end;
}

/* Hand-written tables are sometimes wrong. When a leaf's leads nowhere, ask its code. */
static bool retry_from_leaf(struct walk *walk, const struct registers *registers)
{
	struct walk guess = *walk;
	guess.registers = *registers;
	guess.is_return = guess.stack_pointer_vague = false;
	enter_code(&guess);
	if (guess.code.kind != UNWIND_CODE_FILE)
		return false;
	guess_state(&guess);
	guess.callee = walk_point(&guess);
	const struct rule *rule =
		table_traced_rule(guess.code.table, guess.registers.pc - guess.code.bias);
	if (rule->kind == RULE_NONE)
		return false;
	struct row row;
	table_row(guess.code.table, rule, &row);
	return !step_by_row(&guess, &row) && walk_adopt_if_whole(walk, &guess);
}

/* On x86, a precise sample of a call may have the registers from after it. */
static void undo_call(struct walk *walk)
{
	enum { MAX_CALL_SIZE = 8 };
	uint64_t pc = walk->registers.pc, top, target;
	if (walk->info->link_register != REGISTER_NONE ||
	    !walk_read_word(walk, walk_stack_pointer(walk), &top) ||
	    top - pc - 1 >= MAX_CALL_SIZE || !walk_follows_call(walk, top, &target))
		return;
	struct unwind_code code = walk_find_code(walk, &pc);
	struct machine m = machine_at(walk->registers.arch, pc - code.bias);
	if (code.kind == UNWIND_CODE_FILE && machine_step(&m, &code.table->sections) == FLOW_CALL &&
	    m.pc + code.bias == top)
		walk_move(walk, pc, walk_stack_pointer(walk) + walk->word_size, false);
}

/*
 * So may that of any other instruction. If it changes the frame, both readings are guesses, and
 * a wrong one would take some other word for the return address.
 */
static enum stack_end run_precise(struct walk *walk)
{
	enter_code(walk);
	if (walk->code.kind != UNWIND_CODE_FILE)
		return walk_run(walk);
	uint64_t pc = walk->registers.pc;
	struct machine m = machine_at(walk->registers.arch, pc - walk->code.bias);
	enum flow flow = machine_step(&m, &walk->code.table->sections);
	if (m.computed || value_is_original(m.registers[m.stack_pointer], m.stack_pointer))
		return walk_run(walk);

	struct walk before = *walk, after = *walk;
	after.registers.pc = m.pc + walk->code.bias;
	bool whole = (flow == FLOW_NEXT && walk_adopt_if_whole(walk, &after)) ||
		     walk_adopt_if_whole(walk, &before);
	walk->frames[0] = (struct unwind_frame){ pc, walk_stack_pointer(&before) };
	walk->count = MAX(walk->count, 1);
	return whole ? STACK_WHOLE : STACK_NO_REGISTER;
}

enum stack_end unwind_walk(const struct unwind_space *space, const struct unwind_thread *thread,
			   struct unwind_frame *frames, size_t capacity, size_t *count)
{
	const struct registers *registers = thread->registers;
	const struct arch_info *info = arch_info(registers->arch);
	struct window window;
	window.bytes = (struct unwind_bytes){ 0 };
	struct walk walk = {
		.registers = *registers,
		.other_stack = thread->other_stack,
		.window = &window,
		.frames = frames,
		.capacity = capacity,
		.space = space,
		.info = info,
		.abi = abi_of(registers->arch),
		.word_size = info->word_size,
		.word_mask = info->word_size == 4 ? UINT32_MAX : UINT64_MAX,
	};
	walk.pc_mask = registers->arch == ARCH_ARM64 ? (UINT64_C(1) << 48) - 1 : walk.word_mask;
	if (!registers_has(registers, info->stack_pointer)) {
		uint64_t pc = code_address(registers->arch, registers->pc);
		frames[0] = (struct unwind_frame){ pc };
		*count = 1;
		return STACK_NO_USER_STATE;
	}
	walk.stack = (struct unwind_bytes){ thread->stack, thread->stack ? thread->stack_size : 0,
					    walk_stack_pointer(&walk) };
	undo_call(&walk);
	enum stack_end end;
	if (thread->precise && info->link_register == REGISTER_NONE)
		end = run_precise(&walk);
	else
		end = guess_state(&walk) ? run_in_either_state(&walk) : walk_run(&walk);
	if ((end == STACK_NO_MAPPING || end == STACK_BAD_RULE || end == STACK_OUT_OF_BYTES) &&
	    walk.count == 1 && retry_from_leaf(&walk, registers))
		end = STACK_WHOLE;
	*count = walk.count;
	return end;
}
