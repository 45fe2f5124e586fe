/* The table that Go 1.16 and later unwind with, which stripping leaves in place. */
#ifndef UNWIND_GOLANG_H
#define UNWIND_GOLANG_H

#include "unwind/rule.h"

struct go_table {
	struct unwind_bytes bytes;
	enum arch arch;
	uint64_t function_count; /* 0 if there is no table that we can read */
	uint64_t text_address;
	uint64_t names_offset, values_offset, functions_offset;
	uint8_t field_size; /* of the addresses and offsets in the list of functions */
	uint8_t instruction_size;
	bool has_start_lines;
};

struct go_function {
	struct extent extent;
	const char *name;
	uint32_t stack_deltas_offset;
	bool writes_stack_pointer; /* other than by those deltas */
};

void go_table_init(struct go_table *table, const struct unwind_sections *sections);
bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *out);
/* RULE_ROW, RULE_ROOT, RULE_NONE or RULE_DAMAGED. Adds to the rule's `flags`. */
enum rule_kind go_row(const struct go_table *table, uint64_t address, bool is_return,
		      struct row *out, uint8_t *flags);

#endif
