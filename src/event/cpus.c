#include "event/cpus.h"

#include <ctype.h>

#include "base/file.h"

#define CPU_NUMBER_MAX 65535

bool cpu_list_parse(const char *text, struct cpu_list *list)
{
	while (isdigit((unsigned char)*text)) {
		char *end;
		unsigned long first = strtoul(text, &end, 10), last = first;
		if (*end == '-' && isdigit((unsigned char)end[1]))
			last = strtoul(end + 1, &end, 10);
		if (last < first || last > CPU_NUMBER_MAX)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			vector_push(list, (uint32_t)cpu);
		if (*end != ',')
			return !*end;
		text = end + 1;
	}
	return false;
}

void cpu_list_online(struct cpu_list *list)
{
	size_t before = list->count;
	char text[4096];
	if (file_read_small(text, sizeof(text), "/sys/devices/system/cpu/online") > 0 &&
	    cpu_list_parse(text, list))
		return;

	list->count = before;
	long count = sysconf(_SC_NPROCESSORS_ONLN);
	for (long cpu = 0; cpu < MAX(count, 1); cpu++)
		vector_push(list, (uint32_t)cpu);
}

void cpu_list_dormant(struct cpu_list *list)
{
	char text[4096];
	file_read_small(text, sizeof(text), "/sys/devices/system/cpu/smt/control");
	if (text_ends_with(text, "off"))
		return;
	/* The kernel's own list of offline CPUs has the empty sockets too. */
	AUTO(vector_deinit) struct cpu_list present = { 0 };
	AUTO(vector_deinit) struct cpu_list online = { 0 };
	file_read_small(text, sizeof(text), "/sys/devices/system/cpu/present");
	cpu_list_parse(text, &present);
	cpu_list_online(&online);
	vector_for_each(cpu, &present)
		if (!cpu_list_has(&online, *cpu))
			vector_push(list, *cpu);
}

bool cpu_list_has(const struct cpu_list *list, uint32_t cpu)
{
	vector_for_each(member, list) {
		if (*member == cpu)
			return true;
	}
	return false;
}
