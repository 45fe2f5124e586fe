#include "unwind/trace.h"

#include "base/map.h"
#include "base/vector.h"
#include "unwind/code.h"
#include "unwind/machine.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_PENDING_PATHS 128
#define MAX_STUB_INSTRUCTIONS 5
#define MAX_PROLOGUE_INSTRUCTIONS 96

static struct machine machine_at(enum arch arch, uint64_t pc)
{
	struct machine m = {
		.arch = arch,
		.stack_pointer = arch_info(arch)->stack_pointer,
		.word_size = arch_info(arch)->word_size,
		.pc = pc,
		.assumed = CONDITION_ALWAYS,
	};
	for (unsigned int number = 0; number < REGISTER_COUNT; number++)
		m.registers[number] = (struct value){ VALUE_SUM, number };
	return m;
}

/* Runs one instruction, and leaves the pc at the one that follows it in memory. */
static enum flow step(const struct unwind_sections *sections, struct machine *m)
{
	uint64_t address = code_address(m->arch, m->pc);
	struct cursor c = cursor_at(code_segment(sections, address), address);
	size_t start = c.pos;
	enum flow flow;
	if (m->arch == ARCH_ARM)
		flow = m->pc & 1 ? machine_step_thumb(m, &c) : machine_step_arm(m, &c);
	else
		flow = m->arch == ARCH_ARM64 ? machine_step_arm64(m, &c) : machine_step_x86(m, &c);
	if (c.failed)
		return FLOW_STOP;
	if (flow != FLOW_UNDECIDED)
		m->pc += c.pos - start;
	return flow;
}

/*
 * A call may never return, and then the code after it is another function's. That one would seem
 * to return to whatever is in the link register, or on top of the stack: forget both.
 */
static void after_call(struct machine *m)
{
	unsigned int link_register = arch_info(m->arch)->link_register;
	if (link_register != REGISTER_NONE)
		machine_clobber(m, link_register);
	else
		machine_store(m, m->stack_pointer, 0, (struct value){ VALUE_UNKNOWN });
}

static struct place place_of(struct value value, unsigned int number, struct value cfa)
{
	int64_t offset = (int64_t)value.offset - cfa.offset;
	if (value.kind == VALUE_LOADED && value.base == cfa.base && offset == (int32_t)offset)
		return (struct place){ PLACE_AT_CFA, 0, (int32_t)offset };
	if (value.kind != VALUE_SUM)
		return (struct place){ PLACE_UNDEFINED };
	if (value.base == number && !value.offset)
		return (struct place){ PLACE_SAME };
	return (struct place){ PLACE_IS_REGISTER, value.base, value.offset };
}

static bool row_at_return(const struct machine *m, struct row *row)
{
	struct abi abi = abi_of(m->arch);
	struct value cfa = m->registers[m->stack_pointer];
	/* Not every write to the other registers is followed. */
	if (cfa.kind != VALUE_SUM ||
	    (cfa.base == m->stack_pointer ? cfa.offset < 0 : !(abi.callee_saved >> cfa.base & 1)))
		return false;
	*row = row_from_stack_pointer(m->arch, cfa.offset);
	row->cfa.base = cfa.base;
	for (uint32_t saved = abi.callee_saved; saved; saved &= saved - 1) {
		unsigned int number = __builtin_ctz(saved);
		row->registers[number] = place_of(m->registers[number], number, cfa);
	}
	struct place place = place_of(m->return_address, abi.return_register, cfa);
	row->registers[abi.return_register] = place;
	return place.kind == PLACE_SAME || (place.kind == PLACE_AT_CFA && place.offset < 0);
}

struct trace {
	const struct unwind_sections *sections;
	VECTOR(struct machine) pending;
	struct index_map visited;
	unsigned int budget;
	uint64_t goal; /* an address to reach, or 0 to reach a return */
};

static void trace_deinit(struct trace *trace)
{
	vector_deinit(&trace->pending);
	index_map_deinit(&trace->visited);
}

static void fork_path(struct trace *trace, const struct machine *m, uint64_t pc, uint8_t assumed)
{
	if (trace->pending.count == MAX_PENDING_PATHS)
		return;
	struct machine *other = vector_push(&trace->pending, *m);
	other->pc = pc;
	other->assumed = assumed;
}

