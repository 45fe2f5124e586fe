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

struct function_exits {
	uint64_t entry; /* it runs once for a call, while the stack is as the caller left it */
	bool entry_is_push;
	bool loops_to_entry; /* but for this */
	bool is_tail_called; /* by a function that it calls so itself */
	/* The return instructions: its own, and those of the functions that it jumps to. */
	VECTOR(uint64_t) returns;
	bool is_complete; /* else it may also leave by a jump that cannot be followed */
};

/* `out` starts zeroed, and vector_deinit() frees its `returns`. */
void function_exits_find(const struct exit_search *search, struct extent function,
			 struct function_exits *out);

/* False for x86's vector instructions: a uprobe may take their opcode for that of a branch. */
bool code_can_be_probed(const struct unwind_sections *sections, uint64_t address);

#endif
