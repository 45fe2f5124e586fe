/* The growable array. A zeroed one is empty. Growing it moves its items. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define VECTOR_FIELDS(type) \
	type *items;        \
	size_t count;       \
	size_t capacity

/* An anonymous vector, for a member or a local variable. */
#define VECTOR(type)                 \
	struct {                     \
		VECTOR_FIELDS(type); \
	}

/* A named vector, for passing around. */
#define DEFINE_VECTOR(name, type)    \
	struct name {                \
		VECTOR_FIELDS(type); \
	}

/* Process, thread or CPU numbers, or indexes. */
DEFINE_VECTOR(id_list, uint32_t);

/* Makes room for `wanted` items in all. */
#define vector_reserve(v, wanted)                                                          \
	({                                                                                 \
		size_t wanted_ = (wanted);                                                 \
		if (wanted_ > (v)->capacity || !(v)->items)                                \
			(v)->items = vector_grow((v)->items, wanted_, sizeof(*(v)->items), \
						 &(v)->capacity);                          \
	})

/* Sets the count. Added items are zeroed. */
#define vector_resize(v, wanted)                                             \
	({                                                                   \
		size_t count_ = (wanted);                                    \
		vector_reserve(v, count_);                                   \
		if (count_ > (v)->count)                                     \
			memset((v)->items + (v)->count, 0,                   \
			       (count_ - (v)->count) * sizeof(*(v)->items)); \
		(v)->count = count_;                                         \
	})

/* Appends a copy of the value, and yields a pointer to it. */
#define vector_push(v, ...)                                \
	({                                                 \
		typeof(*(v)->items) pushed_ = __VA_ARGS__; \
		vector_reserve(v, (v)->count + 1);         \
		(v)->items[(v)->count] = pushed_;          \
		&(v)->items[(v)->count++];                 \
	})

#define vector_last(v) (&(v)->items[(v)->count - 1])

#define vector_sort(v, compare)                                                      \
	({                                                                           \
		if ((v)->count > 1)                                                  \
			qsort((v)->items, (v)->count, sizeof(*(v)->items), compare); \
	})

/* `item` points at each item in turn. The body must not grow the vector. */
#define vector_for_each(item, v) \
	for (typeof(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)

/* Frees the items and leaves the vector empty. Also the guard: AUTO(vector_deinit). */
void vector_deinit(void *vector);

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t wanted, size_t item_size,
						   size_t *capacity);

#endif
