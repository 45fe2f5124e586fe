#include "unwind/prologue.h"

#include "unwind/trace.h"

/* In bytes. */
#define MAX_BODY_SIZE 16384
#define MAX_PROLOGUE_SIZE 64
#define ARM_ARGUMENTS_SIZE 16
/* Data among the code, or the second half of a Thumb instruction, can pass for a prologue. */
#define MAX_CANDIDATES 4

static unsigned int alignment_of(uint64_t pc)
{
	return pc & 1 ? 2 : 4;
}

/* Where the value is that a register had at first. The first stack pointer is the CFA. */
static struct place place_of(const struct machine *m, unsigned int number)
{
	for (size_t i = 0; i < m->store_count; i++)
		if (machine_is_on_stack(m, m->stores[i].address) &&
		    value_is_original(m->stores[i].value, number))
			return (struct place){ PLACE_AT_CFA, 0, m->stores[i].address.offset };
	return (struct place){ value_is_original(m->registers[number], number) ? PLACE_SAME :
										 PLACE_UNDEFINED };
}

static bool saves_link(const struct unwind_sections *sections, uint64_t pc)
{
	struct machine m = machine_at(sections->arch, pc);
	return machine_step(&m, sections) == FLOW_NEXT &&
	       place_of(&m, arch_info(m.arch)->link_register).kind == PLACE_AT_CFA;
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

/* A frame pointer outlasts alloca(), which the path that was followed may have gone around. */
static unsigned int frame_base(const struct machine *m)
{
	unsigned int pointer = frame_pointer_at(m->arch, m->pc);
	if (!machine_is_on_stack(m, m->registers[m->stack_pointer]))
		return pointer;
	/* 32-bit ARM has no records, and uses its frame pointers for other things too. */
	if (m->arch != ARCH_ARM64)
		return m->stack_pointer;
	struct value value = m->registers[pointer];
	struct place saved = place_of(m, pointer);
	bool at_record = machine_is_on_stack(m, value) && saved.kind == PLACE_AT_CFA &&
			 saved.offset == value.offset;
	return at_record ? pointer : m->stack_pointer;
}

static bool row_from(const struct unwind_sections *sections, uint64_t start, uint64_t pc,
		     struct row *row)
{
	struct machine m = machine_at(sections->arch, start);
	if (!trace_to_address(sections, &m, pc))
		return false;
	unsigned int base = frame_base(&m);
	int32_t offset = m.registers[base].offset;
	if (!machine_is_on_stack(&m, m.registers[base]) || offset > 0 || offset == INT32_MIN)
		return false;
	*row = row_from_stack_pointer(m.arch, -offset);
	row->cfa.base = base;
	for (uint32_t left = abi_of(m.arch).callee_saved | 1U << row->return_register; left;
	     left &= left - 1)
		row->registers[__builtin_ctz(left)] = place_of(&m, __builtin_ctz(left));
	struct place link = row->registers[row->return_register];
	return link.kind == PLACE_SAME || (link.kind == PLACE_AT_CFA && link.offset < 0);
}

bool prologue_row(const struct unwind_sections *sections, uint64_t pc, bool is_return,
		  struct row *out)
{
	if (arch_info(sections->arch)->link_register == REGISTER_NONE)
		return false;
	unsigned int alignment = alignment_of(pc), candidates = 0;
	/* An innermost function may be in its prologue yet, or before it. */
	for (uint64_t ahead = 0; !is_return && ahead < MAX_PROLOGUE_SIZE; ahead += alignment) {
		uint64_t start = prologue_around(sections, pc + ahead);
		if (start && runs_straight(sections, pc, pc + ahead))
			return row_from(sections, MIN(start, pc), pc, out);
	}
	/* A leaf has no prologue, and may follow a function that ends in a call. */
	if (!is_return && !trace_meets_call(sections, pc))
		return false;
	for (uint64_t back = alignment; back <= MIN(pc, MAX_BODY_SIZE); back += alignment) {
		uint64_t start = prologue_around(sections, pc - back);
		if (start && row_from(sections, start, pc, out))
			return true;
		if (start && ++candidates == MAX_CANDIDATES)
			break;
	}
	return false;
}
