/* CPython's three formats for the table from bytecode to source lines. */
#ifndef RUNTIME_PYTHON_LINES_H
#define RUNTIME_PYTHON_LINES_H

#include "base/cursor.h"
#include "base/vector.h"

/* The bytecode from the end of the range before, up to the offset `end`. 0 is no line. */
struct python_line_range {
	uint32_t end, line;
};

DEFINE_VECTOR(python_lines, struct python_line_range);

/* `table` is the co_lnotab or co_linetable of CPython 3.`minor`. */
void python_lines_decode(struct python_lines *lines, unsigned int minor, struct cursor table,
			 uint32_t first_line);
/* The line at an offset in bytes, or 0. */
uint32_t python_lines_find(const struct python_lines *lines, uint64_t offset);

#endif
