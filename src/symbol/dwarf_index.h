/* The DWARF of one binary, by address. Each unit is decompressed and walked when first needed. */
#ifndef SYMBOL_DWARF_INDEX_H
#define SYMBOL_DWARF_INDEX_H

#include "base/intern.h"
#include "symbol/binary.h"
#include "symbol/debug_search.h"
#include "symbol/ranges.h"
#include "symbol/resolved.h"

struct dwarf_index;

/* All three must outlive it. Names go into `strings`. Warns of damage, once. */
struct dwarf_index *dwarf_index_create(const struct binary *binary,
				       const struct debug_search *search,
				       struct string_table *strings);
void dwarf_index_destroy(struct dwarf_index *index);

/* As dwarf_unit_resolve(), in whichever unit covers `address`. */
const struct range *dwarf_index_resolve(struct dwarf_index *index, uint64_t address, bool folded,
					struct source_levels *levels);

#endif
