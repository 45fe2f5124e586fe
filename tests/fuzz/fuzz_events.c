/*
 * The syntax of -e, a list of CPUs, and a tracepoint's format, on invented machines. The linker
 * puts them in the place of tracefs and libpfm4, whose thousands of names would take all the time.
 */
#include <fcntl.h>

#include "event/event.h"
#include "event/tracepoint.h"
#include "event/vendor.h"
#include "fuzz.h"

#define MACHINES "tests/event/machines/"

typeof(tracefs_open) invented_tracefs_open __asm__("__wrap_tracefs_open");
typeof(vendor_event_encode) invented_event_encode __asm__("__wrap_vendor_event_encode");
typeof(vendor_event_visit) invented_event_visit __asm__("__wrap_vendor_event_visit");

struct error *invented_tracefs_open(int *fd)
{
	*fd = open(MACHINES "tracefs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		abort();
	return NULL;
}

bool invented_event_encode(const char *name, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_RAW;
	return text_starts_with(name, "UOPS");
}

void invented_event_visit(vendor_visitor *visit, void *context)
{
	visit(context, "UOPS:ANY", "");
}

static void parse_on(const char *machine, const char *text)
{
	AUTO(event_list_deinit) struct event_list list = { .pmu_folder = machine };
	if (error_discard(event_list_parse(&list, text)) && list.count)
		abort();
	for (size_t i = 0; i < list.count; i++) {
		const struct event *event = &list.items[i];
		if (!event->name || event->leader > i || event->id >= list.id_count)
			abort();
	}
}

void fuzz_events(const uint8_t *data, size_t size)
{
	static const char *const machines[] = { MACHINES "plain", MACHINES "hybrid",
						MACHINES "arm" };
	AUTO(mem_free) char *text = string_copy_n((const char *)data, size);
	parse_on(machines[size % ARRAY_SIZE(machines)], text);

	AUTO(vector_deinit) struct cpu_list cpus = { 0 };
	cpu_list_parse(text, &cpus);

	AUTO(tracepoint_format_release) struct tracepoint_format *format = NULL;
	AUTO(vector_deinit) struct buffer fields = { 0 };
	AUTO(vector_deinit) struct label_list labels = { 0 };
	if (!error_discard(tracepoint_format_parse((const char *)data, size, size % 2, &format)))
		tracepoint_decode(format, data, size, &fields, &labels);
}
