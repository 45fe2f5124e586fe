/*
 * pprof: a gzipped protocol buffer, whose schema is proto/profile.proto in google/pprof.
 *
 * The id of a location is the index of its frame plus one, and likewise for a mapping and object.
 * After the frames come [truncated], and then the names that stand as frames in a part.
 */
#include "output/export/pprof.h"

#include "analysis/query/dimension.h"
#include "base/clock.h"
#include "output/export/export.h"
#include "output/export/gzip.h"
#include "profile/labels.h"

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_PATH = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_START_LINE };

struct pprof {
	const struct query *query;
	const struct profile *profile;
	/* The profile, a message in it, and a message in that. */
	struct buffer out, message, inner;
	struct buffer text, label;
	struct string_table strings;
	bool *has_location; /* by frame, and one more for [truncated] */
	struct index_map functions; /* ids, by displayed function and file */
	uint64_t *mapping_limits; /* by object; 0 where it is not used */
	bool labels_as_frames;
	struct string_table label_frames;
	bool is_heap; /* it has heap_types */
};

/* As Go's heap profiles have them. What is in use is that of the peak view, or else the leaked. */
static const char *const heap_types[] = { "alloc_objects", "alloc_space", "inuse_objects",
					  "inuse_space" };

static void pprof_deinit(struct pprof *pprof)
{
	vector_deinit(&pprof->out);
	vector_deinit(&pprof->message);
	vector_deinit(&pprof->inner);
	vector_deinit(&pprof->text);
	vector_deinit(&pprof->label);
	string_table_deinit(&pprof->strings);
	free(pprof->has_location);
	index_map_deinit(&pprof->functions);
	free(pprof->mapping_limits);
	string_table_deinit(&pprof->label_frames);
}

static void put_number(struct buffer *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	buffer_append_uleb(out, field << 3 | WIRE_NUMBER);
	buffer_append_uleb(out, value);
}

static void put_bytes(struct buffer *out, unsigned int field, const void *bytes, size_t size)
{
	buffer_append_uleb(out, field << 3 | WIRE_BYTES);
	buffer_append_uleb(out, size);
	buffer_append(out, bytes, size);
}

/* Leaves `message` empty, for the next one. */
static void put_message(struct buffer *out, unsigned int field, struct buffer *message)
{
	put_bytes(out, field, message->items, message->count);
	message->count = 0;
}

static void put_text(struct pprof *pprof, struct buffer *out, unsigned int field, const char *text)
{
	pprof->text.count = 0;
	text_append_printable(&pprof->text, text);
	put_number(out, field, string_intern(&pprof->strings, buffer_text(&pprof->text)));
}

static void put_type(struct pprof *pprof, unsigned int field, const char *name,
		     enum weight_unit unit)
{
	put_text(pprof, &pprof->message, TYPE_NAME, name);
	put_text(pprof, &pprof->message, TYPE_UNIT, unit_info(unit)->pprof_name);
	put_message(&pprof->out, field, &pprof->message);
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
	if (!*text)
		return;
	put_text(pprof, &pprof->inner, LABEL_KEY, key);
	put_text(pprof, &pprof->inner, LABEL_TEXT, text);
	put_message(&pprof->message, SAMPLE_LABEL, &pprof->inner);
}

static void use_location(struct pprof *pprof, size_t frame)
{
	pprof->has_location[frame] = true;
	buffer_append_uleb(&pprof->inner, frame + 1);
}

static void use_label_frame(struct pprof *pprof, const char *text)
{
	uint32_t id = string_intern(&pprof->label_frames, text);
	if (id)
		buffer_append_uleb(&pprof->inner, pprof->profile->frames.count + 1 + id);
}

static void put_heap_values(struct buffer *out, const struct group *group, bool is_in_use)
{
	for (int in_use = false; in_use <= true; in_use++) {
		buffer_append_uleb(out,
				   in_use == is_in_use ? whole_part(group->blocks.count + 0.5) : 0);
		buffer_append_uleb(out, in_use == is_in_use ? group->weight : 0);
	}
}

