/* The unwind tables of 32-bit ARM. They describe a function's body, not its entry and exit. */
#ifndef UNWIND_EXIDX_H
#define UNWIND_EXIDX_H

#include "unwind/rule.h"

/* RULE_ROW, RULE_NONE or RULE_DAMAGED. */
enum rule_kind exidx_row(const struct unwind_sections *sections, uint64_t address, struct row *out);
/* The linker merges neighbours that unwind alike, so this may span several functions. */
bool exidx_extent(const struct unwind_sections *sections, uint64_t address, struct extent *out);

#endif
