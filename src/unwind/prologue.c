#include "unwind/prologue.h"

#include "unwind/code.h"
#include "unwind/route.h"
#include "unwind/table.h"
#include "unwind/trace.h"

/* In bytes. */
#define MAX_BODY_SIZE 16384
#define MAX_PROLOGUE_SIZE 64
#define ARM_ARGUMENTS_SIZE 16
/* Data among the code, or the second half of a Thumb instruction, can pass for a prologue. */
#define MAX_CANDIDATES 4
#define MAX_X86_BLOCKS 512

static unsigned int alignment_of(uint64_t pc)
{
	return pc & 1 ? 2 : 4;
}

static bool saves_link(const struct unwind_sections *sections, uint64_t pc)
{
	struct machine m = machine_at(sections->arch, pc);
	return machine_step(&m, sections) == FLOW_NEXT &&
	       machine_saved_at(&m, arch_info(m.arch)->link_register);
}

/* By how many bytes the instruction lowers the stack pointer; 0 if it does not. */
static int64_t room_made(const struct unwind_sections *sections, uint64_t pc)
{
	struct machine m = machine_at(sections->arch, pc);
	if (machine_step(&m, sections) != FLOW_NEXT)
		return 0;
	struct value top = m.registers[m.stack_pointer];
	return machine_is_on_stack(&m, top) ? MAX(-(int64_t)top.offset, 0) : 0;
}

static bool runs_straight(const struct unwind_sections *sections, uint64_t from, uint64_t to)
{
	struct machine m = machine_at(sections->arch, from);
	while (m.pc < to)
		if (machine_step(&m, sections) != FLOW_NEXT)
			return false;
	return m.pc == to;
}

/*
 * If the instruction at `save` is a prologue's saving of the link register, that prologue's start;
 * else 0. Before it, room may be made for the argument registers, or on arm64 for the whole frame.
 */
static uint64_t prologue_around(const struct unwind_sections *sections, uint64_t save)
{
	if (!saves_link(sections, save))
		return 0;
	int64_t most = sections->arch == ARCH_ARM ? ARM_ARGUMENTS_SIZE : INT32_MAX;
	for (uint64_t back = MAX_PROLOGUE_SIZE; back; back -= alignment_of(save)) {
		int64_t room = room_made(sections, save - back);
		if (room && room <= most && runs_straight(sections, save - back, save))
			return save - back;
	}
	return room_made(sections, save) ? save : 0;
}

static bool row_from(struct unwind_table *table, uint64_t start, uint64_t pc, bool is_return,
		     struct row *row)
{
	AUTO(route_deinit) struct route route;
	route_find(table, start, pc, is_return, &route);
	*row = route.row;
	return route.has_row;
}

/* ARM's instructions can be read backwards. */
static bool arm_prologue_row(struct unwind_table *table, uint64_t pc, bool is_return,
			     struct row *out)
{
	const struct unwind_sections *sections = &table->sections;
	unsigned int alignment = alignment_of(pc), candidates = 0;
	/* An innermost function may be in its prologue yet, or before it. */
	for (uint64_t ahead = 0; !is_return && ahead < MAX_PROLOGUE_SIZE; ahead += alignment) {
		uint64_t start = prologue_around(sections, pc + ahead);
		if (start && runs_straight(sections, pc, pc + ahead))
			return row_from(table, MIN(start, pc), pc, false, out);
	}
	/* A leaf has no prologue, and may follow a function that ends in a call. */
	if (!is_return && !trace_meets_call(sections, pc))
		return false;
	for (uint64_t back = alignment; back <= MIN(pc, MAX_BODY_SIZE); back += alignment) {
		uint64_t start = prologue_around(sections, pc - back);
		if (start && row_from(table, start, pc, is_return, out))
			return true;
		if (start && ++candidates == MAX_CANDIDATES)
			break;
	}
	return false;
}

/*
 * Those of x86 cannot, but a decoder that starts anywhere soon falls into step. A function may
 * begin after any instruction that does not lead to the next.
 */
static bool x86_prologue_row(struct unwind_table *table, uint64_t pc, bool is_return,
			     struct row *out)
{
	const struct unwind_sections *sections = &table->sections;
	uint64_t from = pc - MIN(pc - code_segment(sections, pc)->address, MAX_BODY_SIZE);
	uint64_t blocks[MAX_X86_BLOCKS];
	size_t count = 0;
	bool begins_block = from == code_segment(sections, pc)->address;
	for (struct machine m = machine_at(sections->arch, from); m.pc <= pc - is_return;) {
		uint64_t at = m.pc;
		bool is_padding = begins_block && code_is_padding(sections, at);
		if (begins_block && !is_padding)
			blocks[count++ % MAX_X86_BLOCKS] = at;
		enum flow flow = machine_step(&m, sections);
		if (m.pc <= at)
			return false;
		begins_block = is_padding || (flow != FLOW_NEXT && flow != FLOW_BRANCH);
	}
	unsigned int candidates = 0;
	for (size_t back = 1; back <= MIN(count, MAX_X86_BLOCKS); back++) {
		uint64_t block = blocks[(count - back) % MAX_X86_BLOCKS];
		if (!route_is_entry(table, block))
			continue;
		if (row_from(table, block, pc, is_return, out))
			return true;
		if (++candidates == MAX_CANDIDATES)
			break;
	}
	return false;
}

bool prologue_row(struct unwind_table *table, uint64_t pc, bool is_return, struct row *out)
{
	if (arch_info(table->sections.arch)->link_register == REGISTER_NONE)
		return x86_prologue_row(table, pc, is_return, out);
	return arm_prologue_row(table, pc, is_return, out);
}
