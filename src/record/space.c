#include "record/space.h"

#include "base/search.h"

void space_deinit(struct space *space)
{
	vector_deinit(&space->mappings);
}

void space_clear(struct space *space)
{
	space->mappings.count = 0;
	space->version++;
}

void space_copy(struct space *space, const struct space *from)
{
	space_clear(space);
	vector_for_each(mapping, &from->mappings)
		vector_push(&space->mappings, *mapping);
}

/* The index of the first mapping that ends above `address`. */
static size_t first_above(const struct space *space, uint64_t address)
{
	return COUNT_LEADING(i, space->mappings.count, space->mappings.items[i].end <= address);
}

/*
 * A mapping starts on a page, and lld packs segments so that this page also holds the end of the
 * one before, which has another distance between offset and address. So the bias comes from the
 * executable segment that the mapping covers, not from the one at its first byte.
 */
static uint64_t bias_of(const struct binary *binary, const struct raw_map *map)
{
	const struct binary_segment *best = NULL;
	vector_for_each(segment, &binary->segments) {
		bool covered = segment->file_offset < map->file_offset + map->size &&
			       map->file_offset < segment->file_offset + segment->file_size;
		if (covered && (!best || (segment->executable && !best->executable)))
			best = segment;
	}
	return map->start - map->file_offset - (best ? best->address - best->file_offset : 0);
}

struct mapping *space_add(struct space *space, const struct raw_map *map, struct object *object)
{
	struct mapping added = {
		.start = map->start,
		.end = map->start + MIN(map->size, UINT64_MAX - map->start),
		.file_offset = object->kind == OBJECT_VDSO ? 0 : map->file_offset,
		.object = object,
	};
	if (added.start == added.end)
		return NULL;
	if (object->binary) {
		struct raw_map placed = *map;
		placed.file_offset = added.file_offset;
		added.bias = bias_of(object->binary, &placed);
	}

	/* Those from `first` up to `last` give way to it, and to what is left of them. */
	size_t first = first_above(space, added.start), last = first, count = 0;
	size_t old_count = space->mappings.count;
	const struct mapping *old = space->mappings.items;
	while (last < old_count && old[last].start < added.end)
		last++;
	struct mapping pieces[3];
	if (first < last && old[first].start < added.start) {
		pieces[count] = old[first];
		pieces[count++].end = added.start;
	}
	pieces[count++] = added;
	if (first < last && old[last - 1].end > added.end) {
		pieces[count] = old[last - 1];
		pieces[count].file_offset += added.end - pieces[count].start;
		pieces[count++].start = added.end;
	}

	vector_reserve(&space->mappings, old_count + count);
	struct mapping *mappings = space->mappings.items;
	memmove(mappings + first + count, mappings + last, (old_count - last) * sizeof(*mappings));
	memcpy(mappings + first, pieces, count * sizeof(*mappings));
	space->mappings.count = old_count - (last - first) + count;
	space->version++;
	return &mappings[first + (pieces[0].start < added.start)];
}

const struct mapping *space_first_above(const struct space *space, uint64_t address)
{
	size_t index = first_above(space, address);
	return index < space->mappings.count ? &space->mappings.items[index] : NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_first_above(space, address);
	return mapping && mapping->start <= address ? mapping : NULL;
}

const struct mapping *space_find_data(const struct space *space, uint64_t address)
{
	/*
	 * A binary's variables follow its code. Where the code comes first in the file, as on ARM,
	 * loaders map the whole image as code and then put the data over it, of which nothing
	 * tells.
	 */
	size_t index = first_above(space, address) + !!space_find(space, address);
	const struct mapping *mapping = index ? &space->mappings.items[index - 1] : NULL;
	if (!mapping || !mapping->object->binary)
		return NULL;
	vector_for_each(segment, &mapping->object->binary->segments)
		if (address - mapping->bias - segment->address < segment->memory_size)
			return mapping;
	return NULL;
}
