/*
 * What a frame runs: bytecode, or machine code from one of V8's compilers. A frame also holds its
 * function, but that is often a young object, gone when the sample is read. Code seldom moves.
 */
#ifndef RUNTIME_V8_CODE_H
#define RUNTIME_V8_CODE_H

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

struct v8_bytecode {
	struct witness witness;
	struct v8_function function;
	struct v8_positions positions;
};

enum v8_code_kind { V8_CODE_OTHER, V8_CODE_BASELINE, V8_CODE_OPTIMISED, V8_CODE_REGEXP };

struct v8_inlined_call {
	struct v8_function callee;
	struct v8_position call;
};

struct v8_code {
	uint64_t start, end;
	struct witness witness;
	enum v8_code_kind kind;
	struct v8_positions positions;
	uint64_t bytecode; /* that baseline code was made from */
	struct v8_function function; /* of optimised code */
	VECTOR(struct v8_inlined_call) inlined;
};

DEFINE_MAP(v8_bytecode_map, uint64_t, struct v8_bytecode);
DEFINE_MAP(v8_time_map, uint64_t, uint64_t);

struct v8_codes {
	struct v8_heap *heap;
	struct v8_functions *functions;
	struct v8_bytecode_map bytecodes;
	VECTOR(struct v8_code *) sorted; /* by address, without overlaps */
	uint64_t instructions_map; /* what all machine code begins with, once some has been found */
	struct v8_time_map searched_ns; /* when each page was searched in vain */
};

/* Leaves it empty, and ready for use. What it has returned is good until its next call. */
void v8_codes_deinit(struct v8_codes *codes);

/* `closure` is a frame's guess at whose the bytecode is. NULL if that is not known. */
const struct v8_bytecode *v8_bytecode_at(struct v8_codes *codes, uint64_t address,
					 uint64_t closure);
/* The machine code around an address, if it is in V8's heap; else NULL. */
const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t pc);
/* The same among the code met so far, for a word that may be anything. */
const struct v8_code *v8_code_known_at(struct v8_codes *codes, uint64_t pc);

#endif
