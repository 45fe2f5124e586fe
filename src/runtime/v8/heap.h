/*
 * Objects in V8's heap. They are given by tagged pointers, as V8 holds them, and any of those may
 * be stale: the collector moves objects between a sample and its reading.
 */
#ifndef RUNTIME_V8_HEAP_H
#define RUNTIME_V8_HEAP_H

#include "base/buffer.h"
#include "runtime/v8/layout.h"
#include "runtime/witness.h"

struct v8_heap {
	const struct v8_layout *layout;
	const struct runtime_process *process;
	struct index_map types; /* by the address of a map */
	uint64_t now_ns; /* of the sample in hand */
	size_t kept_bytes; /* roughly what the copies of its objects take */
};

#define V8_NOT_AN_OBJECT (-1)

static inline bool v8_is_object(uint64_t value)
{
	return (value & 7) == 1;
}

/* A small integer fills the upper half of a word. */
static inline bool v8_is_integer(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t v8_integer(uint64_t value)
{
	return (int32_t)(value >> 32);
}

/* 0 if it cannot be read. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* The instance type that a map describes, or V8_NOT_AN_OBJECT. */
int32_t v8_map_type(struct v8_heap *heap, uint64_t map);
int32_t v8_type(struct v8_heap *heap, uint64_t object);

/* An item of any kind of FixedArray, strong or weak; 0 if it has none at `index`. */
uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, int64_t index);
/* The bytes of a ByteArray or a BytecodeArray, which start at `offset`; none on failure. */
void v8_read_bytes(const struct v8_heap *heap, uint64_t array, int32_t offset, struct buffer *out);
#define V8_ARRAY_DATA 16

/* UTF-16, as JavaScript has it. */
DEFINE_VECTOR(v8_text, uint16_t);

/* False, and empty, unless it is a string of at most `limit` code units. */
bool v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t limit, struct v8_text *out);
/* A short string as UTF-8, or "". The caller frees it. */
char *v8_read_name(struct v8_heap *heap, uint64_t string);
/* The caller frees it. */
char *v8_text_to_utf8(const uint16_t *units, size_t count);

static inline struct witness v8_witness_of(const struct v8_heap *heap, uint64_t object,
					   int32_t offset)
{
	return witness_at(heap->process, object - 1 + (uint64_t)offset, heap->now_ns);
}

static inline bool v8_witness_holds(const struct v8_heap *heap, struct witness *witness)
{
	return witness_holds(heap->process, witness, heap->now_ns);
}

#endif
