/* A lock's stacks, each in one line. Those that read the same are added up. */
#ifndef OUTPUT_WAITS_LOCK_LINES_H
#define OUTPUT_WAITS_LOCK_LINES_H

#include "analysis/waits/locks.h"

struct lock_line {
	/* From the program's own innermost call outwards: "lookup cache.c:14 <- serve <- main". */
	const char *text;
	uint32_t stack; /* the heaviest of them */
	uint8_t reason;
	uint64_t ns;
};

struct lock_lines {
	VECTOR_FIELDS(struct lock_line); /* heaviest first */
	struct string_table texts;
};

/* Without `all`, long chains of callers are cut. */
void lock_lines_init(struct lock_lines *lines, const struct query *query,
		     const struct lock_stacks *stacks, bool all);
void lock_lines_deinit(struct lock_lines *lines);

/* The part of a stack that a line names: its calls from `root` to `leaf`, which is the `site`. */
struct lock_chain {
	struct call site;
	size_t root, leaf;
};

/* Replaces `calls` with the stack's. */
struct lock_chain lock_chain_of(const struct function_table *functions, uint32_t stack,
				struct call_list *calls);

#endif
