/* `hotwait locks`, as text and as JSON. */
#ifndef OUTPUT_WAITS_LOCKS_H
#define OUTPUT_WAITS_LOCKS_H

#include "analysis/locks.h"

/* From the program's own innermost call outwards: "lookup cache.c:14 <- serve <- main". */
void lock_chain_append(const struct query *query, uint32_t stack, bool all, struct buffer *out);

/* Without `all`, the locks and stacks that matter least are only counted. */
void locks_print(FILE *stream, const struct query *query, const struct lock_list *locks, bool all);
struct error *locks_print_json(FILE *stream, const struct query *query,
			       const struct lock_list *locks);

#endif
