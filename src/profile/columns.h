/*
 * How the model's rows are stored: as tagged columns of variable-length numbers, described by one
 * schema that the reader and the writer share. Private to this folder; see docs/format.md.
 */
#ifndef PROFILE_COLUMNS_H
#define PROFILE_COLUMNS_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* A chunk's kind. Stored: add at the end. Any kind may refer to those up to TABLE_LOCKS. */
enum table_kind {
	TABLE_NONE,
	TABLE_STRINGS,
	TABLE_NOTES,
	TABLE_EVENTS,
	TABLE_OBJECTS,
	TABLE_FUNCTIONS,
	TABLE_FRAMES,
	TABLE_LOCATIONS,
	TABLE_STACKS,
	TABLE_THREADS,
	TABLE_RENAMES,
	TABLE_INTERVALS,
	TABLE_LOCKS,
	TABLE_CODE,
	TABLE_SAMPLES,
	TABLE_RECORDING,
	TABLE_LABELS,
	TABLE_MEMORY,
	TABLE_CALLS,
	TABLE_MAPPINGS,
	TABLE_COUNT
};

#define TABLE_ROWS_MAX 65536
#define COLUMN_TAGS 32 /* every tag of the schema is lower */

struct column {
	uint8_t tag; /* 0 ends the list */
	uint8_t size;
	uint16_t offset;
	bool delta; /* stored as the difference from the row before */
	uint8_t refers; /* the enum table_kind that it is an index into */
	/* For an enum: numbers from `known` up come from a later release, and read as `other`. */
	uint8_t known, other;
};

struct table_schema {
	const char *name;
	size_t row_size;
	bool keyed; /* each row says which index it is for */
	const struct column *columns; /* NULL for the strings and the code, which are not columns */
};

const struct table_schema *table_schema(enum table_kind kind);

/* Gives the new value of an index into the table of this kind. */
typedef uint32_t index_mapper(void *context, enum table_kind kind, uint32_t index);
/* Replaces each index that a row of this kind holds. */
void row_renumber(enum table_kind kind, void *row, index_mapper *map, void *context);

/* Rows on their way to or from a chunk. */
struct rows {
	struct buffer bytes; /* `count` structs of the model */
	VECTOR(uint32_t) keys; /* for a keyed table */
	size_t count;
	uint64_t highest[COLUMN_TAGS]; /* of each column, by tag, as table_decode() found it */
};

void rows_clear(struct rows *rows);
void rows_deinit(struct rows *rows);

void table_encode(const struct table_schema *table, const struct rows *rows, struct buffer *out);
struct error *table_decode(const struct table_schema *table, struct cursor *in, struct rows *rows);

/* That no decoded index reaches `counts[kind]`, the size of the table that it refers to. */
struct error *table_check_indexes(const struct table_schema *table, const struct rows *rows,
				  const size_t *counts);

#endif
