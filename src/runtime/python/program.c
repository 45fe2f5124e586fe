#include "runtime/python/program.h"

#include "runtime/assembler.h"

/* From FRAME_OWNED_BY_CSTACK or FRAME_OWNED_BY_INTERPRETER on, a frame only marks an entry. */
#define FIRST_OWNER_OF_ENTRIES 3
/* From 3.14 on, a frame's references have tags in their low bits. */
#define UNTAGGED (~UINT64_C(7))

enum {
	ZERO = FRAME_ZERO,
	STATE = FRAME_KEPT,
	INTERPRETER = FRAME_FIRST_FREE,
	FRAME,
	OUTERMOST,
	LIMIT,
	SCRATCH,
	OTHER,
};

enum label {
	TEST_THREAD,
	IS_OWN,
	NEXT_THREAD,
	MORE_THREADS,
	ENTER_INTERPRETER,
	FOUND,
	HEADER,
	EACH_FRAME,
	ENTRY,
	NEXT_FRAME,
	END,
	DONE,
};

#define ADD(a, b, value) assemble(code, FRAME_ADD, a, b, value, 0)
#define LOAD(a, b, offset, size) assemble(code, FRAME_LOAD, a, b, offset, size)
#define EMIT(a) assemble(code, FRAME_EMIT, a, 0, 0, 0)
#define EMIT_LOAD(b, offset, size) assemble(code, FRAME_EMIT_LOAD, 0, b, offset, size)
#define JUMP_IF_EQUAL(a, b, label) assemble(code, FRAME_JUMP_IF_EQUAL, a, b, label, 0)
#define JUMP_IF_BELOW(a, b, label) assemble(code, FRAME_JUMP_IF_BELOW, a, b, label, 0)
#define JUMP(label) JUMP_IF_EQUAL(ZERO, ZERO, label)
#define JUMP_IF_SET(a, label) JUMP_IF_BELOW(ZERO, a, label)
#define LABEL(label) assemble_label(code, label)

/*
 * Leaves in STATE the thread's PyThreadState that has a frame, and that in FRAME. It tries the one
 * of last time, and then those of every interpreter. Thread-local storage would be quicker, but
 * where it lies depends on the C library and on how CPython was linked.
 */
static void find_thread(struct assembler *code, const struct python_layout *layout,
			uint64_t runtime)
{
	ADD(OTHER, FRAME_THREAD, -(uint64_t)FRAME_THREAD_REACH);
	ADD(LIMIT, ZERO, 2 * (uint64_t)FRAME_THREAD_REACH);
	JUMP_IF_EQUAL(STATE, ZERO, NEXT_THREAD);

	LABEL(TEST_THREAD);
	LOAD(SCRATCH, STATE, layout->pthread, 8);
	assemble(code, FRAME_SUBTRACT, SCRATCH, OTHER, 0, 0);
	JUMP_IF_BELOW(SCRATCH, LIMIT, IS_OWN);
	if (layout->tid) {
		JUMP_IF_SET(FRAME_THREAD, NEXT_THREAD);
		LOAD(SCRATCH, STATE, layout->tid, 8);
		JUMP_IF_EQUAL(SCRATCH, FRAME_TID, IS_OWN);
	}
	JUMP(NEXT_THREAD);

	LABEL(IS_OWN);
	bool is_in_cframe = layout->minor == 11 || layout->minor == 12;
	if (is_in_cframe)
		LOAD(FRAME, STATE, layout->cframe, 8);
	LOAD(FRAME, is_in_cframe ? FRAME : STATE, layout->frame, 8);
	JUMP_IF_SET(FRAME, FOUND);

	LABEL(NEXT_THREAD);
	LOAD(STATE, STATE, layout->next_thread, 8);
	JUMP_IF_SET(INTERPRETER, MORE_THREADS);
	LOAD(SCRATCH, ZERO, runtime + layout->interpreters, 8);
	JUMP(ENTER_INTERPRETER);

	LABEL(MORE_THREADS);
	JUMP_IF_SET(STATE, TEST_THREAD);
	LOAD(SCRATCH, INTERPRETER, layout->next_interpreter, 8);

	LABEL(ENTER_INTERPRETER);
	ADD(STATE, ZERO, 0);
	JUMP_IF_EQUAL(SCRATCH, ZERO, HEADER);
	ADD(INTERPRETER, SCRATCH, 0);
	LOAD(STATE, INTERPRETER, layout->threads, 8);
	JUMP(MORE_THREADS);

	LABEL(FOUND);
	LOAD(INTERPRETER, STATE, layout->interpreter, 8);
}

