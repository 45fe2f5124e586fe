/* The few lines of source around a hot one. */
#ifndef OUTPUT_HTML_EXCERPT_H
#define OUTPUT_HTML_EXCERPT_H

#include "output/html/page.h"

/*
 * Adds "source", a list of lines, and "firstLine" to `out`. Adds nothing where the file is missing,
 * is private (annotate/files.h), is no source file, or is newer than the binary that was built from
 * it.
 */
void excerpt_add(const struct query *query, const struct page_line *line, json_t *out);

#endif
