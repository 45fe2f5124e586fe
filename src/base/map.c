#include "base/map.h"

static uint8_t *entry_at(const struct map *map, struct map_layout layout, size_t slot)
{
	return map->entries + slot * layout.entry_size;
}

void map_grow(struct map *map, struct map_layout layout)
{
	struct map old = *map;
	map->capacity = MAX(old.capacity * 2, 8);
	map->entries = mem_resize(NULL, map->capacity, layout.entry_size);
	map->tags = mem_alloc(map->capacity, 1);

	for (size_t from = 0; from < old.capacity; from++) {
		if (!old.tags[from])
			continue;
		const uint8_t *entry = entry_at(&old, layout, from);
		size_t to = hash_bytes(entry, layout.key_size) & (map->capacity - 1);
		while (map->tags[to])
			to = (to + 1) & (map->capacity - 1);
		map->tags[to] = old.tags[from];
		memcpy(entry_at(map, layout, to), entry, layout.entry_size);
	}
	map_deinit(&old);
}

bool map_remove(struct map *map, struct map_layout layout, const void *key)
{
	if (!map->count)
		return false;
	size_t hole = map_probe(map, layout, key, hash_bytes(key, layout.key_size));
	if (!map->tags[hole])
		return false;

	/* Close the gap with each later entry whose probe passed through it: no tombstones. */
	size_t mask = map->capacity - 1;
	for (size_t slot = (hole + 1) & mask; map->tags[slot]; slot = (slot + 1) & mask) {
		const uint8_t *entry = entry_at(map, layout, slot);
		size_t home = hash_bytes(entry, layout.key_size) & mask;
		if (((slot - home) & mask) < ((slot - hole) & mask))
			continue;
		memcpy(entry_at(map, layout, hole), entry, layout.entry_size);
		map->tags[hole] = map->tags[slot];
		hole = slot;
	}
	map->tags[hole] = 0;
	map->count--;
	return true;
}

void *map_next(const struct map *map, struct map_layout layout, const void *entry)
{
	size_t slot = 0;
	if (entry)
		slot = (size_t)((const uint8_t *)entry - map->entries) / layout.entry_size + 1;
	for (; slot < map->capacity; slot++)
		if (map->tags[slot])
			return entry_at(map, layout, slot);
	return NULL;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->tags, 0, map->capacity);
	map->count = 0;
}

void map_deinit(struct map *map)
{
	free(map->entries);
	free(map->tags);
	*map = (struct map){ 0 };
}