/* A thread that runs no Python may be waiting for the main interpreter's GIL, which comes last. */
static void emit_thread(struct assembler *code, const struct python_layout *layout,
			uint64_t runtime)
{
	LABEL(HEADER);
	EMIT(STATE);
	if (layout->minor >= 12)
		LOAD(OTHER, INTERPRETER, layout->gil, 8);
	else
		ADD(OTHER, ZERO, runtime + layout->gil);
	EMIT(OTHER);
	EMIT_LOAD(OTHER, python_gil_locked(layout), 4);
	LOAD(OTHER, OTHER, python_gil_holder(layout), 8);
	EMIT(OTHER);
	EMIT_LOAD(layout->tid ? OTHER : ZERO, layout->tid, 8);
	EMIT_LOAD(layout->outer_cframe ? STATE : ZERO, layout->cframe, 8);
}

static void emit_frames(struct assembler *code, const struct python_layout *layout)
{
	ADD(LIMIT, ZERO, FIRST_OWNER_OF_ENTRIES - 1);
	ADD(OTHER, ZERO, PYTHON_MARK_ENTRY);
	JUMP_IF_EQUAL(FRAME, ZERO, END);

	LABEL(EACH_FRAME);
	if (layout->minor >= 12) {
		LOAD(SCRATCH, FRAME, layout->entry_mark, 1);
		JUMP_IF_BELOW(LIMIT, SCRATCH, ENTRY);
	}
	ADD(OUTERMOST, FRAME, 0);
	LOAD(SCRATCH, FRAME, layout->code, 8);
	assemble(code, FRAME_AND, SCRATCH, SCRATCH, UNTAGGED, 0);
	EMIT(SCRATCH);
	EMIT_LOAD(FRAME, layout->instruction, layout->minor >= 11 ? 8 : 4);
	EMIT_LOAD(SCRATCH, layout->name, 8);
	EMIT_LOAD(SCRATCH, layout->file, 8);
	EMIT_LOAD(SCRATCH, layout->first_line, 4);
	if (layout->minor == 11) {
		LOAD(SCRATCH, FRAME, layout->entry_mark, 1);
		JUMP_IF_EQUAL(SCRATCH, ZERO, NEXT_FRAME);
	} else if (layout->minor >= 12) {
		JUMP(NEXT_FRAME);
	}

	/* Before 3.11, each frame had its own call of the evaluator. */
	LABEL(ENTRY);
	if (layout->minor >= 11) {
		EMIT(OTHER);
		EMIT(FRAME);
	}
	LABEL(NEXT_FRAME);
	LOAD(FRAME, FRAME, layout->caller, 8);
	JUMP_IF_SET(FRAME, EACH_FRAME);

	LABEL(END);
	ADD(OTHER, ZERO, PYTHON_MARK_END);
	EMIT(OTHER);
	EMIT_LOAD(OUTERMOST, layout->locals, 8);
	/* From 3.15 on even a deleted state has a frame, and must not be tried first again. */
	JUMP_IF_SET(OUTERMOST, DONE);
	ADD(STATE, ZERO, 0);
	LABEL(DONE);
}

struct frame_program *python_program_create(const struct python_layout *layout, uint64_t runtime)
{
	struct assembler code = { 0 };
	find_thread(&code, layout, runtime);
	emit_thread(&code, layout, runtime);
	emit_frames(&code, layout);
	return assembler_finish(&code);
}
