/* A binary's rules, by link-time address. On ARM, bit 0 of an address marks Thumb code. */
#ifndef UNWIND_TABLE_H
#define UNWIND_TABLE_H

#include "base/map.h"
#include "unwind/fde.h"
#include "unwind/golang.h"

DEFINE_MAP(rule_map, uint64_t, struct rule);

/* Whether a call can have led to a frame, directly or through jumps. */
enum link { LINK_NONE, LINK_POSSIBLE, LINK_SEEN };

/* What is kept of a struct route. */
struct known_route {
	enum link link;
	uint32_t depth;
	uint16_t slack;
	struct rule rule;
};

struct route_key {
	uint64_t entry, goal;
};

/* A run of `return_addresses`. */
struct call_list {
	uint32_t first, count;
	bool complete;
};

DEFINE_MAP(route_map, struct route_key, struct known_route);
DEFINE_MAP(call_list_map, uint64_t, struct call_list);

struct unwind_table {
	struct rule_map rules, traced_rules, prologue_rules;
	VECTOR(struct row) rows;
	struct route_map routes;
	struct call_list_map calls; /* by function */
	VECTOR(uint64_t) return_addresses;
	struct index_map taken_addresses; /* by function */
	struct index_map starters; /* by function: whether it starts threads */
	struct index_map chain_gaps; /* the answers of unwind_table_hides_caller() */
	struct index_map chain_roots; /* the answers of unwind_table_is_root() */
	struct unwind_sections sections;
	struct fde_section eh_frame, debug_frame;
	struct go_table go;
	uint64_t entry_end; /* of the code at the entry point; 0 until it is needed */
};

#define MAX_ENTRY_SIZE 256

/* These three take an address without the Thumb bit, and keep nothing. */
bool table_find_fde(struct unwind_table *table, uint64_t address, struct fde *out);
enum rule_kind table_dwarf_row(struct unwind_table *table, uint64_t address, struct row *out);
/* Whether it lies in the straight run of code at the binary's entry point. */
bool table_is_entry_code(struct unwind_table *table, uint64_t address);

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

/* From the function at `entry` to `goal`, or to another file if that is 0. See route.h. */
struct known_route table_route(struct unwind_table *table, uint64_t entry, uint64_t goal,
			       bool is_return);
/* Its `link` alone, which is often quicker to tell. */
enum link table_link(struct unwind_table *table, uint64_t entry, uint64_t goal, bool is_return);
/* The calls that the function at `entry` makes, and those that it jumps to. */
struct call_list table_calls(struct unwind_table *table, uint64_t entry);
/* Where the function is entered that holds `pc`; 0 if that is not known. */
uint64_t table_entry_of(struct unwind_table *table, uint64_t pc, bool is_return);
/* False if nothing but direct calls can lead to the function at `entry`. */
bool table_address_is_taken(struct unwind_table *table, uint64_t entry);

#endif
