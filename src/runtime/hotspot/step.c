/*
 * A frame that is making a call is complete: a compiled one has its blob's size, and an interpreted
 * one a frame pointer. The innermost frame may be half built, or belong to a stub that nothing
 * describes. For that one, each way that it can have been called is tried, the likeliest first, and
 * counts only if it leads to a caller that makes sense. The layouts are those of frame_x86.hpp and
 * frame_aarch64.hpp in HotSpot.
 */
#include "runtime/hotspot/step.h"

#include "base/search.h"
#include "base/text.h"
#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/instructions.h"
#include "runtime/hotspot/methods.h"
#include "unwind/code.h"

/* Below an interpreted frame's frame pointer. */
#define SENDER_SP_OFFSET 8
#define METHOD_OFFSET 24

#define PROLOGUE_SIZE_MAX 256
#define LOOP_ENTRY_PROLOGUE_SIZE 64
/* How far from its caller's an adapter or a method entry may have moved the stack pointer. */
#define ARGUMENTS_SIZE_MAX 4096
#define STUB_FRAME_SIZE_MAX 8192
#define STUB_PUSHES_MAX 4
#define CALLERS_CHECKED 4
#define CODELETS_MAX 1024

/* How the interpreter uses the registers, by their DWARF numbers. */
struct convention {
	uint8_t method, bytecode; /* the first only on entry */
	uint8_t bytecode_offset; /* where a frame keeps the second during a call */
	/* What may hold the caller's stack pointer, on the way in or out. */
	uint8_t sender_sps[4];
	/* On x86-64, what may hold the return address once it has been popped. */
	uint8_t return_addresses[2];
};

static const struct convention x86_64_convention = {
	3, 13, 64, { 13, 3, REGISTER_NONE, REGISTER_NONE }, { 0, 13 },
};
static const struct convention arm64_convention = {
	12, 22, 72, { 19, 13, 9, 20 }, { REGISTER_NONE, REGISTER_NONE },
};

struct caller {
	uint64_t pc, sp, fp;
};

struct stepper {
	struct hotspot *vm;
	struct unwind_step *step;
	enum arch arch;
	const struct convention *convention;
	uint64_t pc, sp, fp; /* the last is 0 if it is not known */
	bool out_of_bytes;
	struct caller caller; /* the result */
};

static uint64_t register_value(const struct stepper *s, unsigned int number)
{
	return registers_has(&s->step->registers, number) ? s->step->registers.values[number] : 0;
}

/* 0 outside the copy. */
static uint64_t stack_word(const struct stepper *s, uint64_t address)
{
	uint64_t word;
	runtime_stack_word(s->step->stack, address, 8, &word);
	return word;
}

/* On arm64 it may carry an authentication code. */
static uint64_t plain_pc(uint64_t pc)
{
	return pc & ((UINT64_C(1) << 48) - 1);
}

static bool is_past_copy(const struct stepper *s, uint64_t address)
{
	return address > s->step->stack->address + s->step->stack->size;
}

static struct caller caller_by_record(const struct stepper *s, uint64_t record)
{
	return (struct caller){ plain_pc(stack_word(s, record + 8)), record + 16,
				stack_word(s, record) };
}

static struct caller caller_by_shape(const struct stepper *s, struct frame_shape shape)
{
	uint64_t sp = s->sp + shape.size;
	if (shape.has_record)
		return caller_by_record(s, sp - 16);
	uint64_t pc = s->arch == ARCH_ARM64 ? register_value(s, arch_info(s->arch)->link_register) :
					      stack_word(s, sp - 8);
	return (struct caller){ plain_pc(pc), sp, s->fp };
}

static struct unwind_bytes read_code(const struct stepper *s, uint64_t start, size_t size,
				     uint8_t *room)
{
	return (struct unwind_bytes){ room,
				      runtime_read(s->vm->process, start, size, room) ? size : 0,
				      start };
}

static bool follows_call(const struct stepper *s, uint64_t pc)
{
	uint8_t room[8];
	uint64_t target;
	struct unwind_bytes code = read_code(s, pc - sizeof(room), sizeof(room), room);
	/* The target of a direct call on x86 lies outside these few bytes. */
	return code_follows_call(s->arch, &code, pc, &target) ||
	       (s->arch == ARCH_X86_64 && code_matches(&code, pc - 5, "\xe8", 1));
}

static const struct java_method *method_of_frame(const struct stepper *s, uint64_t fp)
{
	return hotspot_find_method(s->vm, stack_word(s, fp - METHOD_OFFSET));
}

