/* One compilation unit: which functions and inlined calls cover which addresses. */
#ifndef SYMBOL_DWARF_UNIT_H
#define SYMBOL_DWARF_UNIT_H

#include "base/intern.h"
#include "symbol/dwarf_split.h"
#include "symbol/ranges.h"
#include "symbol/resolved.h"

struct dwarf_unit;

/*
 * Walks the unit's entries once. Takes `split`, which is NULL unless `root` is a skeleton. Names
 * go into `strings`. `root` is in `file` of `binary`, and all must outlive the unit.
 */
struct dwarf_unit *dwarf_unit_create(const struct binary *binary, const struct dwarf_file *file,
				     Dwarf_Die *root, struct split_unit *split,
				     struct string_table *strings);
void dwarf_unit_destroy(struct dwarf_unit *unit);

/* The first damage met since the last call, which the caller owns, or NULL. */
struct error *dwarf_unit_take_damage(struct dwarf_unit *unit);

/*
 * Appends the function at `address` and the calls inlined into it, outermost first. Where only the
 * line is known, that is one level with no name. Returns the function's range, or NULL.
 * `folded` says that other functions have the same code, and so may have lines at this address.
 */
const struct range *dwarf_unit_resolve(struct dwarf_unit *unit, uint64_t address, bool folded,
				       struct source_levels *levels);

/* Adds the addresses that an entry covers, and says whether there were any. `split` may be NULL. */
bool die_add_ranges(Dwarf_Die *die, const struct split_unit *split, struct ranges *ranges,
		    uint32_t value);

#endif
