#include "unwind/exits.h"

#include "unwind/code.h"
#include "unwind/machine.h"

#define FUNCTIONS_MOST 32
#define GO_CHECK_INSTRUCTIONS 8
#define X86_ENDBR64 0xfa1e0ff3
#define X86_NOTRACK 0x3e

static uint32_t word_at(const struct unwind_sections *sections, uint64_t address)
{
	struct cursor c = cursor_at(code_segment(sections, address), address);
	return cursor_u32(&c);
}

bool code_can_be_probed(const struct unwind_sections *sections, uint64_t address)
{
	uint8_t first = (uint8_t)word_at(sections, address);
	return sections->arch != ARCH_X86_64 || (first != 0xc4 && first != 0xc5 && first != 0x62);
}

static bool is_push(const struct unwind_sections *sections, uint64_t address)
{
	uint32_t word = word_at(sections, address);
	return sections->arch == ARCH_X86_64 &&
	       ((word & 0xf8) == 0x50 || (word & 0xf8ff) == 0x5041);
}

/*
 * A Go function first checks its stack, and starts again once that has grown. So its entry is
 * after the last branch of that check.
 */
static uint64_t skip_stack_check(const struct unwind_sections *sections, struct extent function)
{
	uint64_t entry = function.start, grows_at = 0;
	struct machine m = machine_at(sections->arch, function.start);
	for (int i = 0; i < GO_CHECK_INSTRUCTIONS; i++) {
		enum flow flow = machine_step(&m, sections);
		if (flow == FLOW_BRANCH && (!grows_at || m.target == grows_at)) {
			grows_at = m.target;
			entry = m.pc;
		} else if (flow != FLOW_NEXT ||
			   !value_is_original(m.registers[m.stack_pointer], m.stack_pointer)) {
			break;
		}
	}
	m = machine_at(sections->arch, grows_at);
	enum flow flow = FLOW_NEXT;
	while (grows_at && m.pc < function.end && (flow == FLOW_NEXT || flow == FLOW_CALL))
		flow = machine_step(&m, sections);
	return flow == FLOW_JUMP && m.target == function.start ? entry : function.start;
}

static uint64_t find_entry(const struct exit_search *search, struct extent function)
{
	const struct unwind_sections *sections = search->sections;
	uint64_t entry = search->is_go ? skip_stack_check(sections, function) : function.start;
	/* A push is the cheaper to probe. */
	if (word_at(sections, entry) == X86_ENDBR64 && is_push(sections, entry + 4))
		return entry + 4;
	struct machine m = machine_at(sections->arch, entry);
	while (!code_can_be_probed(sections, m.pc) && machine_step(&m, sections) == FLOW_NEXT)
		continue;
	return m.pc;
}

static bool is_indirect_jump(const struct unwind_sections *sections, uint64_t address)
{
	uint32_t word = word_at(sections, address);
	if (sections->arch == ARCH_ARM64)
		return (word & 0xfffffc1f) == 0xd61f0000; /* br */
	word >>= (word & 0xff) == X86_NOTRACK ? 8 : 0;
	word >>= (word & 0xf0) == 0x40 ? 8 : 0; /* REX */
	return (word & 0x38ff) == 0x20ff;
}

/* Of an indirect jump. To take a tail call for a switch would only leave calls untimed. */
static bool is_switch(const struct exit_search *search, uint64_t before, uint64_t address)
{
	/* Position-independent code adds the table's address to an entry of it. */
	uint32_t word = word_at(search->sections, before);
	if (search->sections->arch == ARCH_ARM64)
		return search->is_go || word >> 24 == 0x8b;
	return search->is_go || (word & 0xc0fdfa) == 0xc00148 ||
	       (uint8_t)word_at(search->sections, address) == X86_NOTRACK;
}

DEFINE_VECTOR(extents, struct extent);

static bool extent_holds(struct extent extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

static bool follow_jump(const struct exit_search *search, struct extents *functions,
			uint64_t target)
{
	vector_for_each(function, functions)
		if (extent_holds(*function, target))
			return true;
	struct extent found;
	if (functions->count == FUNCTIONS_MOST ||
	    !search->find_function(search->context, target, &found))
		return false;
	vector_push(functions, found);
	return true;
}

/* It reads straight through, to reach the cases of switches. False if it loses its way. */
static bool sweep(const struct exit_search *search, struct extents *functions, size_t index,
		  struct function_exits *out)
{
	const struct extent function = functions->items[index];
	const struct extent head = { functions->items[0].start, out->entry + 1 };
	bool is_complete = true;
	uint64_t before = 0, at = function.start;
	while (at < function.end) {
		struct machine m = machine_at(search->sections->arch, at);
		enum flow flow = machine_step(&m, search->sections);
		if (m.pc <= at || (flow == FLOW_STOP && !is_indirect_jump(search->sections, at)))
			return false;
		if (flow == FLOW_STOP)
			is_complete &= is_switch(search, before, at);
		else if (flow == FLOW_RETURN && m.computed)
			is_complete = false;
		else if (flow == FLOW_RETURN)
			vector_push(&out->returns, at);
		if (flow == FLOW_JUMP || flow == FLOW_BRANCH) {
			bool regrows = search->is_go && m.target < out->entry;
			if (extent_holds(head, m.target) && !regrows)
				*(index ? &out->is_tail_called : &out->loops_to_entry) = true;
			is_complete &= follow_jump(search, functions, m.target);
		}
		before = at;
		at = m.pc;
	}
	return is_complete && at == function.end;
}

void function_exits_find(const struct exit_search *search, struct extent function,
			 struct function_exits *out)
{
	out->entry = find_entry(search, function);
	out->entry_is_push = is_push(search->sections, out->entry);
	out->is_complete = true;
	AUTO(vector_deinit) struct extents functions = { 0 };
	vector_push(&functions, function);
	for (size_t i = 0; i < functions.count; i++)
		out->is_complete &= sweep(search, &functions, i, out);
}
