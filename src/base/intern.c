#include "base/intern.h"

#define BLOCK_SIZE ((size_t)64 << 10)

void string_table_deinit(struct string_table *table)
{
	vector_for_each(block, &table->blocks)
		free(*block);
	vector_deinit(&table->blocks);
	vector_deinit(&table->texts);
	index_map_deinit(&table->by_hash);
	*table = (struct string_table){ 0 };
}

static const char *store(struct string_table *table, const char *text, size_t length)
{
	if (length >= table->spare_size) {
		table->spare_size = MAX(length + 1, BLOCK_SIZE);
		table->spare = mem_resize(NULL, table->spare_size, 1);
		vector_push(&table->blocks, table->spare);
	}
	char *copy = memcpy(table->spare, text, length);
	copy[length] = '\0';
	table->spare += length + 1;
	table->spare_size -= length + 1;
	return copy;
}

/* Texts whose hashes collide take the keys that follow. Leaves the first free key in `key`. */
static uint32_t search(const struct string_table *table, const char *text, size_t length,
		       uint64_t *key)
{
	for (*key = hash_bytes(text, length);; ++*key) {
		const uint32_t *id = index_map_find(&table->by_hash, *key);
		if (!id)
			return 0;
		const char *known = string_text(table, *id);
		if (strncmp(known, text, length) == 0 && !known[length])
			return *id;
	}
}

uint32_t string_intern_n(struct string_table *table, const char *text, size_t length)
{
	length = length ? strnlen(text, length) : 0;
	if (!length)
		return 0;
	uint64_t key;
	uint32_t id = search(table, text, length, &key);
	if (!id) {
		id = string_count(table);
		vector_push(&table->texts, store(table, text, length));
		*index_map_insert(&table->by_hash, key, NULL) = id;
	}
	return id;
}

uint32_t string_intern(struct string_table *table, const char *text)
{
	return text ? string_intern_n(table, text, strlen(text)) : 0;
}

uint32_t string_lookup(const struct string_table *table, const char *text)
{
	uint64_t key;
	return search(table, text, strlen(text), &key);
}
