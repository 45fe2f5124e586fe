/*
 * Bytes from outside pass through a cursor. Failure sticks and reads as zero: decode a record,
 * then check `failed` once before using any field.
 */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size, pos; /* pos <= size */
	bool big_endian;
	bool failed;
};

/* A little-endian cursor over bytes that must outlive it. */
static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .data = data ? data : "", .size = data ? size : 0 };
}

/* For hot paths: an assignment loads several fields at once, and stalls if one was just stored. */
static inline struct cursor cursor_copy(const struct cursor *c)
{
	const volatile struct cursor *from = c;
	return (struct cursor){ from->data, from->size, from->pos, from->big_endian, from->failed };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->size - c->pos;
}

/* The next `n` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *c, uint64_t n)
{
	if (c->failed || n > c->size - c->pos) {
		c->failed = true;
		return NULL;
	}
	c->pos += n;
	return c->data + c->pos - n;
}

/* The next `count` items of `size` bytes each, or NULL: the check for a count from outside. */
static inline const uint8_t *cursor_take_array(struct cursor *c, uint64_t count, size_t size)
{
	uint64_t total;
	return cursor_take(c, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
	if (pos > c->size)
		c->failed = true;
	else
		c->pos = pos;
}

/* A cursor over the next `n` bytes, which `c` skips. */
static inline struct cursor cursor_slice(struct cursor *c, uint64_t n)
{
	const uint8_t *bytes = cursor_take(c, n);
	struct cursor slice = cursor_over(bytes, n);
	slice.big_endian = c->big_endian;
	slice.failed = !bytes;
	return slice;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	const uint8_t *bytes = cursor_take(c, 1);
	return bytes ? *bytes : 0;
}

#define CURSOR_READER(bits)                                                     \
	static inline uint##bits##_t cursor_u##bits(struct cursor *c)           \
	{                                                                       \
		uint##bits##_t raw = 0;                                         \
		const uint8_t *bytes = cursor_take(c, sizeof(raw));             \
		if (bytes)                                                      \
			memcpy(&raw, bytes, sizeof(raw));                       \
		return c->big_endian ? be##bits##toh(raw) : le##bits##toh(raw); \
	}
CURSOR_READER(16)
CURSOR_READER(32)
CURSOR_READER(64)

/* An address of 4 or 8 bytes. */
static inline uint64_t cursor_word(struct cursor *c, unsigned int size)
{
	return size == 4 ? cursor_u32(c) : cursor_u64(c);
}

/* LEB128, as in DWARF 5, section 7.6. Leaves the number of bits read in `bits`. */
static inline uint64_t cursor_leb(struct cursor *c, unsigned int *bits)
{
	uint64_t value = 0;
	for (*bits = 7; *bits <= 70; *bits += 7) {
		uint8_t byte = cursor_u8(c);
		value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
		if (!(byte & 0x80))
			return value;
	}
	c->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
	unsigned int bits;
	return cursor_leb(c, &bits);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
	unsigned int bits;
	uint64_t value = cursor_leb(c, &bits);
	if (bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

/* A NUL-terminated string; "" on failure. */
static inline const char *cursor_string(struct cursor *c)
{
	const char *text = (const char *)c->data + c->pos;
	size_t left = cursor_left(c);
	return cursor_take(c, (left ? strnlen(text, left) : 0) + 1) ? text : "";
}

#endif
