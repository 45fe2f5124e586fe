#include "unwind/route.h"

#include "unwind/code.h"
#include "unwind/machine.h"
#include "unwind/table.h"

#define MAX_INSTRUCTIONS 32768
#define MAX_ENTRY_INSTRUCTIONS 512
#define MAX_PATHS 2048
#define X86_STACK_ALIGNMENT 16
/* A stack pointer that differs this often at one address is moving in a loop. */
#define MAX_MERGES 4

struct visit {
	struct value stack_pointer;
	uint8_t merges;
};

DEFINE_MAP(visit_map, uint64_t, struct visit);

struct explorer {
	struct unwind_table *table;
	struct extent function; /* empty if no table describes it */
	uint64_t goal;
	bool goal_is_return;
	unsigned int budget;

	VECTOR(struct machine) branches;
	/* A call may never return, and the code after it be another's: such paths go last. */
	VECTOR(struct machine) calls;
	size_t resumed;
	struct visit_map visits;
	bool has_switch;
	struct machine at_switch;

	bool incomplete; /* parts of the function itself may not have been seen */
	bool breaks_convention; /* before any call has returned */
	struct machine at_goal; /* on the first path that got there */
	struct value goal_stack_pointer; /* on any path */
	struct route *route;
};

static void explorer_deinit(struct explorer *explorer)
{
	vector_deinit(&explorer->branches);
	vector_deinit(&explorer->calls);
	visit_map_deinit(&explorer->visits);
}

void route_deinit(struct route *route)
{
	vector_deinit(&route->return_addresses);
}

static struct value *stack_pointer_of(struct machine *m)
{
	return &m->registers[m->stack_pointer];
}

/* The least range that holds both stack pointers. */
static struct value merged(struct value a, struct value b)
{
	int64_t lowest = MIN((int64_t)a.offset - a.slack, (int64_t)b.offset - b.slack);
	bool bounded = a.slack != SLACK_UNBOUNDED && b.slack != SLACK_UNBOUNDED;
	a.offset = MAX(a.offset, b.offset);
	a.slack = bounded ? MIN(a.offset - lowest, SLACK_UNBOUNDED) : SLACK_UNBOUNDED;
	a.kind = a.slack ? VALUE_BELOW : VALUE_SUM;
	return a;
}

static uint64_t visit_key(uint64_t pc, uint8_t assumed)
{
	return pc << 4 | assumed;
}

/* False if an earlier path came here with every stack pointer that this one may have. */
static bool visit(struct explorer *explorer, struct machine *m)
{
	struct value *top = stack_pointer_of(m);
	if (top->base != m->stack_pointer || (top->kind != VALUE_SUM && top->kind != VALUE_BELOW))
		*top = (struct value){ VALUE_BELOW, m->stack_pointer, SLACK_UNBOUNDED };
	bool added;
	struct visit *seen =
		visit_map_insert(&explorer->visits, visit_key(m->pc, m->assumed), &added);
	if (!added) {
		*top = merged(seen->stack_pointer, *top);
		if (top->offset == seen->stack_pointer.offset &&
		    top->slack == seen->stack_pointer.slack)
			return false;
		if (++seen->merges >= MAX_MERGES)
			*top = (struct value){ VALUE_BELOW, m->stack_pointer, SLACK_UNBOUNDED };
	}
	seen->stack_pointer = *top;
	return true;
}

static void arrive(struct explorer *explorer, struct machine *m)
{
	if (!explorer->route->reached) {
		explorer->at_goal = *m;
		explorer->goal_stack_pointer = *stack_pointer_of(m);
	}
	explorer->route->reached = true;
	explorer->goal_stack_pointer = merged(explorer->goal_stack_pointer, *stack_pointer_of(m));
}

static void fork_path(struct explorer *explorer, const struct machine *m, uint64_t pc,
		      uint8_t assumed)
{
	if (explorer->branches.count == MAX_PATHS) {
		explorer->incomplete = true;
		return;
	}
	struct machine *other = vector_push(&explorer->branches, *m);
	other->pc = pc;
	other->assumed = assumed;
}

