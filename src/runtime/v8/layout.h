/*
 * Where one build of V8 keeps things. Most of it comes from the v8dbg_ constants that Node exports
 * for debuggers; the rest follows from the definitions in V8's src/objects.
 */
#ifndef RUNTIME_V8_LAYOUT_H
#define RUNTIME_V8_LAYOUT_H

#include "symbol/binary.h"

/* Instance types. One that this version lacks is V8_NO_TYPE. */
struct v8_types {
	int32_t first_function, last_function;
	int32_t shared, shared_wrapper, scope_info, script, debug_info;
	int32_t bytecode, interpreter_data, code;
	int32_t instructions; /* of the object that holds machine code */
};

#define V8_NO_TYPE (-2)

/* Fields are given by their offsets in bytes. `shared` is V8's SharedFunctionInfo. */
struct v8_layout {
	int32_t major, minor;
	bool is_known; /* if not, the rest means nothing */
	struct v8_types types;

	int32_t function_shared;
	int32_t shared_scope, shared_script;
	int32_t shared_number; /* its function_literal_id, which is 0 for a whole script */
	int32_t scope_first_variable; /* an index */
	int32_t bytecode_positions, bytecode_data;

	int32_t instructions_start;
	/* A Code object. Before V8 11.1 it holds the machine code itself. */
	int32_t code_data, code_positions, code_flags, code_size;
	int32_t kind_baseline, kind_regexp;
	/* Indexes in optimised code's DeoptimizationData. */
	int32_t data_literals, data_shared, data_inlinings;
	bool positions_have_flags; /* see positions.c */
	uint64_t wasm_marker; /* what a frame of WebAssembly has in place of a context */

	/* The link-time addresses of the builtins, among them the interpreter. */
	uint64_t builtins_start, builtins_end;
	/* The size of each bytecode, at each of three operand widths. May be empty. */
	struct binary_bytes bytecode_sizes;
};

static inline bool v8_is_builtin(const struct v8_layout *layout, uint64_t address)
{
	return address > layout->builtins_start && address < layout->builtins_end;
}

/* NULL if the binary holds no V8. The caller frees it. */
struct v8_layout *v8_layout_read(const struct binary *binary);

#endif
