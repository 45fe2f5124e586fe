#include "unwind/trace.h"

#include "base/map.h"
#include "base/vector.h"
#include "unwind/code.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_PENDING_PATHS 128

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
	if (value_is_original(value, number))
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
	if (place.kind == PLACE_IS_REGISTER)
		return m->arch == ARCH_X86_64 && m->computed;
	return place.kind == PLACE_SAME || (place.kind == PLACE_AT_CFA && place.offset < 0);
}

enum goal { GOAL_RETURN, GOAL_CALL };

struct trace {
	const struct unwind_sections *sections;
	VECTOR(struct machine) pending;
	/* Paths that have just left a call, which may never return. The first so many wait for the
	 * rest. */
	VECTOR(struct machine) called;
	size_t resumed;
	struct index_map visited;
	unsigned int budget;
	enum goal goal;
	struct row *row; /* the result of GOAL_RETURN */
};

static void trace_deinit(struct trace *trace)
{
	vector_deinit(&trace->pending);
	vector_deinit(&trace->called);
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

static bool follow_path(struct trace *trace, struct machine *m)
{
	for (; trace->budget; trace->budget--) {
		switch (machine_step(m, trace->sections)) {
		case FLOW_NEXT:
			break;
		case FLOW_CALL:
			if (trace->goal == GOAL_CALL)
				return true;
			after_call(m);
			if (trace->called.count == MAX_PENDING_PATHS)
				break;
			vector_push(&trace->called, *m);
			return false;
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
			return trace->goal == GOAL_RETURN && row_at_return(m, trace->row);
		case FLOW_TRAP:
		case FLOW_STOP:
			return false;
		}
	}
	return false;
}

static bool follow_paths(struct trace plan, struct machine *m)
{
	AUTO(trace_deinit) struct trace trace = plan;
	trace.budget = MAX_INSTRUCTIONS;
	while (!follow_path(&trace, m)) {
		if (!trace.budget || (!trace.pending.count && trace.resumed == trace.called.count))
			return false;
		*m = trace.pending.count ? trace.pending.items[--trace.pending.count] :
					   trace.called.items[trace.resumed++];
	}
	return true;
}

bool trace_to_return(const struct unwind_sections *sections, uint64_t address, bool is_return,
		     struct row *out)
{
	struct machine m = machine_at(sections->arch, address);
	if (is_return && !code_follows_pc_thunk(sections, address))
		after_call(&m);
	return follow_paths((struct trace){ sections, .goal = GOAL_RETURN, .row = out }, &m);
}

bool trace_meets_call(const struct unwind_sections *sections, uint64_t start)
{
	struct machine m = machine_at(sections->arch, start);
	return follow_paths((struct trace){ sections, .goal = GOAL_CALL }, &m);
}

uint64_t trace_entry_end(const struct unwind_sections *sections, unsigned int limit)
{
	struct machine m = machine_at(sections->arch, sections->entry);
	enum flow previous = FLOW_NEXT;
	while (m.pc - sections->entry < limit) {
		enum flow flow = machine_step_straight(&m, sections);
		/* On ARM, a call of abort() follows that of __libc_start_main(). */
		if (flow == FLOW_CALL ? previous == FLOW_CALL :
					flow != FLOW_NEXT && flow != FLOW_BRANCH)
			break;
		previous = flow;
	}
	return code_address(sections->arch, m.pc);
}
