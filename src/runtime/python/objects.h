/* Reads Python's objects out of a running process, in which any of them may have been freed. */
#ifndef RUNTIME_PYTHON_OBJECTS_H
#define RUNTIME_PYTHON_OBJECTS_H

#include "base/buffer.h"
#include "runtime/python/layout.h"
#include "runtime/runtime.h"

enum python_type { PYTHON_CODE, PYTHON_STR, PYTHON_BYTES, PYTHON_DICT, PYTHON_TYPE_COUNT };

/* Zeroed but for the first two fields at first. */
struct python_heap {
	const struct runtime_process *process;
	const struct python_layout *layout;
	uint64_t types[PYTHON_TYPE_COUNT]; /* their addresses, once they have been met */
};

/* 0 if the object has been freed. */
uint64_t python_type_of(const struct python_heap *heap, uint64_t object);
bool python_type_is_named(const struct python_heap *heap, uint64_t type, const char *name);
/* Whether an object of that very type is alive at the address. */
bool python_object_is(struct python_heap *heap, uint64_t object, enum python_type type);

/* These replace `out`, and say whether they could. A str becomes UTF-8. */
bool python_read_str(struct python_heap *heap, uint64_t object, struct buffer *out);
bool python_read_bytes(struct python_heap *heap, uint64_t object, struct buffer *out);

/* An attribute that an instance of a class holds itself, or 0. */
uint64_t python_read_attribute(struct python_heap *heap, uint64_t object, const char *name);

#endif