/* Whether `caller` is a frame in generated code that is making a call, as are the next few. */
static bool is_calling(const struct stepper *s, struct caller caller)
{
	for (int depth = 0; depth < CALLERS_CHECKED; depth++) {
		const struct blob *blob = hotspot_find_blob(s->vm, caller.pc);
		/* Once the process has ended, code that was never seen cannot be looked at. */
		if (!blob)
			return depth && hotspot_find_heap(s->vm, caller.pc) && !vm_is_alive(s->vm);
		if (caller.sp < s->sp)
			return false;
		if (caller.pc == s->vm->call_stub_return)
			return caller.fp >= caller.sp;
		if (blob->kind == BLOB_INTERPRETER)
			return caller.fp >= caller.sp &&
			       (is_past_copy(s, caller.fp) ? depth :
							     !!method_of_frame(s, caller.fp));
		if (blob->kind != BLOB_COMPILED)
			return blob->kind == BLOB_CONTINUATION || follows_call(s, caller.pc);
		if (caller.sp % 16 || (!hotspot_describes_call(blob, caller.pc) &&
				       caller.pc < blob->stubs && !follows_call(s, caller.pc)))
			return false;
		if (is_past_copy(s, caller.sp + blob->frame_size))
			break;
		caller = caller_by_record(s, caller.sp + blob->frame_size - 16);
	}
	return true;
}

static bool try_caller(struct stepper *s, struct caller caller)
{
	if (!is_calling(s, caller))
		return false;
	s->caller = caller;
	return true;
}

/* For a frame that is certainly complete. */
static bool take_caller(struct stepper *s, struct caller caller)
{
	s->caller = caller;
	s->out_of_bytes = is_past_copy(s, caller.sp) && caller.sp - s->sp < (1 << 20);
	return !s->out_of_bytes && caller.pc && caller.sp > s->sp;
}

/* A compiled caller's frame starts where it was before the arguments were moved about. */
static bool try_moved_caller(struct stepper *s, struct caller caller)
{
	for (size_t i = 0; i < ARRAY_SIZE(s->convention->sender_sps); i++) {
		uint64_t sp = register_value(s, s->convention->sender_sps[i]);
		if (sp - s->sp < ARGUMENTS_SIZE_MAX &&
		    try_caller(s, (struct caller){ caller.pc, sp, caller.fp }))
			return true;
	}
	return try_caller(s, caller);
}

/* Between two methods: in an adapter, or on the way into or out of the interpreter. */
static bool leave_transition(struct stepper *s)
{
	if (try_moved_caller(s, caller_by_shape(s, hotspot_no_frame(s->arch))))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(s->convention->return_addresses); i++) {
		uint64_t pc = register_value(s, s->convention->return_addresses[i]);
		if (try_moved_caller(s, (struct caller){ pc, s->sp, s->fp }))
			return true;
	}
	return false;
}

static bool leave_stub(struct stepper *s, const struct blob *blob)
{
	bool has_fp = s->fp >= s->sp && s->fp - s->sp < STUB_FRAME_SIZE_MAX;
	struct caller by_fp = caller_by_record(s, s->fp);
	/* On x86-64 the barrier at a method's entry pushes -1 before it builds its frame. */
	if (stack_word(s, s->fp + 8) == UINT64_MAX)
		by_fp = (struct caller){ stack_word(s, s->fp + 16), s->fp + 24, by_fp.fp };
	struct caller by_size = caller_by_shape(s, (struct frame_shape){ blob->frame_size, true });
	if (s->step->is_return)
		return blob->frame_size ? take_caller(s, by_size) :
					  s->fp >= s->sp && take_caller(s, by_fp);

	/* In a stub without a frame, the frame pointer may be that of an interpreted method. */
	has_fp = has_fp && !method_of_frame(s, s->fp);
	struct caller frameless = caller_by_shape(s, hotspot_no_frame(s->arch));
	if (has_fp && s->arch == ARCH_ARM64 && by_fp.pc == frameless.pc && try_caller(s, by_fp))
		return true;
	if (try_caller(s, frameless) || (has_fp && try_caller(s, by_fp)) ||
	    (blob->frame_size && try_caller(s, by_size)) ||
	    try_caller(s, caller_by_record(s, s->sp)))
		return true;
	for (uint32_t pushed = 1; s->arch == ARCH_X86_64 && pushed <= STUB_PUSHES_MAX; pushed++)
		if (try_caller(s, caller_by_shape(s, (struct frame_shape){ 8 + 8 * pushed })))
			return true;
	/* The JVM's own functions call a few stubs, and the one through which they enter Java. */
	if (!hotspot_find_heap(s->vm, frameless.pc) && blob->end - blob->code < 256 &&
	    follows_call(s, frameless.pc)) {
		s->caller = frameless;
		return true;
	}
	return has_fp && !hotspot_find_heap(s->vm, by_fp.pc) && follows_call(s, by_fp.pc) &&
	       take_caller(s, by_fp);
}

