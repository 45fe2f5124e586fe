/* The identity of a binary: the contents of its NT_GNU_BUILD_ID note. */
#ifndef BASE_BUILD_ID_H
#define BASE_BUILD_ID_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define BUILD_ID_MAX 32

struct build_id {
	uint8_t size; /* 0: there is none */
	uint8_t bytes[BUILD_ID_MAX]; /* zero past `size` */
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

static inline struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = (uint8_t)(size < BUILD_ID_MAX ? size : BUILD_ID_MAX) };
	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* Sizes are not compared: older perf.data files pad every id with zeros to 20 bytes. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

static inline struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text out = { { 0 } };
	for (size_t i = 0; i < id->size; i++)
		snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}

#endif