static void put_sample(struct pprof *pprof, const struct group *group, bool with_weight,
		       bool is_in_use)
{
	const struct profile *profile = pprof->profile;
	const struct profile_stack *stacks = profile->stacks.items;
	uint32_t stack = group->stack;
	do {
		use_location(pprof, stacks[stack].frame);
		stack = stacks[stack].parent;
	} while (stack >= STACK_ROOTS);
	if (stack_end_is_truncated(stacks[group->stack].end))
		use_location(pprof, profile->frames.count);
	if (pprof->labels_as_frames) {
		use_label_frame(pprof, labels_text(profile, group->labels, LABEL_REGION));
		use_label_frame(pprof, profile_string(profile, group->comm));
	}
	put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->inner);

	if (pprof->is_heap)
		put_heap_values(&pprof->inner, group, is_in_use);
	else
		buffer_append_uleb(&pprof->inner, group->samples);
	if (with_weight && !pprof->is_heap)
		buffer_append_uleb(&pprof->inner, group->weight);
	put_message(&pprof->message, SAMPLE_VALUES, &pprof->inner);

	if (!pprof->labels_as_frames) {
		put_label(pprof, "thread", profile_string(profile, group->comm));
		for (enum label_key key = LABEL_FIELD + 1; key < LABEL_KEY_COUNT; key++)
			if (group_label(pprof->query, group, key, &pprof->label))
				put_label(pprof, label_info(key)->name, buffer_text(&pprof->label));
	}
	if (view_has_waits(pprof->query->filter.view))
		put_label(pprof, "state", thread_state_name(group->state));
	if (group->state != STATE_RUNNING)
		put_label(pprof, "reason", wait_reason_name(group->reason));
	put_message(&pprof->out, PROFILE_SAMPLE, &pprof->message);
}

/* A line has no file of its own in pprof, so a function with lines in two files is two. */
static void put_line(struct pprof *pprof, const struct call *call)
{
	bool added;
	uint32_t *id =
		index_map_insert(&pprof->functions, key_pair(call->function, call->file), &added);
	if (added) {
		const struct function *function = &pprof->query->functions.items[call->function];
		*id = (uint32_t)index_map_count(&pprof->functions);
		put_number(&pprof->inner, FUNCTION_ID, *id);
		put_text(pprof, &pprof->inner, FUNCTION_NAME, function->name);
		put_text(pprof, &pprof->inner, FUNCTION_FILE,
			 profile_string(pprof->profile, call->file));
		put_number(&pprof->inner, FUNCTION_START_LINE,
			   export_declaration(pprof->query, call->function)->line);
		put_message(&pprof->out, PROFILE_FUNCTION, &pprof->inner);
	}
	put_number(&pprof->inner, LINE_FUNCTION, *id);
	put_number(&pprof->inner, LINE_NUMBER, call->line);
	put_message(&pprof->message, LOCATION_LINE, &pprof->inner);
}

static void put_location(struct pprof *pprof, uint32_t index)
{
	put_number(&pprof->message, LOCATION_ID, index + 1);
	if (index == pprof->profile->frames.count) {
		put_line(pprof, &(struct call){ .function = FUNCTION_TRUNCATED });
	} else {
		const struct profile_frame *frame = &pprof->profile->frames.items[index];
		uint64_t address = frame->offset - (frame->is_return && frame->offset);
		uint64_t *limit = &pprof->mapping_limits[frame->object];
		*limit = MAX(*limit, MIN(address, UINT64_MAX - 1) + 1);
		put_number(&pprof->message, LOCATION_MAPPING, frame->object + 1);
		put_number(&pprof->message, LOCATION_ADDRESS, address);

		size_t count;
		const struct call *calls = frame_calls(&pprof->query->functions, index, &count);
		while (count--)
			put_line(pprof, &calls[count]);
	}
	put_message(&pprof->out, PROFILE_LOCATION, &pprof->message);
}

/* Comes after every put_location(), whose functions take the lower ids. */
static void put_label_frame(struct pprof *pprof, uint32_t id)
{
	uint64_t function = index_map_count(&pprof->functions) + id;
	put_number(&pprof->message, FUNCTION_ID, function);
	put_text(pprof, &pprof->message, FUNCTION_NAME, string_text(&pprof->label_frames, id));
	put_message(&pprof->out, PROFILE_FUNCTION, &pprof->message);
	put_number(&pprof->message, LOCATION_ID, pprof->profile->frames.count + 1 + id);
	put_number(&pprof->inner, LINE_FUNCTION, function);
	put_message(&pprof->message, LOCATION_LINE, &pprof->inner);
	put_message(&pprof->out, PROFILE_LOCATION, &pprof->message);
}

/* Each is mapped at address 0, since our addresses are offsets in files. */
static void put_mappings(struct pprof *pprof, bool executables)
{
	const struct profile *profile = pprof->profile;
	struct buffer *message = &pprof->message;
	for (size_t i = 0; i < profile->objects.count; i++) {
		const struct profile_object *object = &profile->objects.items[i];
		if (!pprof->mapping_limits[i] || executables != !!(object->flags & OBJECT_MAIN))
			continue;
		put_number(message, MAPPING_ID, i + 1);
		put_number(message, MAPPING_LIMIT, pprof->mapping_limits[i]);
		put_text(pprof, message, MAPPING_PATH, profile_string(profile, object->path));
		put_text(pprof, message, MAPPING_BUILD_ID,
			 profile_string(profile, object->build_id));
		/* These keep pprof from looking for the binary, to name its frames again. */
		for (unsigned int has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINES; has++)
			put_number(message, has, true);
		put_message(&pprof->out, PROFILE_MAPPING, message);
	}
}

