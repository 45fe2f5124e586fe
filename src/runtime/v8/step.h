/*
 * Unwinds V8's code on x86-64. Every frame that makes a call has a frame pointer. The innermost may
 * not, and the unwinder cannot tell the sign of that from a stale return address within a frame.
 */
#ifndef RUNTIME_V8_STEP_H
#define RUNTIME_V8_STEP_H

#include "runtime/v8/code.h"

/* Below the frame pointer: see V8's frame-constants.h. */
enum {
	V8_SLOT_CONTEXT = -8, /* or, in a frame that is no function's, twice its type */
	V8_SLOT_CLOSURE = -16,
	V8_SLOT_BYTECODE = -32,
	V8_SLOT_BYTECODE_OFFSET = -40,
};

enum unwind_step_result v8_step_in_generated(struct v8_codes *codes, struct unwind_step *step);
enum unwind_step_result v8_step_in_builtin(struct v8_codes *codes, struct unwind_step *step);

#endif
