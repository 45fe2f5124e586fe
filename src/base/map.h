/*
 * The hash map: open addressing with linear probing. A zeroed one is empty.
 *
 * Keys are hashed and compared as bytes, so a key type must have no padding. Intern a string and
 * use its id. Inserting or removing moves entries.
 */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

struct map {
	uint8_t *entries;
	uint8_t *tags; /* 0 for a free slot, else some bits of the hash */
	size_t count;
	size_t capacity; /* a power of two */
};

struct map_layout {
	size_t key_size;
	size_t entry_size;
};

static ALWAYS_INLINE uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = size;
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;
		memcpy(&word, (const uint8_t *)bytes + at, MIN(size - at, 8));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
		hash ^= hash >> 32;
	}
	hash *= 0xd6e8feb86659fd93U;
	return hash ^ (hash >> 32);
}

static ALWAYS_INLINE uint8_t map_tag(uint64_t hash)
{
	return (uint8_t)(hash >> 56 | 0x80);
}

/* The slot that holds `key`, or the free one where it belongs. */
static ALWAYS_INLINE size_t map_probe(const struct map *map, struct map_layout layout,
				      const void *key, uint64_t hash)
{
	size_t slot = hash & (map->capacity - 1);
	while (map->tags[slot] &&
	       (map->tags[slot] != map_tag(hash) ||
		memcmp(map->entries + slot * layout.entry_size, key, layout.key_size) != 0))
		slot = (slot + 1) & (map->capacity - 1);
	return slot;
}

static ALWAYS_INLINE void *map_find(const struct map *map, struct map_layout layout,
				    const void *key)
{
	if (!map->count)
		return NULL;
	size_t slot = map_probe(map, layout, key, hash_bytes(key, layout.key_size));
	return map->tags[slot] ? map->entries + slot * layout.entry_size : NULL;
}

void map_grow(struct map *map, struct map_layout layout);

static ALWAYS_INLINE void *map_insert(struct map *map, struct map_layout layout, const void *key,
				      bool *added)
{
	if (map->count >= map->capacity - map->capacity / 4)
		map_grow(map, layout);
	uint64_t hash = hash_bytes(key, layout.key_size);
	size_t slot = map_probe(map, layout, key, hash);
	uint8_t *entry = map->entries + slot * layout.entry_size;
	if (added)
		*added = !map->tags[slot];
	if (!map->tags[slot]) {
		map->tags[slot] = map_tag(hash);
		map->count++;
		memset(entry, 0, layout.entry_size);
		memcpy(entry, key, layout.key_size);
	}
	return entry;
}

bool map_remove(struct map *map, struct map_layout layout, const void *key);
/* The entry after `entry`; the first for NULL; NULL at the end. */
void *map_next(const struct map *map, struct map_layout layout, const void *entry);
void map_clear(struct map *map);
void map_deinit(struct map *map);

/*
 * Defines `struct name`, `struct name_entry { key; value; }` and:
 *
 *   value *name_find(map, key)                 NULL if absent
 *   value *name_insert(map, key, bool *added)  zeroed if new; `added` may be NULL
 *   bool name_remove(map, key)
 *   size_t name_count(map)
 *   void name_clear(map), name_deinit(map)
 */
#define DEFINE_MAP(name, key_type, value_type)                                                    \
	struct name {                                                                             \
		struct map raw;                                                                   \
	};                                                                                        \
	struct name##_entry {                                                                     \
		key_type key;                                                                     \
		value_type value;                                                                 \
	};                                                                                        \
	MAP_FUNCTION struct map_layout name##_layout(void)                                        \
	{                                                                                         \
		return (struct map_layout){ sizeof(key_type), sizeof(struct name##_entry) };      \
	}                                                                                         \
	MAP_FUNCTION value_type *name##_find(const struct name *map, key_type key)                \
	{                                                                                         \
		struct name##_entry *entry = map_find(&map->raw, name##_layout(), &key);          \
		return entry ? &entry->value : NULL;                                              \
	}                                                                                         \
	MAP_FUNCTION value_type *name##_insert(struct name *map, key_type key, bool *added)       \
	{                                                                                         \
		struct name##_entry *entry = map_insert(&map->raw, name##_layout(), &key, added); \
		return &entry->value;                                                             \
	}                                                                                         \
	MAP_FUNCTION bool name##_remove(struct name *map, key_type key)                           \
	{                                                                                         \
		return map_remove(&map->raw, name##_layout(), &key);                              \
	}                                                                                         \
	MAP_FUNCTION size_t name##_count(const struct name *map)                                  \
	{                                                                                         \
		return map->raw.count;                                                            \
	}                                                                                         \
	MAP_FUNCTION void name##_clear(struct name *map)                                          \
	{                                                                                         \
		map_clear(&map->raw);                                                             \
	}                                                                                         \
	MAP_FUNCTION void name##_deinit(struct name *map)                                         \
	{                                                                                         \
		map_deinit(&map->raw);                                                            \
	}                                                                                         \
	struct name

#define MAP_FUNCTION static inline __attribute__((unused))

/* `entry` points at each entry in turn, in no order. The body must not insert or remove. */
#define map_for_each(name, entry, map)                                                         \
	for (struct name##_entry *entry = map_next(&(map)->raw, name##_layout(), NULL); entry; \
	     entry = map_next(&(map)->raw, name##_layout(), entry))

/* The commonest map: from a number, or two ids joined by key_pair(), to an index. */
DEFINE_MAP(index_map, uint64_t, uint32_t);

static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

#endif
