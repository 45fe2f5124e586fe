#include "output/text/script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "profile/labels.h"

/* What is printed of a sample: all of them are held in memory to be sorted. */
struct entry {
	uint64_t time_ns, period;
	uint32_t order;
	uint32_t thread, comm, cpu, stack, labels;
	uint16_t event;
	uint8_t reason;
};

struct script {
	const struct query *query;
	const struct script_options *options;
	bool with_stacks;
	char **frame_texts; /* made when first needed */
	struct buffer text;
};

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = COMPARE(a->time_ns, b->time_ns);
	return order ? order : COMPARE(a->order, b->order);
}

/* "    1189 hot60+0x19 (/path/tree)". */
static void append_call(struct buffer *out, const struct query *query, const struct call *call)
{
	const struct profile *profile = query->profile;
	const struct profile_frame *frame = &profile->frames.items[call->frame];
	const struct function *function = &query->functions.items[call->function];
	buffer_printf(out, "%16" PRIx64 " ", function->code == CODE_LABEL ? 0 : frame->offset);
	text_append_printable(out, function->named ? function->name : "[unknown]");
	if (frame->location_count) {
		uint32_t holder = profile->locations.items[frame->first_location].function;
		uint64_t start = profile->functions.items[holder].offset;
		if (start && start <= frame->offset)
			buffer_printf(out, "+0x%" PRIx64, frame->offset - start);
	}
	const struct profile_object *object = &profile->objects.items[function->object];
	const char *where = function->dso;
	if (call->inlined)
		where = "inlined";
	else if (object->kind == OBJECT_FILE && object->path)
		where = profile_string(profile, object->path);
	buffer_append_text(out, " (");
	text_append_printable(out, where);
	buffer_append_text(out, ")\n");
}

static const char *frame_text(struct script *script, uint32_t frame)
{
	if (script->frame_texts[frame])
		return script->frame_texts[frame];
	struct buffer text = { 0 };
	size_t count;
	const struct call *calls = frame_calls(&script->query->functions, frame, &count);
	for (size_t i = script->with_stacks ? count : 1; i-- > 0;) {
		buffer_append_text(&text, script->with_stacks ? "\t" : " ");
		append_call(&text, script->query, &calls[i]);
	}
	return script->frame_texts[frame] = buffer_take_text(&text);
}

static void append_heading(struct script *script, const struct entry *entry)
{
	const struct profile *profile = script->query->profile;
	struct buffer *out = &script->text;
	const char *comm = entry->comm ? profile_string(profile, entry->comm) : "[unknown]";
	if (!script->with_stacks)
		buffer_printf(out, "%*s", 16 - (int)MIN(strlen(comm), 16), "");
	text_append_printable(out, comm);
	buffer_printf(out, " %5" PRId32, (int32_t)profile->threads.items[entry->thread].tid);
	if (entry->cpu != CPU_UNKNOWN)
		buffer_printf(out, " [%03" PRIu32 "]", entry->cpu);

	uint64_t time_ns = profile->recording.clock_start_ns + entry->time_ns;
	bool fine = script->options->nanoseconds;
	buffer_printf(out, " %5" PRIu64 ".%0*" PRIu64 ": %10" PRIu64 " ", time_ns / NS_PER_S,
		      fine ? 9 : 6, time_ns % NS_PER_S / (fine ? 1 : NS_PER_US), entry->period);
	if (entry->reason) {
		buffer_printf(out, "offcpu-time: %s", wait_reason_name(entry->reason));
		return;
	}
	text_append_printable(out,
			      profile_string(profile, profile->events.items[entry->event].name));
	buffer_append_text(out, ": ");
	const char *separator = "";
	labels_for_each(label, profile, entry->labels)
	{
		if (label->key != LABEL_FIELD)
			continue;
		buffer_append_text(out, separator);
		text_append_printable(out, profile_string(profile, label->name));
		buffer_append_text(out, "=");
		text_append_printable(out, profile_string(profile, label->text));
		separator = " ";
	}
}

static void append_entry(struct script *script, const struct entry *entry)
{
	const struct profile_stack *stacks = script->query->profile->stacks.items;
	append_heading(script, entry);
	if (!script->with_stacks) {
		buffer_append_text(&script->text, frame_text(script, stacks[entry->stack].frame));
		return;
	}
	buffer_append_text(&script->text, "\n");
	for (uint32_t at = entry->stack; at >= STACK_ROOTS; at = stacks[at].parent)
		buffer_append_text(&script->text, frame_text(script, stacks[at].frame));
	if (stack_end_is_truncated(stacks[entry->stack].end))
		buffer_printf(&script->text, "\t%16x [truncated] ([unseen])\n", 0);
	buffer_append_text(&script->text, "\n");
}

void script_print(FILE *stream, const struct query *query, const struct script_options *options)
{
	AUTO(vector_deinit) VECTOR(struct entry) entries = { 0 };
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		bool running = sample->state == STATE_RUNNING;
		if (!running || !(sample->flags & SAMPLE_FILLER))
			vector_push(&entries,
				    { sample->time_ns,
				      running && sample->period ? sample->period : sample->weight,
				      (uint32_t)entries.count, sample->thread, sample->comm,
				      sample->cpu, sample->stack, sample->labels, sample->event,
				      sample->reason });
	}
	vector_sort(&entries, compare_entries);

	const struct profile *profile = query->profile;
	struct script script = {
		.query = query,
		.options = options,
		.with_stacks = (profile->recording.flags & RECORDING_STACKS) && !options->no_stacks,
		.frame_texts = mem_alloc(profile->frames.count, sizeof(*script.frame_texts)),
	};
	vector_for_each(entry, &entries) {
		script.text.count = 0;
		append_entry(&script, entry);
		if (fwrite(script.text.items, 1, script.text.count, stream) != script.text.count)
			break;
	}
	for (size_t i = 0; i < profile->frames.count; i++)
		free(script.frame_texts[i]);
	free(script.frame_texts);
	vector_deinit(&script.text);
}
