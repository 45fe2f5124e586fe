#include "profile/columns.h"

#include <inttypes.h>

enum { ENCODING_PLAIN, ENCODING_DELTA };

static const struct column key_column = { .tag = 0, .size = sizeof(uint32_t), .delta = true };

/* One field of every row. */
struct cells {
	uint8_t *first;
	size_t stride, count;
	unsigned int size;
};

static struct cells cells_of(const struct table_schema *table, const struct column *column,
			     const struct rows *rows)
{
	if (column == &key_column)
		return (struct cells){ (uint8_t *)rows->keys.items, column->size, rows->count,
				       column->size };
	return (struct cells){ rows->bytes.items + column->offset, table->row_size, rows->count,
			       column->size };
}

static ALWAYS_INLINE uint64_t cell_get(struct cells cells, size_t row)
{
	const void *cell = cells.first + row * cells.stride;
	switch (cells.size) {
	case 1:
		return *(const uint8_t *)cell;
	case 2:
		return *(const uint16_t *)cell;
	case 4:
		return *(const uint32_t *)cell;
	default:
		return *(const uint64_t *)cell;
	}
}

static ALWAYS_INLINE void cell_set(struct cells cells, size_t row, uint64_t value)
{
	void *cell = cells.first + row * cells.stride;
	switch (cells.size) {
	case 1:
		*(uint8_t *)cell = (uint8_t)value;
		break;
	case 2:
		*(uint16_t *)cell = (uint16_t)value;
		break;
	case 4:
		*(uint32_t *)cell = (uint32_t)value;
		break;
	default:
		*(uint64_t *)cell = value;
	}
}

void rows_clear(struct rows *rows)
{
	rows->bytes.count = rows->keys.count = rows->count = 0;
}

void rows_deinit(struct rows *rows)
{
	vector_deinit(&rows->bytes);
	vector_deinit(&rows->keys);
}

/* Calls `function` with the cells' size as a constant, so that its loops are made for that size. */
#define FOR_CELL_SIZE(function, cells, ...)                                 \
	((cells).size == 1 ? function(cells_sized(cells, 1), __VA_ARGS__) : \
	 (cells).size == 2 ? function(cells_sized(cells, 2), __VA_ARGS__) : \
	 (cells).size == 4 ? function(cells_sized(cells, 4), __VA_ARGS__) : \
			     function(cells_sized(cells, 8), __VA_ARGS__))

static ALWAYS_INLINE struct cells cells_sized(struct cells cells, unsigned int size)
{
	cells.size = size;
	return cells;
}

/* Returns how many bytes they took, or 0 if they are all zero. */
static ALWAYS_INLINE size_t cells_encode(struct cells cells, bool delta, uint8_t *start)
{
	size_t row = 0;
	while (row < cells.count && !cell_get(cells, row))
		row++;
	if (row == cells.count)
		return 0;
	uint8_t *end = (uint8_t *)memset(start, 0, row) + row;
	for (uint64_t previous = 0; row < cells.count; row++) {
		uint64_t value = cell_get(cells, row), step = value - previous;
		end = uleb_store(end, delta ? (step << 1) ^ -(step >> 63) : value);
		previous = value;
	}
	return (size_t)(end - start);
}

static void column_encode(const struct column *column, struct cells cells, struct buffer *scratch,
			  struct buffer *out)
{
	vector_reserve(scratch, cells.count * ULEB_SIZE_MAX);
	size_t size = FOR_CELL_SIZE(cells_encode, cells, column->delta, scratch->items);
	if (!size)
		return;
	buffer_append_uleb(out, column->tag);
	buffer_append_uleb(out, column->delta ? ENCODING_DELTA : ENCODING_PLAIN);
	buffer_append_uleb(out, size);
	buffer_append(out, scratch->items, size);
}

void table_encode(const struct table_schema *table, const struct rows *rows, struct buffer *out)
{
	AUTO(vector_deinit) struct buffer scratch = { 0 };
	buffer_append_uleb(out, rows->count);
	if (table->keyed)
		column_encode(&key_column, cells_of(table, &key_column, rows), &scratch, out);
	for (const struct column *column = table->columns; column->tag; column++)
		column_encode(column, cells_of(table, column, rows), &scratch, out);
}

