/*
 * Rules for code that no table describes, found by following its instructions to a return: PLTs,
 * start-up stubs, assembly, and the prologues and epilogues that .ARM.exidx leaves out.
 *
 * Addresses are link-time; on ARM, bit 0 marks Thumb code.
 */
#ifndef UNWIND_TRACE_H
#define UNWIND_TRACE_H

#include "unwind/machine.h"

/* False if no path from `address` can be followed to a return. */
bool trace_to_return(const struct unwind_sections *sections, uint64_t address, bool is_return,
		     struct row *out);
/* Whether some path from `start` makes a call. */
bool trace_meets_call(const struct unwind_sections *sections, uint64_t start);
/* Where the straight run of code at the entry point ends, within `limit` bytes. */
uint64_t trace_entry_end(const struct unwind_sections *sections, unsigned int limit);

#endif
