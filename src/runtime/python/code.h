/* From what a frame held at the sample to its function and line. Each code object is read once. */
#ifndef RUNTIME_PYTHON_CODE_H
#define RUNTIME_PYTHON_CODE_H

#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/python/program.h"

enum python_code_kind {
	PYTHON_CODE_ORDINARY,
	PYTHON_CODE_UNREAD, /* it was gone before we looked */
	PYTHON_CODE_HIDDEN, /* the interpreter's own, which tracebacks leave out too */
	PYTHON_CODE_THREAD_START, /* threading.Thread._bootstrap, whose first local is the Thread */
	PYTHON_CODE_SIGNALLING, /* a function of threading that uses a lock to wait for an event */
};

struct python_code {
	enum python_code_kind kind;
	uint32_t function; /* 0 for the unread */
	struct python_lines lines;
	uint64_t bytecode_copy; /* the last that a thread was seen to run */
};

/* By a frame's words, without its instruction. */
DEFINE_MAP(python_code_map, struct python_frame_words, struct python_code);

void python_codes_deinit(struct python_code_map *codes);

/* Valid until the next call. */
struct python_code *python_codes_find(struct python_code_map *codes, struct python_heap *heap,
				      const struct python_frame_words *frame);
/* The line that the frame has reached, or 0. */
uint32_t python_code_line(struct python_code *code, const struct python_heap *heap,
			  const struct python_frame_words *frame);

#endif