/* As cursor_uleb(), but without a branch on the length, which the processor could not predict. */
static ALWAYS_INLINE uint64_t take_number(struct cursor *in)
{
	uint64_t word;
	if (in->size - in->pos < sizeof(word))
		return cursor_uleb(in);
	memcpy(&word, in->data + in->pos, sizeof(word));
	word = le64toh(word);
	uint64_t ends = ~word & 0x8080808080808080;
	if (!ends)
		return cursor_uleb(in);
	in->pos += (size_t)__builtin_ctzll(ends) / 8 + 1;
	word &= ends ^ (ends - 1);
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

static ALWAYS_INLINE void cell_put(struct cells cells, size_t row, bool delta, uint64_t number,
				   uint64_t *value, uint64_t *highest)
{
	*value = delta ? *value + ((number >> 1) ^ -(number & 1)) : number;
	*highest = MAX(*highest, *value);
	cell_set(cells, row, *value);
}

static ALWAYS_INLINE bool cells_decode(struct cells cells, bool delta, struct cursor in,
				       uint64_t *highest_out)
{
	uint64_t value = 0, highest = 0;
	size_t row = 0;
	/* In most columns every number takes one byte, and then none waits for the one before. */
	if (in.size == cells.count)
		for (; row < cells.count && in.data[row] < 0x80; row++)
			cell_put(cells, row, delta, in.data[row], &value, &highest);
	for (in.pos = row; row < cells.count; row++)
		cell_put(cells, row, delta, take_number(&in), &value, &highest);
	*highest_out = highest;
	return !in.failed && (cells.size == 8 || !(highest >> (8 * cells.size)));
}

static bool column_decode(const struct column *column, bool delta, struct cursor in,
			  struct cells cells, uint64_t *highest)
{
	if (!(delta ? FOR_CELL_SIZE(cells_decode, cells, true, in, highest) :
		      FOR_CELL_SIZE(cells_decode, cells, false, in, highest)))
		return false;
	for (size_t row = 0; column->known && *highest >= column->known && row < cells.count; row++)
		if (cell_get(cells, row) >= column->known)
			cell_set(cells, row, column->other);
	return true;
}

static const struct column *column_find(const struct table_schema *table, uint64_t tag)
{
	if (!tag)
		return table->keyed ? &key_column : NULL;
	for (const struct column *column = table->columns; column->tag; column++)
		if (column->tag == tag)
			return column;
	return NULL;
}

struct error *table_decode(const struct table_schema *table, struct cursor *in, struct rows *rows)
{
	rows_clear(rows);
	uint64_t count = cursor_uleb(in);
	if (in->failed || count > TABLE_ROWS_MAX)
		return error_create("more than %d rows", TABLE_ROWS_MAX);
	rows->count = count;
	memset(rows->highest, 0, sizeof(rows->highest));
	vector_resize(&rows->bytes, rows->count * table->row_size);
	vector_resize(&rows->keys, table->keyed ? rows->count : 0);

	while (cursor_left(in)) {
		uint64_t tag = cursor_uleb(in), encoding = cursor_uleb(in);
		struct cursor values = cursor_slice(in, cursor_uleb(in));
		const struct column *column = column_find(table, tag);
		if (in->failed)
			return error_create("column %" PRIu64 " is cut off", tag);
		if (column && (encoding > ENCODING_DELTA ||
			       !column_decode(column, encoding == ENCODING_DELTA, values,
					      cells_of(table, column, rows), &rows->highest[tag])))
			return error_create("column %" PRIu64 " is malformed", tag);
	}
	return NULL;
}

struct error *table_check_indexes(const struct table_schema *table, const struct rows *rows,
				  const size_t *counts)
{
	for (const struct column *column = table->columns; column->tag && rows->count; column++)
		if (column->refers && rows->highest[column->tag] >= counts[column->refers])
			return error_create("column %u refers past the end of the %s", column->tag,
					    table_schema(column->refers)->name);
	return NULL;
}

void row_renumber(enum table_kind kind, void *row, index_mapper *map, void *context)
{
	const struct table_schema *table = table_schema(kind);
	for (const struct column *column = table->columns; column->tag; column++) {
		struct cells cells = { (uint8_t *)row + column->offset, table->row_size, 1,
				       column->size };
		if (column->refers)
			cell_set(cells, 0,
				 map(context, column->refers, (uint32_t)cell_get(cells, 0)));
	}
}
