/* Where PHP keeps things, on 64-bit machines. The offsets are those of Zend/zend_compile.h. */
#ifndef RUNTIME_PHP_LAYOUT_H
#define RUNTIME_PHP_LAYOUT_H

#include "capture/frames/program.h"
#include "symbol/binary.h"

/* The same in every version. */
enum {
	PHP_FRAME_INSTRUCTION = 0, /* zend_execute_data */
	PHP_FRAME_FUNCTION = 24,
	PHP_FRAME_CALLER = 48,
	PHP_FUNCTION_NAME = 8, /* zend_function */
	PHP_FUNCTION_CLASS = 16,
	PHP_CLASS_NAME = 8,
	PHP_STRING_HASH = 8, /* zend_string */
	PHP_STRING_LENGTH = 16,
	PHP_STRING_TEXT = 24,
	PHP_INSTRUCTION_LINE = 24, /* zend_op */
	PHP_INSTRUCTION_SIZE = 32,
};

/* The first byte of a function. */
#define PHP_INTERNAL_FUNCTION 1

struct php_offsets {
	uint8_t major, minor;
	uint16_t current_frame; /* in executor_globals */
	uint16_t instructions,
		file; /* in a zend_op_array, whose first and last line follow the file */
	uint16_t handler; /* in a zend_internal_function */
};

struct php_layout {
	unsigned int major, minor;
	bool is_threaded;
	const struct php_offsets *offsets; /* NULL if this build is not known */
	uint64_t globals; /* a link-time address */
};

/* NULL if the binary holds no PHP. The caller frees it. */
struct php_layout *php_layout_read(const struct binary *binary);

/*
 * What the program emits for each frame, from the innermost on. A closure's function is freed with
 * it, and without OPcache so is every function at the end of a request. So these are its fields.
 */
struct php_reading {
	uint64_t instruction;
	uint64_t name, class; /* 0 if it has none */
	uint64_t hash; /* of its name, or else of its file's, to check a later read; 0 in C */
	uint64_t code; /* its first instruction, or its C function */
	uint64_t file; /* 0 for a function written in C */
	uint64_t lines; /* the first, and in the upper half the last */
};

/* The caller frees it. */
struct frame_program *php_program_create(const struct php_layout *layout, uint64_t bias);

#endif