/*
 * A virtual thread that resumes gets only its innermost frames back from the heap, and the last of
 * those returns to a stub. Above it lie its arguments, and then the frame that mounted the thread.
 */
static bool leave_resumed_frames(struct stepper *s)
{
	s->step->note = hotspot_intern_label(s->vm, "[callers kept in the heap]");
	for (uint64_t offset = 0; offset < ARGUMENTS_SIZE_MAX; offset += 16)
		if (try_caller(s, caller_by_record(s, (s->sp + 15) / 16 * 16 + offset)))
			return true;
	return false;
}

static void read_interpreter(struct hotspot *vm, enum arch arch)
{
	struct interpreter *interpreter = &vm->interpreter;
	uint64_t queue = vm_pointer(vm, 0, VM_INTERPRETER);
	uint64_t start = interpreter->start = vm_pointer(vm, queue, VM_QUEUE_BUFFER);
	vm_copy(vm, start, start + vm_field(vm, queue, VM_QUEUE_END, 4), &interpreter->code);
	struct cursor c = cursor_over(interpreter->code.items, interpreter->code.count);
	for (int i = 0; i < CODELETS_MAX && cursor_left(&c); i++) {
		struct cursor codelet = cursor_over(c.data + c.pos, cursor_left(&c));
		struct unwind_bytes code = {
			codelet.data, (size_t)vm_copied_field(vm, codelet, VM_CODELET_SIZE, 4),
			start + c.pos
		};
		char text[32];
		hotspot_read_string(vm->process,
				    vm_copied_field(vm, codelet, VM_CODELET_DESCRIPTION, 8),
				    sizeof(text), text);
		if (cursor_take(&c, code.size) && text_starts_with(text, "method entry point"))
			vector_push(&interpreter->entries, { code.address, code.address + code.size,
							     hotspot_entry_framed(arch, &code) });
	}
}

static const struct method_entry *find_method_entry(const struct interpreter *interpreter,
						    uint64_t pc)
{
	const struct method_entry *entries = interpreter->entries.items;
	size_t after = COUNT_LEADING(i, interpreter->entries.count, entries[i].start <= pc);
	return after && pc < entries[after - 1].end ? &entries[after - 1] : NULL;
}

static void note_interpreted(struct stepper *s, const struct java_method *method)
{
	uint64_t bci = BCI_UNKNOWN;
	if (method && !s->step->is_return)
		bci = register_value(s, s->convention->bytecode) - method->bytecode;
	if (method && bci >= method->bytecode_size)
		bci = stack_word(s, s->fp - s->convention->bytecode_offset) - method->bytecode;
	s->step->note = hotspot_intern_frame(s->vm, method, (uint32_t)MIN(bci, BCI_UNKNOWN), 0);
}

static bool leave_interpreted(struct stepper *s)
{
	const struct interpreter *interpreter = &s->vm->interpreter;
	if (!interpreter->code.count)
		read_interpreter(s->vm, s->arch);
	struct unwind_bytes code = { interpreter->code.items, interpreter->code.count,
				     interpreter->start };
	bool is_leaf = !s->step->is_return;
	const struct method_entry *entry = is_leaf ? find_method_entry(interpreter, s->pc) : NULL;
	if (entry && (s->pc < entry->framed || s->sp > s->fp - METHOD_OFFSET)) {
		const struct java_method *method =
			hotspot_find_method(s->vm, register_value(s, s->convention->method));
		s->step->note = method ? hotspot_intern_frame(s->vm, method, 0, 0) : 0;
		if (s->pc < entry->framed)
			return leave_transition(s);
	} else if (is_leaf && hotspot_is_returning(s->arch, &code, s->pc)) {
		return leave_transition(s);
	} else if (is_leaf && s->fp == s->sp) {
		/* On arm64 a return takes two steps, and only the record is left after the first.
		 */
		return try_moved_caller(s, caller_by_record(s, s->fp));
	} else if (s->fp < s->sp || is_past_copy(s, s->fp)) {
		s->out_of_bytes = s->fp - s->sp < (1 << 20);
		return false;
	} else {
		note_interpreted(s, method_of_frame(s, s->fp));
	}

	struct caller caller = caller_by_record(s, s->fp), unmoved = caller;
	unmoved.sp = stack_word(s, s->fp - SENDER_SP_OFFSET);
	if (entry)
		return try_caller(s, unmoved) || try_moved_caller(s, caller);
	return take_caller(s, caller) && (unmoved.sp < caller.sp || take_caller(s, unmoved));
}

