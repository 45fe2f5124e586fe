/*
 * A unit's line table, in a form that is cheap to keep. libdw's takes about ten times the memory,
 * and cannot be freed before the whole file is closed.
 */
#ifndef SYMBOL_DWARF_LINES_H
#define SYMBOL_DWARF_LINES_H

#include "base/intern.h"
#include "symbol/dwarf_file.h"

/* It holds from its address up to the next row's. */
struct line_row {
	uint64_t address;
	uint32_t file, line;
};

/* A zeroed one is empty. */
struct line_table {
	VECTOR(struct line_row) rows; /* by address */
	VECTOR(const char *) files; /* by their numbers in the unit */
	bool has_every_row; /* else only the last at each address, where the line changes */
};

/*
 * Replaces `table` with that of the unit whose root entry is `root`, in `file` of `binary`. Paths
 * go into `strings`.
 */
struct error *line_table_read(struct line_table *table, const struct binary *binary,
			      const struct dwarf_file *file, Dwarf_Die *root, bool every_row,
			      struct string_table *strings);
void line_table_deinit(struct line_table *table);

/* The last row that holds `address`, or NULL. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);
/* "" if there is no such file. */
const char *line_table_file(const struct line_table *table, uint64_t number);

/* The whole path of a file that libdw names in the unit of `root`, kept in `strings`; or "". */
const char *unit_file_path(Dwarf_Die *root, const char *name, struct string_table *strings);

#endif
