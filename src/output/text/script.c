#include "output/text/script.h"

#include <inttypes.h>

#include "analysis/query/dimension.h"
#include "base/clock.h"
#include "base/file.h"
#include "output/perf/addresses.h"
#include "profile/labels.h"

#define CODE_FIELDS (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO)
#define USUAL_FIELDS                                                                           \
	(SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_PERIOD | SHOW_EVENT | SHOW_TRACE | \
	 CODE_FIELDS)
#define WAIT_EVENT "offcpu-time"

/* What is printed of a sample: all of them are held in memory to be sorted. */
struct entry {
	uint64_t time_ns, period;
	uint32_t order;
	uint32_t thread, comm, cpu, stack, labels, lock;
	uint16_t event;
	uint8_t state, reason;
};

/* How the samples of one event, or the waits, are printed. */
struct layout {
	bool is_tracepoint, has_stacks;
	unsigned int fields;
};

struct script {
	FILE *stream;
	const struct query *query;
	const struct profile *profile;
	const struct script_options *options;
	VECTOR(struct entry) entries;
	struct layout *layouts; /* for each event, and then for the waits */
	unsigned int known_fields; /* of those that a recording may lack */
	int event_width;
	bool marks_gaps;
	uint64_t origin_ns; /* the time that is printed as 0 */
	struct addresses addresses;
	char **frame_texts; /* two for each frame, the second for tracepoints; made when needed */
	struct buffer text;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = COMPARE(a->time_ns, b->time_ns);
	return order ? order : COMPARE(a->order, b->order);
}

static struct layout *layout_of(const struct script *script, const struct entry *entry)
{
	bool running = entry->state == STATE_RUNNING;
	return &script->layouts[running ? entry->event : script->profile->events.count];
}

static bool prints_stacks(const struct layout *layout)
{
	return layout->has_stacks && (layout->fields & SHOW_IP);
}

static void append_symbol(struct buffer *out, const struct query *query, const struct call *call,
			  bool with_offset)
{
	const struct profile *profile = query->profile;
	const struct profile_frame *frame = &profile->frames.items[call->frame];
	const struct function *function = &query->functions.items[call->function];
	buffer_append_text(out, " ");
	text_append_printable(out, function->named ? function->name : "[unknown]");
	if (!with_offset || !frame->location_count)
		return;
	uint32_t holder = profile->locations.items[frame->first_location].function;
	uint64_t start = profile->functions.items[holder].offset;
	if (start && start <= frame->offset)
		buffer_printf(out, "+0x%" PRIx64, frame->offset - start);
}

/* "    1189 hot60+0x19 (/path/tree)", and its source line on a line of its own. */
static void append_call(struct buffer *out, const struct query *query, const struct call *call,
			uint64_t address, unsigned int fields)
{
	const struct profile *profile = query->profile;
	const struct function *function = &query->functions.items[call->function];
	const struct profile_object *object = &profile->objects.items[function->object];
	buffer_printf(out, "%16" PRIx64,
		      function->code == CODE_LABEL || function->runtime ? 0 : address);
	if (fields & SHOW_SYM)
		append_symbol(out, query, call, fields & SHOW_SYMOFF);
	if (fields & SHOW_DSO) {
		bool has_path = object->kind == OBJECT_FILE && object->path;
		const char *where =
			has_path ? profile_string(profile, object->path) : function->dso;
		buffer_append_text(out, " (");
		text_append_printable(out, call->inlined ? "inlined" : where);
		buffer_append_text(out, ")");
	}
	if (!(fields & SHOW_SRCLINE))
		return;
	buffer_append_text(out, "\n  ");
	text_append_printable(out, call->line ?
					   path_base_name(profile_string(profile, call->file)) :
					   function->dso);
	if (call->line)
		buffer_printf(out, ":%" PRIu32, call->line);
	else
		buffer_printf(out, "[%" PRIx64 "]", profile->frames.items[call->frame].offset);
}

/* The innermost `wanted` of the frame's calls, a line for each. */
static void append_calls(struct buffer *out, const struct script *script,
			 const struct layout *layout, uint32_t frame, size_t wanted)
{
	size_t count;
	const struct call *calls = frame_calls(&script->query->functions, frame, &count);
	while (wanted--) {
		buffer_append_text(out, "\t");
		append_call(out, script->query, &calls[--count],
			    script->profile->frames.items[frame].offset, layout->fields);
		buffer_append_text(out, "\n");
	}
}

