/*
 * Generated code is unwound by the runtime that made it, or else by its frame pointer. That is not
 * yet its own in a prologue, and no longer in an epilogue, where following it would skip the
 * caller. The instructions tell which.
 */
#include "unwind/code.h"
#include "unwind/walk.h"

#define LOOK_AHEAD 24
/* A stub that sets no frame pointer has its return address among this many words. */
#define MAX_STUB_WORDS 3

struct pattern {
	const char *bytes; /* '?' matches any */
	uint8_t size;
	uint8_t pushed; /* how far the stack pointer is below the return address */
};

#define PATTERN(bytes, pushed)                   \
	{                                        \
		bytes, sizeof(bytes) - 1, pushed \
	}

static const struct pattern x86_64_patterns[] = {
	PATTERN("\x55\x48\x89\xe5", 0), /* push %rbp; mov %rsp, %rbp */
	PATTERN("\x48\x89\xe5", 8),
	PATTERN("\x48\x8b\x59?\xf6\x43??\x0f\x85????\x55", 0), /* V8 asks if it is still valid */
	PATTERN("\xf6\x43??\x0f\x85????\x55", 0),
	PATTERN("\x0f\x85????\x55\x48\x89\xe5", 0),
	PATTERN("\x55\x48\x8b\xec", 0), /* the JVM encodes the move another way */
	PATTERN("\x48\x8b\xec", 8),
	PATTERN("\x89\x84\x24????\x55", 0), /* the JVM tests the stack's limit first */
	PATTERN("\x49\x3b\xa7????\x0f\x87????\xc3", 0), /* and polls for a safepoint last */
	PATTERN("\x0f\x87????\xc3", 0),
	PATTERN("\xc3", 0), /* ret */
	PATTERN("\xc2?\x00", 0),
	/* CPython's trampoline. */
	PATTERN("\xf3\x0f\x1e\xfa\x48\x83\xec\x08\xff\xd1", 0),
	PATTERN("\x48\x83\xec\x08\xff\xd1", 0), /* sub $8, %rsp; call *%rcx */
	PATTERN("\xff\xd1\x48\x83\xc4\x08\xc3", 8),
	PATTERN("\x48\x83\xc4\x08\xc3", 8), /* add $8, %rsp; ret */
	{ 0 },
};

static const struct pattern arm64_patterns[] = {
	PATTERN("\xfd\x7b\xbf\xa9", 0), /* stp x29, x30, [sp, #-16]! */
	PATTERN("\xc0\x03\x5f\xd6", 0), /* ret */
	{ 0 },
};

bool unwind_code_is_trampolines(const uint8_t bytes[UNWIND_TRAMPOLINE_SIZE])
{
	static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
	return memmem(bytes, UNWIND_TRAMPOLINE_SIZE, trampoline, sizeof(trampoline) - 1);
}

/* The instructions at the pc, if they are known to run without a frame of their own. */
static const struct pattern *frameless_pattern(const struct walk *walk)
{
	const struct unwind_space *space = walk->space;
	enum arch arch = walk->registers.arch;
	if (!space->read_memory || (arch != ARCH_X86_64 && arch != ARCH_ARM64))
		return NULL;
	uint8_t bytes[LOOK_AHEAD];
	size_t size = space->read_memory(space->context, walk->registers.pc, sizeof(bytes), bytes);
	for (const struct pattern *pattern = arch == ARCH_ARM64 ? arm64_patterns : x86_64_patterns;
	     pattern->size; pattern++)
		if (code_matches(&(struct unwind_bytes){ bytes, size }, 0, pattern->bytes,
				 pattern->size))
			return pattern;
	return NULL;
}

static bool step_without_frame(struct walk *walk, int32_t pushed)
{
	bool pushes_return = walk->info->link_register == REGISTER_NONE;
	struct row row =
		row_from_stack_pointer(walk->registers.arch, pushes_return ? pushed + 8 : 0);
	if (pushes_return)
		row.registers[row.return_register] = (struct place){ PLACE_AT_CFA, 0, -8 };
	return !step_by_checked_row(walk, &row);
}

