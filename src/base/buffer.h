/* Bytes or text being put together: a vector of bytes. A zeroed one is empty. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdint.h>

#include "base/vector.h"

DEFINE_VECTOR(buffer, uint8_t);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* Without its NUL. */
void buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* The low `size` bytes of `value`, least significant first. */
void buffer_append_le(struct buffer *buffer, uint64_t value, unsigned int size);
/* The contents as a string, valid until the buffer next changes. */
char *buffer_text(struct buffer *buffer);
/* The contents as a string that the caller frees. Leaves the buffer empty. */
char *buffer_take_text(struct buffer *buffer);

#define ULEB_SIZE_MAX 10

/* Returns the end of what it stored. */
static inline uint8_t *uleb_store(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline void buffer_append_uleb(struct buffer *buffer, uint64_t value)
{
	vector_reserve(buffer, buffer->count + ULEB_SIZE_MAX);
	buffer->count = (size_t)(uleb_store(buffer->items + buffer->count, value) - buffer->items);
}

#endif
