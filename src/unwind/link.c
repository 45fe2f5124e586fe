/*
 * The link between two frames: whether the call before a return address can have led to the frame
 * below it. This is what tells a live return address from the old ones that litter a stack.
 */
#include "unwind/code.h"
#include "unwind/walk.h"

bool walk_follows_call(const struct walk *walk, uint64_t pc, uint64_t *target)
{
	struct unwind_code code = walk_find_code(walk, &pc);
	if (code.kind != UNWIND_CODE_FILE)
		return false;
	uint64_t address = pc - code.bias;
	if (!code_follows_call(walk->registers.arch, code_segment(&code.table->sections, address),
			       address, target))
		return false;
	*target += *target ? code.bias : 0;
	return true;
}

/* Whether the current frame's pc is one that a function may return to. */
static bool walk_is_plausible(const struct walk *walk)
{
	uint64_t pc = walk->registers.pc;
	struct unwind_code code = walk_find_code(walk, &pc);
	if (code.kind != UNWIND_CODE_FILE || !walk->is_return)
		return code.kind != UNWIND_CODE_UNMAPPED;
	const struct rule *rule = table_rule(code.table, pc - code.bias, true);
	return (rule->flags & (RULE_AFTER_CALL | RULE_GO_CALLBACK)) || rule->kind == RULE_SIGNAL ||
	       rule->kind == RULE_ROOT;
}

uint64_t walk_resolve_plt(const struct walk *walk, uint64_t target)
{
	const struct unwind_space *space = walk->space;
	struct unwind_code code = walk_find_code(walk, &target);
	if (code.kind != UNWIND_CODE_FILE)
		return target;
	uint64_t slot = code_plt_slot(&code.table->sections, target - code.bias);
	if (!slot)
		return target;
	uint8_t bytes[8];
	struct cursor c = cursor_over(bytes, 0);
	if (space->read_memory)
		c.size = space->read_memory(space->context, slot + code.bias, walk->word_size,
					    bytes);
	uint64_t function = cursor_word(&c, walk->word_size);
	return c.failed ? 0 : function;
}

enum link walk_link_from(const struct walk *walk, uint64_t target, struct code_point callee)
{
	struct unwind_code from = walk_find_code(walk, &target),
			   to = walk_find_code(walk, &callee.pc);
	if (!target || !callee.pc || from.kind != UNWIND_CODE_FILE)
		return LINK_POSSIBLE;
	bool same_file = to.kind == UNWIND_CODE_FILE && to.table == from.table;
	return table_link(from.table, target - from.bias, same_file ? callee.pc - to.bias : 0,
			  callee.is_return);
}

enum link walk_link(const struct walk *walk, struct code_point callee)
{
	uint64_t target;
	if (!walk->is_return || !walk_follows_call(walk, walk->registers.pc, &target) || !target)
		return walk_is_plausible(walk) ? LINK_POSSIBLE : LINK_NONE;
	enum link link = walk_link_from(walk, target, callee);
	/* Reading the process takes a system call, which only a guess is worth. */
	if (link == LINK_POSSIBLE && walk->guesses)
		return walk_link_from(walk, walk_resolve_plt(walk, target), callee);
	return link;
}
