#include "runtime/v8/step.h"

enum { RBP = 6, RSP = 7 };

static uint64_t stack_word(const struct unwind_step *step, uint64_t address)
{
	uint64_t word;
	return runtime_stack_word(step->stack, address, 8, &word) ? word : 0;
}

static bool can_step(const struct unwind_step *step)
{
	return step->registers.arch == ARCH_X86_64 && registers_has(&step->registers, RBP);
}

static enum unwind_step_result move(struct unwind_step *step, uint64_t pc, uint64_t stack_pointer,
				    uint64_t frame)
{
	struct registers *registers = &step->registers;
	if (!pc || stack_pointer <= registers->values[RSP])
		return UNWIND_STEP_DECLINED;
	registers->known = 0;
	registers->pc = pc;
	registers_set(registers, RBP, frame);
	registers_set(registers, RSP, stack_pointer);
	return UNWIND_STEP_TAKEN;
}

/* By the return address in `slot`, or if that is 0 by the frame pointer. */
static enum unwind_step_result move_to_caller(struct unwind_step *step, uint64_t slot)
{
	uint64_t frame = step->registers.values[RBP];
	return slot ? move(step, stack_word(step, slot), slot + 8, frame) :
		      move(step, stack_word(step, frame + 8), frame + 16, stack_word(step, frame));
}

/* Where these bytes first are in the 64 or fewer from `from` up to `to`; else 0. */
static uint64_t find_bytes(const struct v8_heap *heap, uint64_t from, uint64_t to,
			   const char *wanted)
{
	uint8_t bytes[64];
	size_t size = (size_t)MIN(to - from, sizeof(bytes));
	runtime_read(heap->process, from, size, bytes);
	const uint8_t *found = memmem(bytes, size, wanted, strlen(wanted));
	return found ? from + (uint64_t)(found - bytes) : 0;
}

/* Baseline code begins by calling a builtin, which builds its frame. */
static enum unwind_step_result step_in_baseline(struct v8_codes *codes, const struct v8_code *code,
						struct unwind_step *step)
{
	const struct registers *registers = &step->registers;
	uint64_t top = registers->values[RSP], frame = registers->values[RBP];
	bool in_prologue = code->positions.count && (int64_t)(registers->pc - code->start) <=
							    code->positions.items[0].code_offset;
	/* The frame is the caller's if it is another function's, or ends with a return address. */
	bool is_frameless = in_prologue && (stack_word(step, frame + (uint64_t)V8_SLOT_BYTECODE) !=
						    code->bytecode ||
					    v8_code_known_at(codes, stack_word(step, top) - 1));
	return move_to_caller(step, is_frameless ? top : 0);
}

/*
 * Optimised code ends in one of two ways, the second if it was given more arguments than it takes:
 *
 *     mov %rbp, %rsp; pop %rbp; cmp; jg 1f; ret $N
 *  1: pop %r10; lea (%rsp,%rcx,8), %rsp; push %r10; ret
 */
static enum unwind_step_result step_in_optimised(const struct v8_heap *heap,
						 const struct v8_code *code,
						 struct unwind_step *step)
{
	enum { EPILOGUE_REACH = 24, R10 = 10 };
	const struct registers *registers = &step->registers;
	uint64_t pc = registers->pc, top = registers->values[RSP];
	uint64_t push = find_bytes(heap, code->start, code->end, "\x55\x48\x89\xe5");
	if (push && pc <= push + 1)
		return move_to_caller(step, pc <= push ? top : top + 8);

	uint64_t leave = find_bytes(heap, pc - EPILOGUE_REACH, pc, "\x48\x8b\xe5\x5d");
	if (!leave || find_bytes(heap, leave, pc, "\x41\x52\xc3"))
		return move_to_caller(step, 0);
	uint64_t pop = find_bytes(heap, leave, leave + EPILOGUE_REACH, "\x41\x5a\x48\x8d");
	if (!pop)
		return move_to_caller(step, find_bytes(heap, leave, pc, "\xc2") ? 0 : top);
	if (pc <= pop || find_bytes(heap, pop, pc, "\x41\x52"))
		return move_to_caller(step, top);
	return registers_has(registers, R10) ?
		       move(step, registers->values[R10], top + 8, registers->values[RBP]) :
		       UNWIND_STEP_LOST;
}

