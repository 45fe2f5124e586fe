#include "capture/perfdata/header.h"

#include <inttypes.h>

#include "event/generic.h"
#include "event/tracepoint.h"

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define MAGIC_VERSION_1 "PERFFILE"
#define SECTION_SIZE 16
#define FEATURE_BITS 256
#define UPDATE_NAME 2

bool perfdata_has_magic(const void *bytes)
{
	return !memcmp(bytes, MAGIC, PERFDATA_MAGIC_SIZE) ||
	       !memcmp(bytes, MAGIC_SWAPPED, PERFDATA_MAGIC_SIZE) ||
	       !memcmp(bytes, MAGIC_VERSION_1, PERFDATA_MAGIC_SIZE);
}

void perfdata_header_deinit(struct perfdata_header *header)
{
	vector_for_each(tracepoint, &header->tracepoints)
		tracepoint_format_destroy(tracepoint->format);
	vector_deinit(&header->tracepoints);
	vector_deinit(&header->events);
	index_map_deinit(&header->event_by_id);
	build_id_map_deinit(&header->build_ids);
	string_table_deinit(&header->strings);
}

/* Big-endian compilers fill bit fields from the top. */
static bool attr_flag(const struct cursor *c, uint64_t flags, unsigned int bit)
{
	return flags >> (c->big_endian ? 63 - bit : bit) & 1;
}

/* Older attributes are shorter, and the cursor reads what they lack as 0. */
static struct perfdata_event read_attr(struct cursor c)
{
	struct perfdata_event event = { 0 };
	struct perf_event_attr *attr = &event.attr;
	attr->type = cursor_u32(&c);
	cursor_u32(&c);
	attr->config = cursor_u64(&c);
	attr->sample_period = cursor_u64(&c);
	attr->sample_type = cursor_u64(&c);
	attr->read_format = cursor_u64(&c);
	uint64_t flags = cursor_u64(&c);
	attr->exclude_kernel = attr_flag(&c, flags, 5);
	attr->freq = attr_flag(&c, flags, 10);
	attr->sample_id_all = attr_flag(&c, flags, 18);
	attr->context_switch = attr_flag(&c, flags, 26);
	event.defers_chains = attr_flag(&c, flags, 38);
	cursor_seek(&c, offsetof(struct perf_event_attr, branch_sample_type));
	attr->branch_sample_type = cursor_u64(&c);
	attr->sample_regs_user = cursor_u64(&c);
	return event;
}

static void add_event(struct perfdata_header *header, struct cursor attr, struct cursor ids)
{
	while (cursor_left(&ids) >= 8)
		*index_map_insert(&header->event_by_id, cursor_u64(&ids), NULL) =
			header->events.count;
	vector_push(&header->events, read_attr(attr));
}

/* Reads an offset and a size from `c`, and returns that part of the file. */
static struct cursor read_section(struct cursor *c, struct cursor file)
{
	cursor_seek(&file, cursor_u64(c));
	file.failed |= c->failed;
	return cursor_slice(&file, cursor_u64(c));
}

static struct error *read_attr_section(struct perfdata_header *header, struct cursor *c)
{
	uint64_t size = cursor_u64(c);
	struct cursor attrs = read_section(c, *c);
	if (attrs.failed || size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || attrs.size % size)
		return error_create("its list of events is damaged or cut off (at byte 16)");
	size_t id_bytes = 0;
	while (cursor_left(&attrs)) {
		struct cursor attr = cursor_slice(&attrs, size - SECTION_SIZE);
		struct cursor ids = read_section(&attrs, *c);
		if (ids.size > c->size - id_bytes)
			return error_create("its events claim more ids than it could hold");
		id_bytes += ids.size;
		add_event(header, attr, ids);
	}
	return NULL;
}

/* The bitmap is an array of the recorder's `long`. Every perf sets the bit of the host name. */
static bool has_feature(struct cursor bitmap, unsigned int feature)
{
	struct cursor first = bitmap;
	unsigned int size = cursor_u64(&first) >> FEATURE_HOSTNAME & 1 ? 8 : 4;
	cursor_take(&bitmap, feature / (8 * size) * size);
	return cursor_word(&bitmap, size) >> feature % (8 * size) & 1;
}

static void read_feature_sections(struct perfdata_header *header, struct cursor bitmap,
				  struct cursor table, const char *name,
				  const struct notifier *notifier)
{
	bool warned = false;
	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++) {
		if (!has_feature(bitmap, feature))
			continue;
		size_t offset = table.pos;
		struct cursor section = read_section(&table, table);
		if ((section.failed || !perfdata_read_feature(header, feature, &section)) &&
		    !warned) {
			notify_warn(notifier,
				    "%s: the header section listed at byte %zu is damaged or cut "
				    "off, so some names may be missing",
				    name, offset);
			warned = true;
		}
	}
}

static struct error *read_file_header(struct perfdata_header *header, struct cursor c,
				      const char *name, const struct notifier *notifier)
{
	TRY(read_attr_section(header, &c));
	uint64_t offset = cursor_u64(&c), size = cursor_u64(&c);
	cursor_take(&c, SECTION_SIZE); /* event types, long unused */
	struct cursor bitmap = cursor_slice(&c, FEATURE_BITS / 8);
	cursor_seek(&c, offset);
	if (c.failed)
		return error_create("it ends before its records begin, at byte %zu", c.size);

	/* perf fills in the size, and appends the sections, only as it exits. */
	header->records = c;
	header->unfinished = !size || size > cursor_left(&c);
	header->is_folder = has_feature(bitmap, FEATURE_DIR_FORMAT);
	if (header->unfinished)
		return NULL;
	header->records.size = offset + size;
	cursor_take(&c, size);
	read_feature_sections(header, bitmap, c, name, notifier);
	return NULL;
}

