/* Names, files and lines of JavaScript functions, from V8's SharedFunctionInfo objects. */
#ifndef RUNTIME_V8_FUNCTIONS_H
#define RUNTIME_V8_FUNCTIONS_H

#include "runtime/v8/outline.h"

struct v8_script {
	char *file;
	int32_t line_offset;
	struct outline outline;
};

/* A value. It is good until v8_functions_deinit(). */
struct v8_function {
	uint32_t id; /* from runtime_intern_function(); 0 if it could not be read */
	uint32_t start, end; /* in its script */
	const struct v8_script *script; /* NULL for one that is built in, such as Array's map */
};

struct v8_known_script {
	struct witness witness;
	const struct v8_script *script;
};

struct v8_known_function {
	struct witness witness;
	struct v8_function function;
};

DEFINE_MAP(v8_script_map, uint64_t, struct v8_known_script);
DEFINE_MAP(v8_function_map, uint64_t, struct v8_known_function);

struct v8_functions {
	struct v8_heap *heap;
	struct v8_function_map by_address;
	struct v8_script_map scripts_by_address;
	VECTOR(struct v8_script *) scripts;
	struct string_table class_names;
};

/* Leaves it empty, and ready for use. */
void v8_functions_deinit(struct v8_functions *functions);

struct v8_function v8_function_of(struct v8_functions *functions, uint64_t shared);
/* 0 unless `offset` is a place in the function's source. */
uint32_t v8_function_line(const struct v8_function *function, int64_t offset);

/* The SharedFunctionInfo of a JSFunction that a frame held, or 0. It may be another function's. */
uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure);
/* Its BytecodeArray, or 0. */
uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared);

#endif