/* Whether a call precedes `pc`, in a file or in generated code. */
static bool is_return_address(const struct walk *walk, uint64_t pc)
{
	const struct unwind_space *space = walk->space;
	uint64_t target;
	if (walk_find_code(walk, &pc).kind != UNWIND_CODE_ANONYMOUS || !space->read_memory)
		return walk_follows_call(walk, pc, &target);
	uint8_t bytes[8];
	struct unwind_bytes code = { bytes, 0, pc - sizeof(bytes) };
	code.size = space->read_memory(space->context, code.address, sizeof(bytes), bytes);
	/* The target of a direct call on x86 lies outside these few bytes. */
	return code_follows_call(walk->registers.arch, &code, pc, &target) ||
	       (walk->info->link_register == REGISTER_NONE &&
		code_matches(&code, pc - 5, "\xe8", 1));
}

/* Whether the innermost code may have no frame of its own, so that `caller` is its caller's. */
static bool may_be_frameless(struct walk *walk, const struct walk *caller)
{
	unsigned int link_register = walk->info->link_register;
	uint64_t value, target;
	if (link_register != REGISTER_NONE) {
		/* A call of its own would have left an address in generated code there. */
		value = walk->registers.values[link_register] & walk->pc_mask;
		return registers_has(&walk->registers, link_register) &&
		       value != caller->registers.pc && walk_follows_call(walk, value, &target);
	}
	uint64_t slot = walk_stack_pointer(walk),
		 record = walk_stack_pointer(caller) - 2 * walk->word_size;
	for (int i = 0; i < MAX_STUB_WORDS && slot < record; i++, slot += walk->word_size)
		if (walk_read_word(walk, slot, &value) && is_return_address(walk, value))
			return true;
	return false;
}

static enum stack_end step_by_runtimes_frame_pointer(struct walk *walk)
{
	struct walk caller = *walk;
	enum stack_end end = step_by_frame_pointer(&caller);
	if (end)
		return end;
	if (!walk->is_return && caller.count < caller.capacity && may_be_frameless(walk, &caller)) {
		caller.frames[caller.count++] = (struct unwind_frame){ 0 };
		caller.callee.pc = 0;
	}
	*walk = caller;
	return STEP_TAKEN;
}

bool step_by_runtime(struct walk *walk, enum stack_end *end)
{
	const struct unwind_space *space = walk->space;
	if (!space->step_generated || walk->code.kind == UNWIND_CODE_TRAMPOLINES)
		return false;
	struct unwind_step step = { walk->registers, walk->is_return, &walk->stack };
	if (walk->code.kind == UNWIND_CODE_FILE)
		step.file_address = walk->registers.pc - walk->code.bias;
	enum unwind_step_result result = space->step_generated(space->context, &step);
	walk->frames[walk->count - 1].note = step.note;
	if (result == UNWIND_STEP_SEARCH) {
		*end = STACK_WHOLE;
		return search_for_indirect_call(walk);
	}
	if (result != UNWIND_STEP_TAKEN) {
		*end = result == UNWIND_STEP_OUT_OF_BYTES ? STACK_OUT_OF_BYTES : STACK_NO_TABLE;
		return result != UNWIND_STEP_DECLINED;
	}
	/* Only an innermost function can be without a frame, so the walk cannot go round. */
	uint64_t stack_pointer = step.registers.values[walk->info->stack_pointer];
	*end = stack_pointer < walk_stack_pointer(walk) + walk->is_return ? STACK_BAD_RULE :
									    STEP_TAKEN;
	if (*end == STEP_TAKEN) {
		walk->registers = step.registers;
		walk_move(walk, step.registers.pc, stack_pointer, true);
	}
	return true;
}

enum stack_end step_in_generated_code(struct walk *walk)
{
	enum stack_end end;
	if (step_by_runtime(walk, &end))
		return end;
	const struct pattern *pattern = walk->is_return ? NULL : frameless_pattern(walk);
	if (pattern && step_without_frame(walk, pattern->pushed))
		return STEP_TAKEN;
	if (walk->code.kind != UNWIND_CODE_TRAMPOLINES)
		return step_by_runtimes_frame_pointer(walk);
	if (walk->is_return && step_without_frame(walk, 8))
		return STEP_TAKEN;
	return walk->is_return ? STACK_OUT_OF_BYTES : STACK_NO_TABLE;
}
