#include "unwind/machine.h"

static struct value sum(struct value value, int64_t offset)
{
	if (!offset)
		return value;
	offset += value.offset;
	if (value.kind != VALUE_SUM || offset != (int32_t)offset)
		return (struct value){ VALUE_UNKNOWN };
	return (struct value){ VALUE_SUM, value.base, (int32_t)offset };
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
	return (struct value){ VALUE_LOADED, address.base, address.offset };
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