/* Takes its calls off `room`. */
static void append_frame(struct script *script, const struct layout *layout, uint32_t frame,
			 uint64_t *room)
{
	size_t count;
	frame_calls(&script->query->functions, frame, &count);
	char **made = &script->frame_texts[2 * (size_t)frame + layout->is_tracepoint];
	if (!*made) {
		struct buffer text = { 0 };
		append_calls(&text, script, layout, frame, count);
		*made = buffer_take_text(&text);
	}
	if (count <= *room)
		buffer_append_text(&script->text, *made);
	else
		append_calls(&script->text, script, layout, frame, (size_t)*room);
	*room -= MIN(count, *room);
}

static void append_stack(struct script *script, const struct layout *layout, uint32_t stack)
{
	const struct profile *profile = script->profile;
	const struct profile_stack *stacks = profile->stacks.items;
	uint64_t room = script->options->max_stack ?: UINT64_MAX;
	buffer_append_text(&script->text, "\n");
	for (uint32_t at = stack; at >= STACK_ROOTS && room; at = stacks[at].parent) {
		if (!script->marks_gaps && at != stack &&
		    !profile->frames.items[stacks[at].frame].offset)
			continue;
		append_frame(script, layout, stacks[at].frame, &room);
	}
	if (room && script->marks_gaps && stack_end_is_truncated(stacks[stack].end))
		buffer_printf(&script->text, "\t%16x [truncated]%s\n", 0,
			      layout->fields & SHOW_DSO ? " ([unseen])" : "");
}

/* As in perf, a stack has offsets in files, and a lone frame its address and innermost line. */
static void append_leaf(struct script *script, const struct entry *entry, unsigned int fields)
{
	uint32_t frame = script->profile->stacks.items[entry->stack].frame;
	size_t count;
	const struct call *calls = frame_calls(&script->query->functions, frame, &count);
	struct call call = calls[0];
	call.file = calls[count - 1].file;
	call.line = calls[count - 1].line;
	buffer_append_text(&script->text, " ");
	append_call(&script->text, script->query, &call,
		    addresses_find(&script->addresses, entry->thread, frame), fields);
}

static void append_time(struct script *script, uint64_t time_ns)
{
	const struct script_options *options = script->options;
	uint64_t shown_ns = options->times ? elapsed_ns(script->origin_ns, time_ns) :
					     script->profile->recording.clock_start_ns + time_ns;
	if (options->times == TIMES_SINCE_PREVIOUS)
		script->origin_ns = time_ns;
	buffer_printf(&script->text, "%5" PRIu64 ".%0*" PRIu64 ": ", shown_ns / NS_PER_S,
		      options->nanoseconds ? 9 : 6,
		      shown_ns % NS_PER_S / (options->nanoseconds ? 1 : NS_PER_US));
}

/* Who, where and when. */
static void append_heading(struct script *script, const struct entry *entry,
			   const struct layout *layout)
{
	const struct profile_thread *thread = &script->profile->threads.items[entry->thread];
	struct buffer *out = &script->text;
	unsigned int fields = layout->fields;
	if (fields & SHOW_COMM) {
		const char *comm =
			entry->comm ? profile_string(script->profile, entry->comm) : "[unknown]";
		if (!prints_stacks(layout))
			buffer_printf(out, "%*s", 16 - (int)MIN(strlen(comm), 16), "");
		text_append_printable(out, comm);
		buffer_append_text(out, " ");
	}
	if ((fields & SHOW_PID) && (fields & SHOW_TID))
		buffer_printf(out, "%5" PRId32 "/%-5" PRId32 " ", (int32_t)thread->pid,
			      (int32_t)thread->tid);
	else if (fields & (SHOW_PID | SHOW_TID))
		buffer_printf(out, "%5" PRId32 " ",
			      (int32_t)(fields & SHOW_PID ? thread->pid : thread->tid));
	if ((fields & SHOW_CPU) && entry->cpu != CPU_UNKNOWN)
		buffer_printf(out, "[%03" PRIu32 "] ", entry->cpu);
	if (fields & SHOW_TIME)
		append_time(script, entry->time_ns);
}

static void append_pair(struct buffer *out, const char *separator, const char *name,
			const char *value)
{
	buffer_append_text(out, separator);
	text_append_printable(out, name);
	buffer_append_text(out, "=");
	text_append_printable(out, value);
}