static void note_call(struct explorer *explorer, struct machine *m)
{
	if (explorer->goal_is_return && m->pc == explorer->goal)
		arrive(explorer, m);
	struct value top = *stack_pointer_of(m);
	if (!explorer->resumed && top.kind == VALUE_SUM &&
	    ((int64_t)top.offset - m->word_size) % X86_STACK_ALIGNMENT)
		explorer->breaks_convention = true;
	vector_push(&explorer->route->return_addresses, m->pc);

	uint64_t next = code_address(m->arch, m->pc), start, end;
	if (unwind_table_function_range(explorer->table, next - 1, &start, &end) && next == end)
		return;
	if (arch_info(m->arch)->link_register != REGISTER_NONE)
		machine_clobber(m, arch_info(m->arch)->link_register);
	if (explorer->calls.count == MAX_PATHS)
		explorer->incomplete = true;
	else
		vector_push(&explorer->calls, *m);
}

static void note_return(struct explorer *explorer, struct machine *m)
{
	unsigned int link_register = arch_info(m->arch)->link_register;
	struct value top = *stack_pointer_of(m);
	if (link_register != REGISTER_NONE) {
		/* On ARM, any jump to a register reads as a return. */
		bool returns = value_is_original(m->return_address, link_register);
		explorer->route->may_lead_elsewhere |= m->computed || !returns;
		explorer->incomplete |= !returns && top.offset < 0;
		return;
	}
	bool unbalanced =
		!explorer->resumed && machine_is_on_stack(m, top) && top.offset != m->word_size;
	explorer->breaks_convention |= unbalanced;
	explorer->route->may_lead_elsewhere |= m->computed || unbalanced;
}

/* With a frame in place it is a switch, and stays in the function. Without one it may be either. */
static void note_computed_jump(struct explorer *explorer, struct machine *m)
{
	struct value top = *stack_pointer_of(m);
	explorer->route->may_lead_elsewhere |= !top.offset;
	/* The cases are found by reading the whole function, which on 32-bit ARM holds data too. */
	if (m->arch == ARCH_ARM || m->pc <= explorer->function.start ||
	    m->pc > explorer->function.end) {
		explorer->incomplete = true;
		return;
	}
	if (!explorer->has_switch || top.offset < stack_pointer_of(&explorer->at_switch)->offset ||
	    top.slack > stack_pointer_of(&explorer->at_switch)->slack)
		explorer->at_switch = *m;
	explorer->has_switch = true;
}

static void follow_path(struct explorer *explorer, struct machine *m)
{
	for (; explorer->budget && visit(explorer, m); explorer->budget--) {
		/* It has left the frame, and so is not this function's code. */
		if (stack_pointer_of(m)->offset > 0 && stack_pointer_of(m)->kind == VALUE_SUM) {
			explorer->breaks_convention |= !explorer->resumed;
			explorer->route->may_lead_elsewhere |= !explorer->resumed;
			return;
		}
		if (!explorer->goal_is_return && m->pc == explorer->goal)
			arrive(explorer, m);
		enum flow flow = machine_step(m, &explorer->table->sections);
		explorer->incomplete |= m->computed && flow != FLOW_RETURN;
		switch (flow) {
		case FLOW_NEXT:
			break;
		case FLOW_JUMP:
			m->pc = m->target;
			break;
		case FLOW_BRANCH:
			fork_path(explorer, m, m->target, CONDITION_ALWAYS);
			break;
		case FLOW_UNDECIDED:
			fork_path(explorer, m, m->pc, m->target);
			m->assumed = m->target ^ 1;
			break;
		case FLOW_CALL:
			return note_call(explorer, m);
		case FLOW_RETURN:
			return note_return(explorer, m);
		case FLOW_STOP:
			return note_computed_jump(explorer, m);
		case FLOW_TRAP:
			return;
		}
	}
}

static void follow_branches(struct explorer *explorer, struct machine m)
{
	follow_path(explorer, &m);
	while (explorer->branches.count) {
		m = explorer->branches.items[--explorer->branches.count];
		follow_path(explorer, &m);
	}
}

static void follow_all(struct explorer *explorer, struct machine m)
{
	follow_branches(explorer, m);
	while (explorer->resumed < explorer->calls.count)
		follow_branches(explorer, explorer->calls.items[explorer->resumed++]);
}

/* Whatever no other path has reached is a case of a switch. */
static void follow_cases(struct explorer *explorer)
{
	const struct unwind_sections *sections = &explorer->table->sections;
	struct machine reader = machine_at(sections->arch, explorer->function.start);
	for (; explorer->budget && reader.pc < explorer->function.end; explorer->budget--) {
		uint64_t pc = reader.pc;
		if (!visit_map_find(&explorer->visits, visit_key(pc, CONDITION_ALWAYS)) &&
		    !code_is_padding(sections, pc)) {
			explorer->at_switch.pc = pc;
			follow_all(explorer, explorer->at_switch);
		}
		machine_step(&reader, sections);
		if (reader.pc == pc || !explorer->budget) {
			explorer->incomplete = true;
			return;
		}
	}
}

