/* Gives each distinct string a small id. A zeroed table is ready, and id 0 is always "". */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H

#include "base/map.h"
#include "base/vector.h"

struct string_table {
	VECTOR(const char *) texts; /* id 1 first */
	struct index_map by_hash;
	VECTOR(char *) blocks;
	char *spare; /* the unused end of the newest block */
	size_t spare_size;
};

void string_table_deinit(struct string_table *table);

/* The id of the text, which ends at `length` or at its first NUL. */
uint32_t string_intern_n(struct string_table *table, const char *text, size_t length);
/* NULL counts as "". */
uint32_t string_intern(struct string_table *table, const char *text);
/* The id of a text that was interned before, else 0. */
uint32_t string_lookup(const struct string_table *table, const char *text);

/* Valid, and at the same address, for as long as the table. */
static inline const char *string_text(const struct string_table *table, uint32_t id)
{
	return id ? table->texts.items[id - 1] : "";
}

/* The table's own copy of the text. */
static inline const char *string_keep(struct string_table *table, const char *text)
{
	return string_text(table, string_intern(table, text));
}

/* One more than the highest id. */
static inline uint32_t string_count(const struct string_table *table)
{
	return (uint32_t)table->texts.count + 1;
}

#endif