/* "file-read syscall=read resource=/etc/passwd" */
static void append_wait(struct script *script, const struct entry *entry)
{
	static const enum label_key keys[] = { LABEL_SYSCALL, LABEL_RESOURCE };
	const struct group group = { .labels = entry->labels,
				     .lock = entry->lock,
				     .state = entry->state,
				     .reason = entry->reason };
	buffer_append_text(&script->text, wait_reason_name(entry->reason));
	AUTO(vector_deinit) struct buffer value = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct sort_key key = { sort_kind_of_label(keys[i]) };
		struct dimension dimension = dimension_of(key.kind);
		value.count = 0;
		dimension.append_text(&value, &(struct subject){ script->query, &key, &group });
		if (!text_equal(buffer_text(&value), DIMENSION_NONE))
			append_pair(&script->text, " ", dimension.name, buffer_text(&value));
	}
}

static void append_tracepoint(struct script *script, const struct entry *entry)
{
	const struct profile *profile = script->profile;
	const char *separator = "";
	labels_for_each(label, profile, entry->labels) {
		if (label->key != LABEL_FIELD)
			continue;
		append_pair(&script->text, separator, profile_string(profile, label->name),
			    profile_string(profile, label->text));
		separator = " ";
	}
}

static void append_access(struct script *script, const struct entry *entry, unsigned int fields)
{
	const struct profile *profile = script->profile;
	struct buffer *out = &script->text;
	const struct profile_label *address = labels_find(profile, entry->labels, LABEL_DADDR);
	const struct profile_label *weight =
		labels_find(profile, entry->labels, LABEL_LOCAL_WEIGHT);
	const char *source = labels_text(profile, entry->labels, LABEL_DATA_SRC);
	if ((fields & SHOW_ADDR) && address)
		buffer_printf(out, "%16" PRIx64, address->number);
	if ((fields & SHOW_DATA_SRC) && *source) {
		buffer_printf(out, "%*s", 16 - (int)MIN(strcspn(source, " "), 16), "");
		text_append_printable(out, source);
	}
	if ((fields & SHOW_WEIGHT) && weight)
		buffer_printf(out, "%16" PRIu64, weight->number);
}

static void append_entry(struct script *script, const struct entry *entry)
{
	const struct profile *profile = script->profile;
	const struct layout *layout = layout_of(script, entry);
	struct buffer *out = &script->text;
	unsigned int fields = layout->fields;
	bool running = entry->state == STATE_RUNNING;
	append_heading(script, entry, layout);
	if (fields & SHOW_PERIOD)
		buffer_printf(out, "%10" PRIu64 " ", entry->period);
	if (fields & SHOW_EVENT) {
		const char *name = WAIT_EVENT;
		if (script->query->heap)
			name = query_event_name(script->query);
		else if (running)
			name = profile_string(profile, profile->events.items[entry->event].name);
		buffer_printf(out, "%*s", MAX(script->event_width - (int)strlen(name), 0), "");
		text_append_printable(out, name);
		buffer_append_text(out, ": ");
	}
	if (fields & SHOW_TRACE)
		(running ? append_tracepoint : append_wait)(script, entry);
	if (fields & (SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT))
		append_access(script, entry, fields);
	if (prints_stacks(layout))
		append_stack(script, layout, entry->stack);
	else if (fields & SHOW_IP)
		append_leaf(script, entry, fields);
	const char *branches =
		fields & SHOW_BRSTACK ? labels_text(profile, entry->labels, LABEL_BRSTACK) : "";
	if (*branches) {
		buffer_append_text(out, " ");
		text_append_printable(out, branches);
		buffer_append_text(out, " ");
	}
	buffer_append_text(out, "\n");
}

/* Brings the addresses up to this time, and appends the mappings if they were asked for. */
static void append_mappings(struct script *script, uint64_t time_ns)
{
	for (const struct profile_mapping *mapping;
	     (mapping = addresses_advance(&script->addresses, time_ns));) {
		if (!script->options->mappings)
			continue;
		struct entry entry = { mapping->time_ns, .thread = mapping->thread,
				       .comm = script->profile->threads.items[mapping->thread].name,
				       .cpu = CPU_UNKNOWN };
		append_heading(script, &entry, &script->layouts[0]);
		mapping_append(&script->text, script->profile, mapping);
		buffer_append_text(&script->text, "\n");
	}
}

