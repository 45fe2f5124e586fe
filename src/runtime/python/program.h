/* The frame program for CPython, and the meaning of the words that it emits. */
#ifndef RUNTIME_PYTHON_PROGRAM_H
#define RUNTIME_PYTHON_PROGRAM_H

#include "capture/frames/program.h"
#include "runtime/python/layout.h"

/* A reading begins with this. */
struct python_thread_words {
	uint64_t state; /* the thread's PyThreadState, or 0 if it is running no Python */
	uint64_t gil, gil_locked;
	uint64_t gil_holder, gil_holder_tid; /* a PyThreadState; the tid is 0 before 3.11 */
	uint64_t cframe;
};

/*
 * Then come the frames, innermost first. The code object may be freed, and its memory used again,
 * before the recorder looks at it. So what tells it from another is read at the sample too.
 */
struct python_frame_words {
	uint64_t code, instruction;
	uint64_t name, file, first_line;
};

/* In place of a frame's `code`, these are followed by one word. */
enum {
	/* C code called the frames since the last mark. From 3.12 on, an address in its frame. */
	PYTHON_MARK_ENTRY = 1,
	/* There are no more frames. The first local variable of the outermost. */
	PYTHON_MARK_END = 2,
};

/* `runtime` is the address of _PyRuntime in the process. The caller frees the program. */
struct frame_program *python_program_create(const struct python_layout *layout, uint64_t runtime);

#endif
