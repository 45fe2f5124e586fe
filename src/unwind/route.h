/*
 * The route from a function's entry to an address: whether there is one, and what the frame looks
 * like at its end. It is found by following every path, without entering calls.
 *
 * Addresses are link-time; on ARM, bit 0 marks Thumb code.
 */
#ifndef UNWIND_ROUTE_H
#define UNWIND_ROUTE_H

#include "base/vector.h"
#include "unwind/rule.h"

struct route {
	bool reached;
	bool may_lead_elsewhere; /* some path could not be followed to its end */
	/*
	 * The CFA lies this far above the stack pointer, or further by up to `slack`: after
	 * alloca() that is SLACK_UNBOUNDED.
	 */
	uint32_t depth;
	uint16_t slack;
	bool has_row;
	struct row row;
	VECTOR(uint64_t) return_addresses; /* of all the calls on the way, and beyond */
};

void route_deinit(struct route *route);

void route_find(struct unwind_table *table, uint64_t entry, uint64_t goal, bool is_return,
		struct route *out);

/*
 * Whether x86 code at `address` is the entry of a function that makes calls. The ABI aligns the
 * stack at every call, so it is a word off at an entry, and aligned within a body.
 */
bool route_is_entry(struct unwind_table *table, uint64_t address);

#endif
