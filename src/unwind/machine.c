#include "unwind/machine.h"

#include "unwind/code.h"

struct machine machine_at(enum arch arch, uint64_t pc)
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

enum flow machine_step(struct machine *m, const struct unwind_sections *sections)
{
	uint64_t address = code_address(m->arch, m->pc);
	struct cursor c = cursor_at(code_segment(sections, address), address);
	size_t start = c.pos;
	enum flow flow;
	m->computed = false;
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

enum flow machine_step_straight(struct machine *m, const struct unwind_sections *sections)
{
	enum flow flow = machine_step(m, sections);
	if (flow != FLOW_UNDECIDED)
		return flow;
	m->assumed = m->target ^ 1;
	return machine_step(m, sections);
}

static struct value sum(struct value value, int64_t offset)
{
	if (!offset)
		return value;
	offset += value.offset;
	if ((value.kind != VALUE_SUM && value.kind != VALUE_BELOW) || offset != (int32_t)offset)
		return (struct value){ VALUE_UNKNOWN };
	value.offset = (int32_t)offset;
	return value;
}

void machine_add(struct machine *m, unsigned int to, unsigned int from, int64_t offset)
{
	m->registers[to] = sum(m->registers[from], offset);
}

static size_t find_store(const struct machine *m, struct value address)
{
	size_t i = 0;
	while (i < m->store_count && (m->stores[i].address.base != address.base ||
				      m->stores[i].address.offset != address.offset))
		i++;
	return i;
}

struct value machine_load(const struct machine *m, unsigned int base, int64_t offset)
{
	struct value address = sum(m->registers[base], offset);
	if (address.kind != VALUE_SUM)
		return (struct value){ VALUE_UNKNOWN };
	size_t i = find_store(m, address);
	if (i < m->store_count)
		return m->stores[i].value;
	return (struct value){ VALUE_LOADED, address.base, .offset = address.offset };
}

void machine_store(struct machine *m, unsigned int base, int64_t offset, struct value value)
{
	struct value address = sum(m->registers[base], offset);
	if (address.kind != VALUE_SUM)
		return;
	/* A prologue's stores come first, and are the ones that matter. */
	size_t i = find_store(m, address);
	if (i == MACHINE_MAX_STORES)
		return;
	m->store_count += i == m->store_count;
	m->stores[i].address = address;
	m->stores[i].value = value;
}

const struct value *machine_saved_at(const struct machine *m, unsigned int number)
{
	for (size_t i = 0; i < m->store_count; i++)
		if (machine_is_on_stack(m, m->stores[i].address) &&
		    value_is_original(m->stores[i].value, number))
			return &m->stores[i].address;
	return NULL;
}

void machine_push(struct machine *m, struct value value)
{
	machine_add(m, m->stack_pointer, m->stack_pointer, -m->word_size);
	machine_store(m, m->stack_pointer, 0, value);
}

struct value machine_pop(struct machine *m)
{
	struct value value = machine_load(m, m->stack_pointer, 0);
	machine_add(m, m->stack_pointer, m->stack_pointer, m->word_size);
	return value;
}
