/* Where a call of a function begins and ends, for probes. For x86-64 and arm64. */
#ifndef UNWIND_EXITS_H
#define UNWIND_EXITS_H

#include "base/vector.h"
#include "unwind/rule.h"

struct exit_search {
	const struct unwind_sections *sections; /* only `arch` and `code` are read */
	bool is_go;
	/* The function that holds an address. */
	bool (*find_function)(void *context, uint64_t address, struct extent *out);
	void *context;
};

DEFINE_VECTOR(addresses, uint64_t);

struct function_exits {
	uint64_t entry; /* it runs once for a call, while the stack is as the caller left it */
	bool entry_is_stepped; /* by an x86 uprobe, which would emulate a push */
	bool loops_to_entry; /* so it may run more often after all */
	bool is_tail_called; /* by a function that it calls so itself */
	/* The return instructions: its own, and those of the functions that it jumps to. */
	struct addresses returns;
	size_t own_return_count; /* they come first */
	bool is_complete; /* else it may also leave by a jump that cannot be followed */
};

/* vector_deinit() frees its `returns`. */
void function_exits_find(const struct exit_search *search, struct extent function,
			 struct function_exits *out);

/* Where a probe sees that a call has returned: in the caller, a few plain instructions on. */
struct landing {
	uint64_t address;
	int32_t stack_moved; /* since the called function's entry */
	bool is_direct; /* the call names its target */
	bool is_private; /* nothing but that call's return leads here */
	bool is_emulated; /* a uprobe here needs no single step */
};

/* False unless a call returns to the address, and a probe there is safe. */
bool landing_find(const struct exit_search *search, uint64_t return_address, struct landing *out);

#endif