/* On x86, a call has pushed the return address by the time of the entry. */
static int32_t cfa_from_entry(const struct machine *m)
{
	return arch_info(m->arch)->link_register == REGISTER_NONE ? m->word_size : 0;
}

/* Where the value is that a register had at the entry. */
static struct place place_of(const struct machine *m, unsigned int number)
{
	const struct value *address = machine_saved_at(m, number);
	if (address && address->offset < 0 && address->offset > INT32_MIN / 2)
		return (struct place){ PLACE_AT_CFA, 0, address->offset - cfa_from_entry(m) };
	return (struct place){ value_is_original(m->registers[number], number) ? PLACE_SAME :
										 PLACE_UNDEFINED };
}

/* 32-bit ARM has no frame records, and uses its frame pointers for other things too. */
static bool has_frame_record(const struct machine *m)
{
	unsigned int pointer = frame_pointer_at(m->arch, m->pc);
	const struct value *saved = machine_saved_at(m, pointer);
	return m->arch != ARCH_ARM && saved && machine_is_on_stack(m, m->registers[pointer]) &&
	       saved->offset == m->registers[pointer].offset;
}

static bool make_row(const struct machine *m, bool fixed_size, struct row *row)
{
	/* Without a frame pointer, a function cannot vary its frame: one path tells all. */
	unsigned int base = m->stack_pointer;
	if (!machine_is_on_stack(m, m->registers[base]) || (!fixed_size && has_frame_record(m)))
		base = frame_pointer_at(m->arch, m->pc);
	int32_t offset = m->registers[base].offset;
	if (!machine_is_on_stack(m, m->registers[base]) || offset > 0 || offset < INT32_MIN / 2)
		return false;
	*row = row_from_stack_pointer(m->arch, cfa_from_entry(m) - offset);
	row->cfa.base = base;
	for (uint32_t left = abi_of(m->arch).callee_saved; left; left &= left - 1)
		row->registers[__builtin_ctz(left)] = place_of(m, __builtin_ctz(left));
	struct place *link = &row->registers[row->return_register];
	*link = cfa_from_entry(m) ? (struct place){ PLACE_AT_CFA, 0, -cfa_from_entry(m) } :
				    place_of(m, row->return_register);
	return link->kind != PLACE_UNDEFINED;
}

void route_find(struct unwind_table *table, uint64_t entry, uint64_t goal, bool is_return,
		struct route *out)
{
	*out = (struct route){ .slack = SLACK_UNBOUNDED };
	AUTO(explorer_deinit) struct explorer explorer = {
		.table = table,
		.goal = goal,
		.goal_is_return = is_return && !code_follows_pc_thunk(&table->sections, goal),
		.budget = MAX_INSTRUCTIONS,
		.route = out,
	};
	enum arch arch = table->sections.arch;
	unwind_table_function_range(table, code_address(arch, entry), &explorer.function.start,
				    &explorer.function.end);
	follow_all(&explorer, machine_at(arch, entry));
	if (explorer.has_switch)
		follow_cases(&explorer);
	explorer.incomplete |= !explorer.budget;
	out->may_lead_elsewhere |= explorer.incomplete;
	if (!out->reached)
		return;

	struct value top = explorer.goal_stack_pointer;
	if (!explorer.incomplete && top.offset <= 0 && top.offset > INT32_MIN / 2) {
		out->depth = cfa_from_entry(&explorer.at_goal) - top.offset;
		out->slack = top.slack;
	}
	out->has_row = make_row(&explorer.at_goal, !out->slack, &out->row);
}

bool route_is_entry(struct unwind_table *table, uint64_t address)
{
	AUTO(route_deinit) struct route route = { 0 };
	AUTO(explorer_deinit) struct explorer explorer = {
		.table = table,
		.budget = MAX_ENTRY_INSTRUCTIONS,
		.route = &route,
	};
	follow_branches(&explorer, machine_at(table->sections.arch, address));
	/* After alloca(), the alignment says nothing. */
	bool aligned_call = false;
	vector_for_each(call, &explorer.calls)
		aligned_call |= stack_pointer_of(call)->kind == VALUE_SUM || has_frame_record(call);
	return aligned_call && !explorer.breaks_convention;
}
