#include "unwind/exits.h"

#include "unwind/code.h"
#include "unwind/machine.h"

#define FUNCTIONS_MOST 32
#define GO_CHECK_INSTRUCTIONS 8
#define LANDING_INSTRUCTIONS 12
#define X86_ENDBR64 0xfa1e0ff3
#define X86_NOTRACK 0x3e
#define X86_CALL 0xe8

static uint32_t word_at(const struct unwind_sections *sections, uint64_t address)
{
	struct cursor c = cursor_at(code_segment(sections, address), address);
	uint32_t word = 0;
	for (unsigned int shift = 0; shift < 32 && cursor_left(&c); shift += 8)
		word |= (uint32_t)cursor_u8(&c) << shift;
	return word;
}

/* False for x86's vector instructions: a uprobe may take their opcode for that of a branch. */
static bool can_be_probed(const struct unwind_sections *sections, uint64_t address)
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
	while (!can_be_probed(sections, m.pc) && machine_step(&m, sections) == FLOW_NEXT)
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

/* A function, with the functions and cold parts that it jumps to. */
struct survey {
	const struct exit_search *search;
	struct extents functions;
	struct extent watched; /* jumps to here are counted */
	unsigned int own_jumps, other_jumps; /* from the first function, and from the rest */
	struct addresses returns;
	size_t own_return_count;
	bool has_unknown_exit, is_lost;
};

/* It reads straight through, to reach the cases of switches. */
static void sweep(struct survey *survey, size_t index)
{
	const struct exit_search *search = survey->search;
	const struct extent function = survey->functions.items[index];
	uint64_t before = 0, at = function.start;
	while (at < function.end) {
		struct machine m = machine_at(search->sections->arch, at);
		enum flow flow = machine_step(&m, search->sections);
		if (m.pc <= at || (flow == FLOW_STOP && !is_indirect_jump(search->sections, at)))
			break;
		if (flow == FLOW_STOP)
			survey->has_unknown_exit |= !is_switch(search, before, at);
		else if (flow == FLOW_RETURN && m.computed)
			survey->has_unknown_exit = true;
		else if (flow == FLOW_RETURN)
			vector_push(&survey->returns, at);
		if (flow == FLOW_JUMP || flow == FLOW_BRANCH) {
			if (extent_holds(survey->watched, m.target))
				++*(index ? &survey->other_jumps : &survey->own_jumps);
			survey->has_unknown_exit |=
				!follow_jump(search, &survey->functions, m.target);
		}
		before = at;
		at = m.pc;
	}
	survey->is_lost |= at != function.end;
}

/* The caller frees its `returns`. */
static struct survey survey_of(const struct exit_search *search, struct extent function,
			       struct extent watched)
{
	struct survey survey = { search, .watched = watched };
	vector_push(&survey.functions, function);
	sweep(&survey, 0);
	survey.own_return_count = survey.returns.count;
	for (size_t i = 1; i < survey.functions.count; i++)
		sweep(&survey, i);
	vector_deinit(&survey.functions);
	return survey;
}

void function_exits_find(const struct exit_search *search, struct extent function,
			 struct function_exits *out)
{
	uint64_t entry = find_entry(search, function);
	/* Go jumps back to its stack check before it has reached the entry. */
	struct survey survey =
		survey_of(search, function,
			  (struct extent){ search->is_go ? entry : function.start, entry + 1 });
	*out = (struct function_exits){
		.entry = entry,
		.entry_is_stepped =
			search->sections->arch == ARCH_X86_64 && !is_push(search->sections, entry),
		.loops_to_entry = survey.own_jumps,
		.is_tail_called = survey.other_jumps,
		.returns = survey.returns,
		.own_return_count = survey.own_return_count,
		.is_complete = !survey.has_unknown_exit && !survey.is_lost,
	};
}

/* x86's system calls and repeated string instructions. */
static bool may_take_long(uint32_t word)
{
	return (word & 0xffff) == 0x050f || (word & 0xfe) == 0xf2;
}

/* Moves a landing on to the next jump, direct call or push, which x86's uprobes emulate. */
static void move_to_emulated(const struct unwind_sections *sections, struct landing *landing)
{
	struct machine m = machine_at(sections->arch, landing->address);
	for (int i = 0; i < LANDING_INSTRUCTIONS; i++) {
		uint64_t at = m.pc;
		struct value stack = m.registers[m.stack_pointer];
		uint32_t word = word_at(sections, at);
		enum flow flow = machine_step(&m, sections);
		if (!machine_is_on_stack(&m, stack) || may_take_long(word))
			return;
		if (flow == FLOW_JUMP || flow == FLOW_BRANCH || (word & 0xff) == X86_CALL ||
		    is_push(sections, at)) {
			landing->address = at;
			landing->stack_moved += stack.offset;
			landing->is_emulated = true;
		}
		if (landing->is_emulated || flow != FLOW_NEXT)
			return;
	}
}

bool landing_find(const struct exit_search *search, uint64_t return_address, struct landing *out)
{
	const struct unwind_sections *sections = search->sections;
	bool is_x86 = sections->arch == ARCH_X86_64;
	uint64_t target = 0;
	if (!code_follows_call(sections->arch, code_segment(sections, return_address),
			       return_address, &target))
		return false;
	struct landing landing = *out =
		(struct landing){ return_address, is_x86 ? sizeof(uint64_t) : 0, target };
	if (is_x86)
		move_to_emulated(sections, &landing);
	struct extent caller;
	if (search->find_function(search->context, return_address - 1, &caller) &&
	    extent_holds(caller, landing.address)) {
		struct survey survey = survey_of(
			search, caller, (struct extent){ return_address, landing.address + 1 });
		vector_deinit(&survey.returns);
		landing.is_private = !survey.is_lost && !survey.own_jumps && !survey.other_jumps;
	}
	if (landing.is_private)
		*out = landing;
	return can_be_probed(sections, out->address);
}
