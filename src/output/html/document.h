/*
 * The file that every page is: its script and style, around blocks of data. A block is gzipped and
 * in base64, so no byte that came from the profiled program is read by the browser's HTML parser.
 */
#ifndef OUTPUT_HTML_DOCUMENT_H
#define OUTPUT_HTML_DOCUMENT_H

#include "base/buffer.h"
#include "output/json/json.h"

/* A description in JSON, and tables of numbers that it lists under "tables". */
struct document_part {
	json_t *description;
	struct buffer numbers;
};

void document_part_init(struct document_part *part);
void document_part_deinit(struct document_part *part);

/* A member of a row, of 4 or 8 bytes. */
struct document_column {
	const char *name;
	size_t offset, size;
	bool is_delta; /* it is stored as its difference from the row before, which is smaller */
};

#define DOCUMENT_COLUMN(name, type, member) \
	name, offsetof(type, member), sizeof(((type *)NULL)->member)

/* Stores each column as LEB128 numbers, unless all of them are 0. `columns` ends with a zeroed one.
 */
void document_add_table(struct document_part *part, const char *name, const void *rows,
			size_t count, size_t row_size, const struct document_column *columns);

#define DOCUMENT_ADD_VECTOR(part, name, vector, columns)                                           \
	document_add_table(part, name, (vector)->items, (vector)->count, sizeof(*(vector)->items), \
			   columns)

/* Makes every text within a value printable, as export_json_name() does, and returns the value. */
json_t *document_printable(json_t *value);

/* The script follows the `first` part, so that it starts while the browser reads the others. */
struct error *document_begin(FILE *stream, const struct document_part *first);
struct error *document_print_part(FILE *stream, const char *name, const struct document_part *part);
void document_end(FILE *stream);

#endif
