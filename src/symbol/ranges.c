#include "symbol/ranges.h"

#include "base/search.h"

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

/* One stable counting pass over the digit at `shift`. */
static void sort_by_digit(const struct ranges *from, struct range *to, unsigned int shift)
{
	size_t places[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < from->count; i++)
		places[(from->items[i].start >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < from->count; i++)
		to[places[(from->items[i].start >> shift) % DIGITS]++] = from->items[i];
}

/* A radix sort: it is stable, and a binary's addresses differ in only three or four bytes. */
void ranges_sort(struct ranges *ranges)
{
	uint64_t differing = 0;
	bool sorted = true;
	for (size_t i = 1; i < ranges->count; i++) {
		differing |= ranges->items[i].start ^ ranges->items[0].start;
		sorted &= ranges->items[i - 1].start <= ranges->items[i].start;
	}
	if (!sorted) {
		struct range *spare = mem_resize(NULL, ranges->count, sizeof(*spare));
		ranges->capacity = ranges->count;
		for (unsigned int shift = 0; shift < 64; shift += DIGIT_BITS) {
			if (!((differing >> shift) % DIGITS))
				continue;
			struct range *before = ranges->items;
			sort_by_digit(ranges, spare, shift);
			ranges->items = spare;
			spare = before;
		}
		free(spare);
	}
	ranges_update_reach(ranges);
}

void ranges_update_reach(struct ranges *ranges)
{
	uint64_t reach = 0;
	vector_for_each(range, ranges)
		range->reach = reach = MAX(reach, range->end);
}

/* How many ranges start at or before `address`. */
static size_t upper_bound(const struct ranges *ranges, uint64_t address)
{
	return COUNT_LEADING(i, ranges->count, ranges->items[i].start <= address);
}

static const struct range *find_before(const struct ranges *ranges, size_t index, uint64_t address)
{
	while (index-- && ranges->items[index].reach > address)
		if (ranges->items[index].end > address)
			return &ranges->items[index];
	return NULL;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	return find_before(ranges, upper_bound(ranges, address), address);
}

const struct range *ranges_find_outer(const struct ranges *ranges, const struct range *inner,
				      uint64_t address)
{
	return find_before(ranges, (size_t)(inner - ranges->items), address);
}
