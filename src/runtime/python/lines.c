#include "runtime/python/lines.h"

#include "base/search.h"

static void add_range(struct python_lines *lines, uint32_t end, uint32_t line)
{
	if (lines->count && vector_last(lines)->line == line)
		vector_last(lines)->end = end;
	else
		vector_push(lines, { end, line });
}

/* Pairs of bytes: how far the bytecode goes on, and by how much the line then changes. */
static void decode_until_3_9(struct python_lines *lines, struct cursor *table, uint32_t line)
{
	for (uint32_t end = 0; cursor_left(table) >= 2;) {
		end += cursor_u8(table);
		add_range(lines, end, line);
		line += (uint32_t)(int8_t)cursor_u8(table);
	}
	add_range(lines, UINT32_MAX, line);
}

/* The same, but the line changes first, and -128 stands for none. */
static void decode_3_10(struct python_lines *lines, struct cursor *table, uint32_t line)
{
	for (uint32_t end = 0; cursor_left(table) >= 2;) {
		end += cursor_u8(table);
		int8_t change = (int8_t)cursor_u8(table);
		line += change == INT8_MIN ? 0 : (uint32_t)change;
		add_range(lines, end, change == INT8_MIN ? 0 : line);
	}
}

/* Six bits a byte, lowest first. The lowest bit of all is the sign. */
static uint32_t read_signed(struct cursor *table)
{
	uint32_t value = 0;
	for (unsigned int shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (byte & 63) << shift;
	}
	return value % 2 ? -(value / 2) : value / 2;
}

/* Only an entry's first byte has its top bit set. It holds the form, and a count of code units. */
static void decode_locations(struct python_lines *lines, struct cursor *table, uint32_t line)
{
	enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };
	for (uint32_t end = 0; cursor_left(table) && !table->failed;) {
		uint8_t first = cursor_u8(table), form = first >> 3 & 15;
		if (!(first & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += read_signed(table);
		else if (form >= ONE_LINE && form < NO_COLUMNS)
			line += form - ONE_LINE;
		end += 2 * (first % 8 + 1);
		add_range(lines, end, form == NO_LOCATION ? 0 : line);
	}
}

void python_lines_decode(struct python_lines *lines, unsigned int minor, struct cursor table,
			 uint32_t first_line)
{
	if (minor <= 9)
		decode_until_3_9(lines, &table, first_line);
	else if (minor == 10)
		decode_3_10(lines, &table, first_line);
	else
		decode_locations(lines, &table, first_line);
}

uint32_t python_lines_find(const struct python_lines *lines, uint64_t offset)
{
	size_t at = COUNT_LEADING(i, lines->count, lines->items[i].end <= offset);
	return at < lines->count ? lines->items[at].line : 0;
}