static void put_header(struct pprof *pprof, const struct export_options *options,
		       const struct pprof_part *part)
{
	const struct query *query = pprof->query;
	enum weight_unit unit = export_unit(query, options);
	if (pprof->is_heap) {
		for (size_t i = 0; i < ARRAY_SIZE(heap_types); i++)
			put_type(pprof, PROFILE_SAMPLE_TYPE, heap_types[i],
				 i % 2 ? UNIT_BYTES : UNIT_COUNT);
		put_text(pprof, &pprof->out, PROFILE_DEFAULT_TYPE,
			 heap_types[query->filter.view == VIEW_ALLOCATED ? 1 : 3]);
	} else {
		if (!options->weigh_samples)
			put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", UNIT_COUNT);
		put_type(pprof, PROFILE_SAMPLE_TYPE, part->measure, unit);
	}
	put_type(pprof, PROFILE_PERIOD_TYPE, pprof->is_heap ? "space" : part->measure, unit);

	uint64_t frequency = 0;
	if (unit == UNIT_NS && pprof->profile->events.count)
		frequency = pprof->profile->events.items[query->event].frequency;
	put_number(&pprof->out, PROFILE_PERIOD, frequency ? NS_PER_S / frequency : 1);

	struct time_range span = export_span(query);
	put_number(&pprof->out, PROFILE_TIME, part->time_ns);
	put_number(&pprof->out, PROFILE_DURATION, span.to_ns - span.from_ns);
	put_text(pprof, &pprof->out, PROFILE_COMMENT, export_title(pprof->profile));
}

static void encode(const struct query *query, const struct export_options *options,
		   const struct pprof_part *part, bool labels_as_frames, struct buffer *out)
{
	const struct profile *profile = query->profile;
	AUTO(pprof_deinit) struct pprof pprof = {
		.query = query,
		.profile = profile,
		.has_location = mem_alloc(profile->frames.count + 1, sizeof(bool)),
		.mapping_limits = mem_alloc(profile->objects.count, sizeof(uint64_t)),
		.labels_as_frames = labels_as_frames,
		.is_heap = query->heap && !options->weigh_samples,
	};
	put_header(&pprof, options, part);
	for (size_t i = 0; i < part->count; i++)
		put_sample(&pprof, &part->groups[i], !options->weigh_samples,
			   i >= part->first_in_use);
	for (uint32_t frame = 0; frame <= profile->frames.count; frame++)
		if (pprof.has_location[frame])
			put_location(&pprof, frame);
	for (uint32_t id = 1; id < string_count(&pprof.label_frames); id++)
		put_label_frame(&pprof, id);
	/* pprof takes the first mapping to be the program. */
	put_mappings(&pprof, true);
	put_mappings(&pprof, false);
	for (uint32_t id = 0; id < string_count(&pprof.strings); id++) {
		const char *text = string_text(&pprof.strings, id);
		put_bytes(&pprof.out, PROFILE_STRING, text, strlen(text));
	}
	vector_deinit(out);
	*out = pprof.out;
	pprof.out = (struct buffer){ 0 };
}

void pprof_encode_part(const struct query *query, const struct pprof_part *part, struct buffer *out)
{
	encode(query, &(struct export_options){ 0 }, part, true, out);
}

/* The groups of the allocated view, and then those of what is in use. */
static struct error *gather_heap(const struct query *query, struct grouping by,
				 struct group_list *out, size_t *first_in_use)
{
	bool is_in_use = query->filter.view != VIEW_ALLOCATED;
	struct query_filter filter = query->filter;
	filter.view = is_in_use ? VIEW_ALLOCATED : VIEW_LEAKED;
	AUTO(query_release) struct query *other = NULL;
	TRY(query_create(query->profile, &filter, &other));
	AUTO(vector_deinit) struct group_list in_use;
	query_gather(is_in_use ? other : query, by, out);
	query_gather(is_in_use ? query : other, by, &in_use);
	*first_in_use = out->count;
	vector_for_each(group, &in_use)
		vector_push(out, *group);
	return NULL;
}

struct error *pprof_write(const struct query *query, const struct export_options *options,
			  FILE *stream)
{
	AUTO(vector_deinit) struct group_list groups = { 0 };
	const struct grouping by = { .comm = true, .labels = true, .lock = true };
	size_t first_in_use = 0;
	if (query->heap && !options->weigh_samples)
		TRY(gather_heap(query, by, &groups, &first_in_use));
	else
		query_gather(query, by, &groups);
	uint64_t start_ns = query->profile->recording.epoch_start_ns;
	struct pprof_part whole = { groups.items, groups.count, export_measure(query, options),
				    start_ns ? start_ns + export_span(query).from_ns : 0,
				    first_in_use };
	AUTO(vector_deinit) struct buffer plain = { 0 };
	encode(query, options, &whole, false, &plain);

	AUTO(vector_deinit) struct buffer packed = { 0 };
	TRY(gzip_append(&plain, &packed));
	fwrite(packed.items, 1, packed.count, stream);
	return NULL;
}
