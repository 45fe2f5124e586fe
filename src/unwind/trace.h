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
/* Runs the machine to `goal`, on some path that enters no call. False if there is none. */
bool trace_to_address(const struct unwind_sections *sections, struct machine *m, uint64_t goal);
/* Whether some path from `start` makes a call. */
bool trace_meets_call(const struct unwind_sections *sections, uint64_t start);
/* Whether the code leaves within a few instructions, as an entry of a PLT does. */
bool trace_is_stub(const struct unwind_sections *sections, uint64_t start);
/* Whether all the code from `start` to `end` is understood, and only calls lead out of it. */
bool trace_stays_within(const struct unwind_sections *sections, uint64_t start, uint64_t end);
/* How far the function at `start` has lowered the stack pointer by its first call, or 0. */
uint32_t trace_frame_size(const struct unwind_sections *sections, uint64_t start);
/* Where the straight run of code at the entry point ends, within `limit` bytes. */
uint64_t trace_entry_end(const struct unwind_sections *sections, unsigned int limit);

#endif