static bool first_visit(struct trace *trace, uint64_t pc)
{
	bool added;
	index_map_insert(&trace->visited, pc, &added);
	return added;
}

static bool follow_path(struct trace *trace, struct machine *m, struct row *out)
{
	for (; trace->budget; trace->budget--) {
		if (trace->goal && m->pc == trace->goal)
			return true;
		switch (step(trace->sections, m)) {
		case FLOW_NEXT:
			break;
		case FLOW_CALL:
			after_call(m);
			break;
		case FLOW_JUMP:
			if (!first_visit(trace, m->target))
				return false;
			m->pc = m->target;
			break;
		case FLOW_BRANCH:
			if (first_visit(trace, m->target))
				fork_path(trace, m, m->target, CONDITION_ALWAYS);
			if (!first_visit(trace, m->pc))
				return false;
			break;
		case FLOW_UNDECIDED:
			/* The complement sets these visits apart from those of a jump's target. */
			if (!first_visit(trace, ~m->pc))
				return false;
			fork_path(trace, m, m->pc, m->target);
			m->assumed = m->target ^ 1;
			break;
		case FLOW_RETURN:
			return !trace->goal && row_at_return(m, out);
		case FLOW_STOP:
			return false;
		}
	}
	return false;
}

static bool follow_paths(const struct unwind_sections *sections, struct machine *m, uint64_t goal,
			 struct row *out)
{
	AUTO(trace_deinit) struct trace trace = { .sections = sections,
						  .budget = MAX_INSTRUCTIONS,
						  .goal = goal };
	while (!follow_path(&trace, m, out)) {
		if (!trace.pending.count || !trace.budget)
			return false;
		*m = trace.pending.items[--trace.pending.count];
	}
	return true;
}

bool trace_to_return(const struct unwind_sections *sections, uint64_t address, bool is_return,
		     struct row *out)
{
	struct machine m = machine_at(sections->arch, address);
	if (is_return)
		after_call(&m);
	return follow_paths(sections, &m, 0, out);
}

bool trace_leads_to(const struct unwind_sections *sections, uint64_t start, uint64_t goal)
{
	struct machine m = machine_at(sections->arch, start);
	struct row unused;
	return follow_paths(sections, &m, goal, &unused);
}

bool trace_is_stub(const struct unwind_sections *sections, uint64_t start)
{
	struct machine m = machine_at(sections->arch, start);
	enum flow flow = FLOW_NEXT;
	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && flow == FLOW_NEXT; i++)
		flow = step(sections, &m);
	return flow == FLOW_RETURN;
}

/* Runs the instruction at the pc as straight-line code, in which no condition holds. */
static enum flow step_straight(const struct unwind_sections *sections, struct machine *m)
{
	enum flow flow = step(sections, m);
	if (flow != FLOW_UNDECIDED)
		return flow;
	m->assumed = m->target ^ 1;
	return step(sections, m);
}

uint32_t trace_frame_size(const struct unwind_sections *sections, uint64_t start)
{
	struct machine m = machine_at(sections->arch, start);
	uint32_t size = 0;
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS; i++) {
		enum flow flow = step_straight(sections, &m);
		struct value top = m.registers[m.stack_pointer];
		if ((flow != FLOW_NEXT && flow != FLOW_BRANCH) || top.kind != VALUE_SUM ||
		    top.base != m.stack_pointer || top.offset > 0 || -(int64_t)top.offset < size)
			break;
		size = -(int64_t)top.offset;
	}
	return size;
}

uint64_t trace_entry_end(const struct unwind_sections *sections, unsigned int limit)
{
	struct machine m = machine_at(sections->arch, sections->entry);
	enum flow previous = FLOW_NEXT;
	while (m.pc - sections->entry < limit) {
		enum flow flow = step_straight(sections, &m);
		/* On ARM, a call of abort() follows that of __libc_start_main(). */
		if (flow == FLOW_CALL ? previous == FLOW_CALL :
					flow != FLOW_NEXT && flow != FLOW_BRANCH)
			break;
		previous = flow;
	}
	return code_address(sections->arch, m.pc);
}
