/* V8's tables from offsets in bytecode or machine code to places in the source. */
#ifndef RUNTIME_V8_POSITIONS_H
#define RUNTIME_V8_POSITIONS_H

#include "runtime/v8/heap.h"

struct v8_position {
	int32_t source_offset; /* -1 if it is not known */
	int32_t inlining; /* an index in the code's inlined calls, or -1 */
};

#define V8_NO_POSITION ((struct v8_position){ -1, -1 })

/* From V8's SourcePosition. */
struct v8_position v8_position_unpack(uint64_t bits);

struct v8_position_row {
	int64_t code_offset;
	struct v8_position position;
};

DEFINE_VECTOR(v8_positions, struct v8_position_row);

/* Appends the rows of a source position table. */
void v8_positions_read(struct v8_heap *heap, uint64_t table, struct v8_positions *out);
/*
 * Appends rows for baseline code, whose `table` has the size of the machine code for each bytecode
 * in turn. They lead to offsets in `bytecode`, not in the source. The first follows the prologue.
 */
void v8_positions_read_baseline(struct v8_heap *heap, uint64_t table, uint64_t bytecode,
				struct v8_positions *out);

struct v8_position v8_positions_find(const struct v8_positions *positions, int64_t code_offset);

#endif