enum unwind_step_result v8_step_in_generated(struct v8_codes *codes, struct unwind_step *step)
{
	const struct v8_code *code =
		can_step(step) ? v8_code_at(codes, step->registers.pc - step->is_return) : NULL;
	if (code && code->kind == V8_CODE_BASELINE)
		return step_in_baseline(codes, code, step);
	if (code && code->kind == V8_CODE_OPTIMISED && !step->is_return)
		return step_in_optimised(codes->heap, code, step);
	uint64_t marker = stack_word(step, step->registers.values[RBP] + (uint64_t)V8_SLOT_CONTEXT);
	if (can_step(step) && marker == codes->heap->layout->wasm_marker)
		return move_to_caller(step, 0);
	return UNWIND_STEP_DECLINED;
}

/* Whether the call before `address` is of the builtin that holds `pc`, as far as nearness tells. */
static bool calls_near(const struct v8_heap *heap, uint64_t address, uint64_t pc)
{
	enum { CALL = 0xe8, CALL_SIZE = 5, BUILTIN_SIZE_MAX = 16384 };
	uint64_t bytes = runtime_read_number(heap->process, address - CALL_SIZE, 8);
	return (uint8_t)bytes == CALL &&
	       pc - (address + (uint64_t)(int32_t)(bytes >> 8)) < BUILTIN_SIZE_MAX;
}

/* Whether `address` is in the code that runs the JavaScript frame at the frame pointer. */
static bool runs_frame(struct v8_codes *codes, const struct unwind_step *step, uint64_t address)
{
	struct v8_heap *heap = codes->heap;
	uint64_t frame = step->registers.values[RBP];
	uint64_t bytecode = stack_word(step, frame + (uint64_t)V8_SLOT_BYTECODE);
	/* The builtins may be mapped twice, so this goes by the copy that is running. */
	if (v8_is_builtin(heap->layout, address - step->registers.pc + step->file_address))
		return v8_type(heap, bytecode) == heap->layout->types.bytecode;
	const struct v8_code *code = v8_code_known_at(codes, address - 1);
	if (!code || code->kind != V8_CODE_OPTIMISED)
		return code && code->kind == V8_CODE_BASELINE && code->bytecode == bytecode;
	uint64_t closure = stack_word(step, frame + (uint64_t)V8_SLOT_CLOSURE);
	uint32_t function = v8_function_of(codes->functions, v8_closure_shared(heap, closure)).id;
	return !function || function == code->function.id;
}

/* Where the return address of an innermost builtin is, if it has no frame; else 0. */
static uint64_t builtin_return_slot(struct v8_codes *codes, const struct unwind_step *step)
{
	enum { PUSHED_WORDS_MAX = 24 };
	uint64_t slot = step->registers.values[RSP], frame = step->registers.values[RBP];
	/* Between push %rbp and mov %rsp, %rbp. */
	if (stack_word(step, slot) == frame)
		return slot + 8;
	if (calls_near(codes->heap, stack_word(step, slot), step->registers.pc))
		return slot;
	if (!v8_is_object(stack_word(step, frame + (uint64_t)V8_SLOT_CONTEXT)))
		return 0;
	for (int i = 0; i < PUSHED_WORDS_MAX && slot < frame + (uint64_t)V8_SLOT_CLOSURE;
	     i++, slot += 8)
		if (runs_frame(codes, step, stack_word(step, slot)))
			return slot;
	return 0;
}

enum unwind_step_result v8_step_in_builtin(struct v8_codes *codes, struct unwind_step *step)
{
	if (!can_step(step) || !v8_is_builtin(codes->heap->layout, step->file_address))
		return UNWIND_STEP_DECLINED;
	return move_to_caller(step, step->is_return ? 0 : builtin_return_slot(codes, step));
}
