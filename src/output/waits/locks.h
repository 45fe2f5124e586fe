/* `hotwait locks`, as text and as JSON. */
#ifndef OUTPUT_WAITS_LOCKS_H
#define OUTPUT_WAITS_LOCKS_H

#include "analysis/waits/locks.h"

/* Without `all`, the locks and stacks that matter least are only counted. */
void locks_print(FILE *stream, const struct query *query, const struct lock_list *locks, bool all);
struct error *locks_print_json(FILE *stream, const struct query *query,
			       const struct lock_list *locks);

#endif