static void add_entry(struct script *script, const struct sample *sample)
{
	const struct profile *profile = script->profile;
	bool running = sample->state == STATE_RUNNING;
	const struct entry *entry =
		vector_push(&script->entries,
			    { sample->time_ns,
			      running && sample->period && !script->query->heap ? sample->period :
										  sample->weight,
			      (uint32_t)script->entries.count, sample->thread, sample->comm,
			      sample->cpu, sample->stack, sample->labels, sample->lock,
			      sample->event, sample->state, sample->reason });
	struct layout *layout = layout_of(script, entry);
	/* Among events with stacks, there may be one that takes none. */
	const struct profile_stack *stack = &profile->stacks.items[sample->stack];
	layout->has_stacks |=
		!running || stack->end != STACK_NOT_WALKED ||
		frame_function(&script->query->functions, stack->frame)->code == CODE_LABEL;
	script->known_fields |= sample->cpu != CPU_UNKNOWN ? SHOW_CPU : 0;
	labels_for_each(label, profile, sample->labels) {
		layout->is_tracepoint |= label->key == LABEL_FIELD;
		script->known_fields |= label->key == LABEL_DADDR	 ? SHOW_ADDR :
					label->key == LABEL_DATA_SRC	 ? SHOW_DATA_SRC :
					label->key == LABEL_LOCAL_WEIGHT ? SHOW_WEIGHT :
									   0;
	}
}

static void complete_layouts(struct script *script)
{
	const struct profile *profile = script->profile;
	const struct script_options *options = script->options;
	for (size_t i = 0; i <= profile->events.count; i++) {
		struct layout *layout = &script->layouts[i];
		layout->has_stacks &=
			(profile->recording.flags & RECORDING_STACKS) && !options->no_stacks;
		unsigned int usual = USUAL_FIELDS;
		if (layout->is_tracepoint)
			usual &= ~(SHOW_PERIOD | (layout->has_stacks ? 0U : CODE_FIELDS));
		struct script_fields chosen =
			layout->is_tracepoint ? options->tracepoint_fields : options->fields;
		layout->fields = (usual & ~chosen.removed) | chosen.added;
	}
	vector_for_each(event, &profile->events)
		script->event_width =
			MAX(script->event_width, (int)strlen(profile_string(profile, event->name)));
}

static struct error *check_fields(const struct script *script)
{
	static const struct {
		unsigned int field;
		const char *name, *option;
	} optional[] = { { SHOW_CPU, "cpu", "--sample-cpu" },
			 { SHOW_ADDR, "addr", "-d" },
			 { SHOW_DATA_SRC, "data_src", "-d" },
			 { SHOW_WEIGHT, "weight", "-W" } };
	unsigned int missing = script->options->fields.added & ~script->known_fields;
	for (size_t i = 0; script->entries.count && i < ARRAY_SIZE(optional); i++)
		if (missing & optional[i].field)
			return error_advise(
				error_create("no sample has the field %s", optional[i].name),
				"record with %s", optional[i].option);
	return NULL;
}

static bool write_text(struct script *script)
{
	size_t size = script->text.count;
	script->text.count = 0;
	return !size || fwrite(script->text.items, 1, size, script->stream) == size;
}

static void script_deinit(struct script *script)
{
	for (size_t i = 0; i < 2 * script->profile->frames.count; i++)
		free(script->frame_texts[i]);
	free(script->frame_texts);
	free(script->layouts);
	addresses_deinit(&script->addresses);
	vector_deinit(&script->entries);
	vector_deinit(&script->text);
}

struct error *script_print(FILE *stream, const struct query *query,
			   const struct script_options *options)
{
	const struct profile *profile = query->profile;
	AUTO(script_deinit) struct script script = {
		stream,
		query,
		profile,
		options,
		.layouts = mem_alloc(profile->events.count + 1, sizeof(*script.layouts)),
		.marks_gaps = !options->as_perf || !(profile->recording.flags & RECORDING_IMPORTED),
		.addresses.profile = profile,
		.frame_texts = mem_alloc(2 * profile->frames.count, sizeof(*script.frame_texts)),
	};
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		if (sample->state != STATE_RUNNING || !(sample->flags & SAMPLE_FILLER))
			add_entry(&script, sample);
	TRY(check_fields(&script));
	complete_layouts(&script);
	vector_sort(&script.entries, compare_entries);

	script.origin_ns = script.entries.count ? script.entries.items[0].time_ns : 0;
	vector_for_each(entry, &script.entries) {
		append_mappings(&script, entry->time_ns);
		append_entry(&script, entry);
		if (!write_text(&script))
			return NULL;
	}
	append_mappings(&script, UINT64_MAX);
	write_text(&script);
	return NULL;
}
