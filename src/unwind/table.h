/* A binary's rules, by link-time address. On ARM, bit 0 of an address marks Thumb code. */
#ifndef UNWIND_TABLE_H
#define UNWIND_TABLE_H

#include "base/map.h"
#include "unwind/fde.h"
#include "unwind/golang.h"

DEFINE_MAP(rule_map, uint64_t, struct rule);

struct unwind_table {
	struct rule_map rules, traced_rules, prologue_rules;
	VECTOR(struct row) rows;
	struct index_map frame_sizes; /* by function */
	struct index_map leads; /* by the low halves of both addresses */
	struct index_map never_left; /* by function */
	struct index_map starters; /* by function: whether it starts threads */
	struct index_map chain_roots; /* the answers of unwind_table_is_root() */
	struct unwind_sections sections;
	struct fde_section eh_frame, debug_frame;
	struct go_table go;
	uint64_t entry_end; /* of the code at the entry point; 0 until it is needed */
};

const struct rule *table_add_rule(struct unwind_table *table, uint64_t address, bool is_return);

static inline uint64_t rule_key(uint64_t address, bool is_return)
{
	return address << 1 | is_return;
}

/* Valid until the table is next asked for a rule. */
static ALWAYS_INLINE const struct rule *table_rule(struct unwind_table *table, uint64_t address,
						   bool is_return)
{
	const struct rule *rule = rule_map_find(&table->rules, rule_key(address, is_return));
	return rule ? rule : table_add_rule(table, address, is_return);
}

/* For a leaf whose table has proved wrong: what its code says. RULE_NONE if that is unclear. */
const struct rule *table_traced_rule(struct unwind_table *table, uint64_t address);
/* For an inferred rule that has proved wrong: what the prologue says, or RULE_NONE. */
const struct rule *table_prologue_rule(struct unwind_table *table, uint64_t address,
				       bool is_return);

/* What a RULE_COMPACT or RULE_ROW stands for. */
void table_row(const struct unwind_table *table, const struct rule *rule, struct row *out);

/* How far the prologue of the function at `start` lowers the stack pointer, at least. */
uint32_t table_frame_size(struct unwind_table *table, uint64_t start);
/* Whether some path from `start` reaches `goal` without entering a call. */
bool table_leads_to(struct unwind_table *table, uint64_t start, uint64_t goal);
/* Whether DWARF describes a function at `start`, and it has no return and no jump out. */
bool table_is_never_left(struct unwind_table *table, uint64_t start);

#endif