static bool read_attr_record(struct perfdata_header *header, struct cursor *c)
{
	struct cursor peek = *c;
	cursor_u32(&peek);
	struct cursor attr = cursor_slice(c, cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);
	if (!attr.failed)
		add_event(header, attr, *c);
	return !attr.failed;
}

static void read_event_update(struct perfdata_header *header, struct cursor *c)
{
	uint64_t kind = cursor_u64(c);
	const uint32_t *index = index_map_find(&header->event_by_id, cursor_u64(c));
	const char *name = cursor_string(c);
	if (kind == UPDATE_NAME && index && *name)
		header->events.items[*index].name = string_keep(&header->strings, name);
}

static bool read_header_record(struct perfdata_header *header, struct perfdata_record *record)
{
	struct cursor *c = &record->body;
	switch (record->type) {
	case RECORD_ATTR:
		return read_attr_record(header, c);
	case RECORD_FEATURE:
		return perfdata_read_feature(header, cursor_u64(c), c);
	case RECORD_TRACING_DATA:
		return perfdata_read_feature(header, FEATURE_TRACING_DATA, &record->payload);
	case RECORD_BUILD_ID:
		return perfdata_read_build_id(header, record);
	case RECORD_EVENT_UPDATE:
		read_event_update(header, c);
		return true;
	case RECORD_THREAD_MAP:
		header->all_cpus = cursor_u64(c) == 1 && (uint32_t)cursor_u64(c) == UINT32_MAX;
		return true;
	default:
		return true;
	}
}

/* `perf inject` may put them anywhere in a pipe. In a file they come before the first sample. */
static void read_header_records(struct perfdata_header *header, bool is_pipe, const char *name,
				const struct notifier *notifier)
{
	struct cursor c = header->records;
	struct perfdata_record record;
	bool warned = false;
	for (size_t offset = c.pos; perfdata_take_record(&c, &record); offset = c.pos) {
		if (!is_pipe && record.type == PERF_RECORD_SAMPLE)
			break;
		if (record.type >= RECORD_FIRST_OF_PERF && !read_header_record(header, &record) &&
		    !warned) {
			notify_warn(notifier, "%s: the header record at byte %zu is damaged", name,
				    offset);
			warned = true;
		}
	}
}

static const char *make_up_name(struct perfdata_header *header, const struct perf_event_attr *attr)
{
	struct generic_event generic;
	for (size_t i = 0; generic_event_at(i, &generic); i++)
		if (generic.type == attr->type && generic.config == attr->config)
			return string_keep(&header->strings, generic.name);
	uint64_t config = attr->config;
	AUTO(mem_free) char *name =
		attr->type == PERF_TYPE_RAW ?
			string_format("r%" PRIx64, config) :
			string_format("type %u, config 0x%" PRIx64, attr->type, config);
	return string_keep(&header->strings, name);
}

/* perf asks for all of an architecture's registers, which tells them apart. */
static enum arch arch_from_registers(uint64_t mask)
{
	static const uint64_t masks[ARCH_COUNT] = {
		[ARCH_X86_64] = 0xff0fff,
		[ARCH_ARM64] = 0x1ffffffff,
		[ARCH_ARM] = 0xffff,
	};
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (masks[arch] == (mask & masks[ARCH_ARM64]))
			return arch;
	return ARCH_UNKNOWN;
}

static void complete_events(struct perfdata_header *header)
{
	vector_for_each(event, &header->events) {
		vector_for_each(tracepoint, &header->tracepoints) {
			if (event->attr.type == PERF_TYPE_TRACEPOINT &&
			    event->attr.config == tracepoint_format_id(tracepoint->format)) {
				event->format = tracepoint->format;
				event->name = event->name ?: tracepoint->name;
			}
		}
		event->name = event->name ?: make_up_name(header, &event->attr);
		if (!*header->machine.hostname && !header->machine.arch)
			header->machine.arch = arch_from_registers(event->attr.sample_regs_user);
	}
	if (header->records.big_endian)
		header->machine.arch = ARCH_UNKNOWN;
}

struct error *perfdata_header_read(struct perfdata_header *header, struct cursor file,
				   const char *name, const struct notifier *notifier)
{
	struct perfdata_machine *machine = &header->machine;
	machine->hostname = machine->kernel_release = machine->cpu_model = machine->command = "";
	const uint8_t *magic = cursor_take(&file, PERFDATA_MAGIC_SIZE);
	if (!magic || !perfdata_has_magic(magic))
		return error_create("it is not a perf.data file");
	if (!memcmp(magic, MAGIC_VERSION_1, PERFDATA_MAGIC_SIZE))
		return error_advise(error_create("it is in perf's first format, from before 2012"),
				    "convert it with `perf inject -i OLD -o NEW`");
	file.big_endian = !memcmp(magic, MAGIC_SWAPPED, PERFDATA_MAGIC_SIZE);
	bool is_pipe = cursor_u64(&file) == PERFDATA_PIPE_HEADER_SIZE;
	if (is_pipe)
		header->records = file;
	else
		TRY(read_file_header(header, file, name, notifier));
	read_header_records(header, is_pipe, name, notifier);

	if (header->is_stat)
		return error_advise(error_create("it holds the counts of `perf stat`, not samples"),
				    "read it with `perf stat report`");
	if (!header->events.count)
		return error_create("it describes no events");
	complete_events(header);
	return NULL;
}