static struct frame_shape innermost_shape(const struct stepper *s, const struct blob *blob,
					  bool *in_body)
{
	uint8_t room[PROLOGUE_SIZE_MAX];
	bool enters_loop = s->pc - blob->loop_entry < LOOP_ENTRY_PROLOGUE_SIZE;
	uint64_t entry = enters_loop ? blob->loop_entry : blob->entry;
	if (!blob->frame_size || s->pc <= entry || s->pc >= blob->stubs)
		return hotspot_no_frame(s->arch);
	if ((s->pc < blob->frame_complete || enters_loop) && s->pc - entry <= sizeof(room)) {
		struct unwind_bytes code = read_code(s, entry, (size_t)(s->pc - entry), room);
		struct frame_shape shape = hotspot_prologue_shape(s->arch, &code, blob->frame_size);
		if (s->pc < blob->frame_complete || shape.size < blob->frame_size)
			return shape;
	}
	struct unwind_bytes code =
		read_code(s, s->pc - HOTSPOT_CODE_REACH, 2 * HOTSPOT_CODE_REACH, room);
	struct frame_shape shape = hotspot_body_shape(s->arch, &code, s->pc, blob->frame_size);
	*in_body = shape.has_record && shape.size == blob->frame_size;
	return shape;
}

static bool leave_compiled(struct stepper *s, struct blob *blob)
{
	struct frame_shape whole = { blob->frame_size, true };
	if (s->step->is_return) {
		/* Deoptimization makes a frame return to a stub, and keeps the true address in it.
		 */
		uint64_t pc = s->pc < blob->stubs ?
				      s->pc :
				      plain_pc(stack_word(s, s->sp + blob->original_pc_offset));
		s->step->note = pc - blob->code < blob->stubs - blob->code ?
					hotspot_compiled_frame(s->vm, blob, pc, true) :
					blob->frame;
		struct caller caller = caller_by_shape(s, whole);
		return take_caller(s, caller) && hotspot_find_heap(s->vm, caller.pc);
	}
	bool in_body = false;
	struct frame_shape shape = innermost_shape(s, blob, &in_body);
	s->step->note = in_body ? hotspot_compiled_frame(s->vm, blob, s->pc, false) : blob->frame;
	struct caller caller = caller_by_shape(s, shape);
	if (try_caller(s, caller) || try_caller(s, caller_by_shape(s, whole)) ||
	    try_caller(s, caller_by_shape(s, hotspot_no_frame(s->arch))) ||
	    try_caller(s, caller_by_record(s, s->sp)))
		return true;
	s->out_of_bytes = is_past_copy(s, caller.sp);
	return false;
}

static bool leave_blob(struct stepper *s, struct blob *blob)
{
	if (s->pc == s->vm->call_stub_return)
		return s->fp >= s->sp && take_caller(s, caller_by_record(s, s->fp));
	switch (blob->kind) {
	case BLOB_COMPILED:
		return leave_compiled(s, blob);
	case BLOB_INTERPRETER:
		return leave_interpreted(s);
	case BLOB_ADAPTER:
		return !s->step->is_return && leave_transition(s);
	case BLOB_CONTINUATION:
		return s->step->is_return && !follows_call(s, s->pc) ? leave_resumed_frames(s) :
								       leave_stub(s, blob);
	default:
		return leave_stub(s, blob);
	}
}

enum unwind_step_result hotspot_step(struct hotspot *vm, struct unwind_step *step)
{
	struct registers *registers = &step->registers;
	const struct arch_info *info = arch_info(registers->arch);
	if (!hotspot_find_heap(vm, registers->pc))
		return UNWIND_STEP_DECLINED;
	struct stepper s = {
		.vm = vm,
		.step = step,
		.arch = registers->arch,
		.convention =
			registers->arch == ARCH_ARM64 ? &arm64_convention : &x86_64_convention,
		.pc = registers->pc,
	};
	s.sp = register_value(&s, info->stack_pointer);
	s.fp = register_value(&s, info->frame_pointer);
	if (!vm->call_stub_return)
		vm->call_stub_return = vm_pointer(vm, 0, VM_CALL_STUB_RETURN);

	struct blob *blob = hotspot_find_blob(vm, s.pc);
	if (!blob)
		step->note = hotspot_intern_label(vm, UNKNOWN_METHOD);
	if (!blob || !leave_blob(&s, blob))
		return s.out_of_bytes ? UNWIND_STEP_OUT_OF_BYTES : UNWIND_STEP_LOST;
	/* Java code saves no other register for its caller. */
	registers->known = 0;
	registers->pc = s.caller.pc;
	registers_set(registers, info->stack_pointer, s.caller.sp);
	registers_set(registers, info->frame_pointer, s.caller.fp);
	return UNWIND_STEP_TAKEN;
}
