/* `hotwait path`, as text and as JSON. */
#ifndef OUTPUT_WAITS_PATH_H
#define OUTPUT_WAITS_PATH_H

#include "analysis/waits/path.h"

/* Without `all`, steps that are a small part of the path are only summed. */
void path_print(FILE *stream, const struct query *query, const struct path *path, bool all);
struct error *path_print_json(FILE *stream, const struct query *query, const struct path *path);

#endif
