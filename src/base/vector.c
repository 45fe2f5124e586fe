#include "base/vector.h"

void *vector_grow(void *items, size_t wanted, size_t item_size, size_t *capacity)
{
	*capacity = MAX(MAX(wanted, 8), *capacity + *capacity / 2);
	return mem_resize(items, *capacity, item_size);
}

void vector_deinit(void *vector)
{
	/* Copied rather than cast: vectors of different items are different types. */
	VECTOR(void) any;
	memcpy(&any, vector, sizeof(any));
	free(any.items);
	memset(vector, 0, sizeof(any));
}
