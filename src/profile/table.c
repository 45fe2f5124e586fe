#include "profile/table.h"

#include <inttypes.h>

#include "base/map.h"

enum { ENCODING_PLAIN, ENCODING_DELTA };

static const struct column key_column = { .tag = 0, .size = sizeof(uint32_t), .delta = true };

/* One field of every row. */
struct cells {
	uint8_t *first;
	size_t stride, count;
	unsigned int size;
};

static struct cells cells_of(const struct table *table, const struct column *column,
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

static void column_encode(const struct column *column, struct cells cells, struct buffer *scratch,
			  struct buffer *out)
{
	uint64_t previous = 0, any = 0;
	scratch->count = 0;
	for (size_t row = 0; row < cells.count; row++) {
		uint64_t value = cell_get(cells, row), step = value - previous;
		buffer_append_uleb(scratch, column->delta ? (step << 1) ^ -(step >> 63) : value);
		any |= previous = value;
	}
	if (!any)
		return;
	buffer_append_uleb(out, column->tag);
	buffer_append_uleb(out, column->delta ? ENCODING_DELTA : ENCODING_PLAIN);
	buffer_append_uleb(out, scratch->count);
	buffer_append(out, scratch->items, scratch->count);
}

void table_encode(const struct table *table, const struct rows *rows, struct buffer *out)
{
	AUTO(vector_deinit) struct buffer scratch = { 0 };
	buffer_append_uleb(out, rows->count);
	if (table->keyed)
		column_encode(&key_column, cells_of(table, &key_column, rows), &scratch, out);
	for (const struct column *column = table->columns; column->tag; column++)
		column_encode(column, cells_of(table, column, rows), &scratch, out);
}

static bool column_decode(const struct column *column, bool delta, struct cursor in,
			  struct cells cells)
{
	uint64_t highest = column->known ? column->known - 1U : UINT64_MAX;
	uint64_t value = 0, any = 0;
	for (size_t row = 0; row < cells.count; row++) {
		/* Most numbers take one byte. */
		uint64_t number = in.pos < in.size && in.data[in.pos] < 0x80 ? in.data[in.pos++] :
									       cursor_uleb(&in);
		value = delta ? value + ((number >> 1) ^ -(number & 1)) : number;
		any |= value;
		cell_set(cells, row, value > highest ? column->other : value);
	}
	return !in.failed && (cells.size == 8 || !(any >> (8 * cells.size)));
}

static const struct column *column_find(const struct table *table, uint64_t tag)
{
	if (!tag)
		return table->keyed ? &key_column : NULL;
	for (const struct column *column = table->columns; column->tag; column++)
		if (column->tag == tag)
			return column;
	return NULL;
}

struct error *table_decode(const struct table *table, struct cursor *in, struct rows *rows)
{
	rows_clear(rows);
	uint64_t count = cursor_uleb(in);
	if (in->failed || count > TABLE_ROWS_MAX)
		return error_create("more than %d rows", TABLE_ROWS_MAX);
	rows->count = count;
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
					      cells_of(table, column, rows))))
			return error_create("column %" PRIu64 " is malformed", tag);
	}
	return NULL;
}

struct error *table_check_indexes(const struct table *table, const struct rows *rows,
				  const size_t *counts)
{
	for (const struct column *column = table->columns; column->tag; column++) {
		if (!column->refers)
			continue;
		struct cells cells = cells_of(table, column, rows);
		for (size_t row = 0; row < cells.count; row++)
			if (cell_get(cells, row) >= counts[column->refers])
				return error_create("column %u refers past the end of the %s",
						    column->tag,
						    table_schema(column->refers)->name);
	}
	return NULL;
}
