/* The optional parts of a header. */
#include "base/file.h"
#include "capture/perfdata/header.h"
#include "event/tracepoint.h"

#define BUILD_ID_FIELD_SIZE 20
#define MISC_BUILD_ID_HAS_SIZE 0x8000
#define TRACING_MAGIC "\x17\x08\x44tracing"

/* The next `size` bytes, up to any NUL among them. */
static const char *take_text(struct perfdata_header *header, struct cursor *c, uint64_t size)
{
	const uint8_t *bytes = cursor_take(c, size);
	return bytes ? string_text(&header->strings,
				   string_intern_n(&header->strings, (const char *)bytes, size)) :
		       "";
}

static const char *read_text(struct perfdata_header *header, struct cursor *c)
{
	return take_text(header, c, cursor_u32(c));
}

bool perfdata_read_build_id(struct perfdata_header *header, struct perfdata_record *record)
{
	struct cursor *c = &record->body;
	cursor_u32(c); /* the machine's pid */
	const uint8_t *bytes = cursor_take(c, BUILD_ID_FIELD_SIZE);
	uint8_t size = cursor_u8(c);
	cursor_take(c, 3);
	const char *path = take_text(header, c, cursor_left(c));
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (c->failed || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
		return !c->failed;

	if (!(record->misc & MISC_BUILD_ID_HAS_SIZE) || size > BUILD_ID_FIELD_SIZE)
		size = BUILD_ID_FIELD_SIZE;
	struct build_id id = build_id_from(bytes, size);
	*build_id_map_insert(&header->build_ids, string_intern(&header->strings, path), NULL) = id;
	/* Where perf found a vmlinux, it lists the kernel by that path. */
	if (mode == PERF_RECORD_MISC_KERNEL && (text_starts_with(path, "[kernel.kallsyms") ||
						text_starts_with(path_base_name(path), "vmlinux")))
		header->machine.kernel_build_id = id;
	return true;
}

static bool read_build_ids(struct perfdata_header *header, struct cursor *c)
{
	struct perfdata_record record;
	while (perfdata_take_record(c, &record))
		if (!perfdata_read_build_id(header, &record))
			return false;
	return !cursor_left(c);
}

static void read_command(struct perfdata_header *header, struct cursor *c)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	bool in_options = true;
	for (uint32_t count = cursor_u32(c), i = 0; i < count && !c->failed; i++) {
		const char *word = read_text(header, c);
		buffer_append_text(&line, i ? " " : "");
		text_append_shell_word(&line, i ? word : path_base_name(word));
		in_options &= !text_equal(word, "--");
		header->all_cpus |= in_options && (text_starts_with(word, "-a") ||
						   text_equal(word, "--all-cpus"));
	}
	header->machine.command = string_keep(&header->strings, buffer_text(&line));
}

/* A pipe may describe its events before it lists them; it then names them again later. */
static void read_event_names(struct perfdata_header *header, struct cursor *c)
{
	uint32_t count = cursor_u32(c), attr_size = cursor_u32(c);
	for (uint32_t i = 0; i < count && !c->failed; i++) {
		cursor_take(c, attr_size);
		uint64_t id_count = cursor_u32(c);
		const char *name = read_text(header, c);
		struct cursor ids = cursor_slice(c, 8 * id_count);
		const uint32_t *found = index_map_find(&header->event_by_id, cursor_u64(&ids));
		uint32_t index = found && !ids.failed ? *found : i;
		if (*name && index < header->events.count)
			header->events.items[index].name = name;
	}
}

static void read_tracepoint(struct perfdata_header *header, struct cursor *c, const char *subsystem)
{
	struct cursor text = cursor_slice(c, cursor_u64(c));
	struct tracepoint_format *format;
	if (text.failed || error_discard(tracepoint_format_parse((const char *)text.data, text.size,
								 c->big_endian, &format)))
		return;
	AUTO(mem_free) char *name =
		string_format("%s:%s", subsystem, tracepoint_format_name(format));
	vector_push(&header->tracepoints, { string_keep(&header->strings, name), format });
}

/* The beginning of a trace.dat file, version 6: see trace-cmd.dat.v6(5). */
static void read_tracing_data(struct perfdata_header *header, struct cursor *c)
{
	const uint8_t *magic = cursor_take(c, strlen(TRACING_MAGIC));
	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0) {
		c->failed = true;
		return;
	}
	cursor_string(c); /* the version */
	c->big_endian = cursor_u8(c);
	cursor_take(c, 5); /* the sizes of a long and a page */
	for (int i = 0; i < 2; i++) { /* header_page and header_event */
		cursor_string(c);
		cursor_take(c, cursor_u64(c));
	}
	for (uint32_t count = cursor_u32(c); count && !c->failed; count--)
		read_tracepoint(header, c, "ftrace");
	for (uint32_t subsystems = cursor_u32(c); subsystems && !c->failed; subsystems--) {
		const char *subsystem = cursor_string(c);
		for (uint32_t count = cursor_u32(c); count && !c->failed; count--)
			read_tracepoint(header, c, subsystem);
	}
}

bool perfdata_read_feature(struct perfdata_header *header, uint64_t feature, struct cursor *c)
{
	struct perfdata_machine *machine = &header->machine;
	if (!cursor_left(c) && feature != FEATURE_STAT)
		return !c->failed; /* perf had nothing to say */
	switch (feature) {
	case FEATURE_TRACING_DATA:
		read_tracing_data(header, c);
		break;
	case FEATURE_BUILD_ID:
		return read_build_ids(header, c);
	case FEATURE_HOSTNAME:
		machine->hostname = read_text(header, c);
		break;
	case FEATURE_OSRELEASE:
		machine->kernel_release = read_text(header, c);
		break;
	case FEATURE_ARCH:
		machine->arch = arch_from_name(read_text(header, c));
		break;
	case FEATURE_NRCPUS:
		cursor_u32(c); /* those configured, then those online */
		machine->cpu_count = cursor_u32(c);
		break;
	case FEATURE_CPUDESC:
		machine->cpu_model = read_text(header, c);
		break;
	case FEATURE_CMDLINE:
		read_command(header, c);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(header, c);
		break;
	case FEATURE_STAT:
		header->is_stat = true;
		break;
	case FEATURE_CLOCK_DATA:
		cursor_u64(c); /* the version and the clock's id */
		machine->epoch_offset_ns = cursor_u64(c);
		machine->epoch_offset_ns -= cursor_u64(c);
		break;
	default:
		break;
	}
	return !c->failed;
}
