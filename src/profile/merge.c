#include "profile/merge.h"

#include "base/clock.h"
#include "profile/columns.h"

struct object_key {
	uint64_t file_size, modified_ns;
	uint32_t path, build_id;
};

struct known_thread {
	uint32_t index;
	struct profile_thread row;
};

struct lock_key {
	uint64_t address, process;
};

DEFINE_MAP(object_map, struct object_key, uint32_t);
DEFINE_MAP(known_thread_map, uint64_t, struct known_thread);
DEFINE_MAP(lock_map, struct lock_key, uint32_t);

struct merger {
	struct profile_writer *writer;
	struct index_map events, notes; /* by the string of their name */
	struct object_map objects;
	struct known_thread_map threads; /* the latest of each pid and tid */
	struct lock_map locks;
	struct index_map named_frames;
	bool started;
};

/* One recording on its way in: for each of its rows, the index in the merged one. */
struct part {
	struct profile_writer *writer;
	const struct profile *profile;
	uint64_t start_ns;
	struct id_list indexes[TABLE_COUNT];
};

struct merger *merger_create(struct profile_writer *writer)
{
	struct merger *merger = NEW(struct merger);
	merger->writer = writer;
	return merger;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	index_map_deinit(&merger->events);
	index_map_deinit(&merger->notes);
	object_map_deinit(&merger->objects);
	known_thread_map_deinit(&merger->threads);
	lock_map_deinit(&merger->locks);
	index_map_deinit(&merger->named_frames);
	free(merger);
}

static void part_deinit(struct part *part)
{
	for (int kind = 0; kind < TABLE_COUNT; kind++)
		vector_deinit(&part->indexes[kind]);
}

static uint32_t merged_index(void *context, enum table_kind kind, uint32_t index)
{
	const struct part *part = context;
	return part->indexes[kind].items[index];
}

static void renumber(struct part *part, enum table_kind kind, void *row)
{
	row_renumber(kind, row, merged_index, part);
}

static void add_recording(struct merger *merger, struct part *part)
{
	struct recording *sum = profile_writer_recording(part->writer),
			 next = part->profile->recording;
	if (!merger->started) {
		*sum = next;
		renumber(part, TABLE_RECORDING, sum);
		/* That the newest is still being written is no fault. */
		sum->flags |= RECORDING_FINISHED;
		merger->started = true;
		return;
	}
	part->start_ns = MAX(elapsed_ns(sum->epoch_start_ns, next.epoch_start_ns), sum->end_ns);
	sum->flags |= next.flags;
	sum->end_ns = part->start_ns + next.end_ns;
	sum->wall_ns += next.wall_ns;
	sum->lost_samples += next.lost_samples;
	sum->lost_records += next.lost_records;
	sum->recorder_cpu_ns += next.recorder_cpu_ns;
	sum->target_cost_ns += next.target_cost_ns;
	sum->peak_rss_bytes = MAX(sum->peak_rss_bytes, next.peak_rss_bytes);
}

static void add_events_and_notes(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	bool added;
	vector_for_each(each, &profile->events) {
		struct profile_event event = *each;
		renumber(part, TABLE_EVENTS, &event);
		uint32_t *index =
			index_map_insert(&merger->events, key_pair(event.name, event.unit), &added);
		if (added)
			*index = profile_add_event(part->writer, &event);
		vector_push(&part->indexes[TABLE_EVENTS], *index);
	}
	vector_for_each(note, &profile->notes) {
		index_map_insert(&merger->notes, part->indexes[TABLE_STRINGS].items[note->id],
				 &added);
		if (added)
			profile_add_note(part->writer, profile_string(profile, note->id),
					 profile_string(profile, note->text));
	}
}

static void add_objects(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	AUTO(mem_free) bool *is_new = mem_alloc(profile->objects.count, sizeof(bool));
	vector_push(&part->indexes[TABLE_OBJECTS], 0);
	for (size_t i = 1; i < profile->objects.count; i++) {
		struct profile_object object = profile->objects.items[i];
		renumber(part, TABLE_OBJECTS, &object);
		/* Only in a file does an offset mean the same from one recording to the next. */
		struct object_key key = { object.file_size, object.modified_ns, object.path,
					  object.build_id };
		uint32_t *index = object_map_insert(&merger->objects, key, &is_new[i]);
		is_new[i] |= object.kind != OBJECT_FILE && object.kind != OBJECT_VDSO;
		if (is_new[i])
			*index = profile_add_object(part->writer, &object);
		vector_push(&part->indexes[TABLE_OBJECTS], *index);
	}
	vector_for_each(each, &profile->code) {
		struct profile_code code = *each;
		code.object = merged_index(part, TABLE_OBJECTS, code.object);
		if (is_new[each->object])
			profile_add_code(part->writer, &code);
	}
}

static void add_frames(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	vector_push(&part->indexes[TABLE_FUNCTIONS], 0);
	for (size_t i = 1; i < profile->functions.count; i++) {
		struct profile_function function = profile->functions.items[i];
		renumber(part, TABLE_FUNCTIONS, &function);
		vector_push(&part->indexes[TABLE_FUNCTIONS],
			    profile_intern_function(part->writer, &function));
	}

	AUTO(vector_deinit) VECTOR(struct profile_location) locations = { 0 };
	vector_push(&part->indexes[TABLE_FRAMES], 0);
	for (size_t i = 1; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		uint32_t index = profile_intern_frame(
			part->writer, part->indexes[TABLE_OBJECTS].items[frame->object],
			frame->offset, frame->is_return, NULL);
		vector_push(&part->indexes[TABLE_FRAMES], index);
		bool is_first_name = false;
		if (frame->location_count)
			index_map_insert(&merger->named_frames, index, &is_first_name);
		if (!is_first_name)
			continue;
		locations.count = 0;
		for (uint32_t level = 0; level < frame->location_count; level++) {
			struct profile_location *location = vector_push(
				&locations,
				profile->locations.items[frame->first_location + level]);
			renumber(part, TABLE_LOCATIONS, location);
		}
		profile_name_frame(part->writer, index, locations.items, locations.count);
	}

	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		vector_push(&part->indexes[TABLE_STACKS],
			    i < STACK_ROOTS ?
				    i :
				    profile_intern_stack(
					    part->writer,
					    part->indexes[TABLE_STACKS].items[stack->parent],
					    part->indexes[TABLE_FRAMES].items[stack->frame]));
	}
}

static uint32_t add_thread(struct merger *merger, struct part *part, struct profile_thread row)
{
	renumber(part, TABLE_THREADS, &row);
	row.start_ns += part->start_ns;
	row.end_ns += part->start_ns;

	uint64_t key = key_pair(row.pid, row.tid);
	struct known_thread *known = known_thread_map_insert(&merger->threads, key, NULL);
	bool found_again = known->index && (row.flags & THREAD_PREEXISTING);
	bool was_gone = known->row.flags & THREAD_EXITED;
	/* One that has only just exited is carried into the next file, for its last samples. */
	if (found_again && was_gone && (row.flags & THREAD_EXITED))
		return known->index;
	if (found_again && !was_gone) {
		known->row.name = row.name;
		known->row.command = row.command;
		known->row.public_command = row.public_command;
		known->row.end_ns = row.end_ns;
		known->row.flags |= row.flags & (THREAD_EXITED | THREAD_SET_TITLE);
		profile_update_thread(part->writer, known->index, &known->row);
	} else {
		*known = (struct known_thread){ profile_add_thread(part->writer, &row), row };
		known->row.process = row.process ?: known->index;
	}
	return known->index;
}

static void add_threads(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	vector_resize(&part->indexes[TABLE_THREADS], profile->threads.count);
	for (size_t i = 1; i < profile->threads.count; i++)
		part->indexes[TABLE_THREADS].items[i] =
			add_thread(merger, part, profile->threads.items[i]);
	vector_for_each(each, &profile->renames) {
		struct profile_rename rename = *each;
		rename.time_ns += part->start_ns;
		renumber(part, TABLE_RENAMES, &rename);
		profile_add_rename(part->writer, &rename);
	}
	vector_for_each(each, &profile->intervals) {
		struct profile_interval interval = *each;
		interval.start_ns += part->start_ns;
		interval.end_ns += part->start_ns;
		renumber(part, TABLE_INTERVALS, &interval);
		profile_add_interval(part->writer, &interval);
	}
}

static void add_locks(struct merger *merger, struct part *part)
{
	vector_push(&part->indexes[TABLE_LOCKS], 0);
	for (size_t i = 1; i < part->profile->locks.count; i++) {
		struct profile_lock lock = part->profile->locks.items[i];
		renumber(part, TABLE_LOCKS, &lock);
		uint32_t *index = lock_map_insert(
			&merger->locks, (struct lock_key){ lock.address, lock.process }, NULL);
		if (!*index)
			*index = profile_add_lock(part->writer, &lock);
		vector_push(&part->indexes[TABLE_LOCKS], *index);
	}
}

static void add_labels_and_memory(struct part *part)
{
	struct id_list *sets = &part->indexes[TABLE_LABELS];
	vector_push(sets, 0);
	for (size_t i = 1; i < part->profile->labels.count; i++) {
		struct profile_label label = part->profile->labels.items[i];
		renumber(part, TABLE_LABELS, &label);
		label.rest = sets->items[label.rest];
		vector_push(sets, profile_intern_label_row(part->writer, label));
	}
	vector_for_each(each, &part->profile->memory) {
		struct profile_memory memory = *each;
		memory.time_ns += part->start_ns;
		renumber(part, TABLE_MEMORY, &memory);
		profile_add_memory(part->writer, &memory);
	}
}

static void add_calls(struct part *part)
{
	vector_for_each(each, &part->profile->calls) {
		struct profile_call call = *each;
		call.start_ns += part->start_ns;
		renumber(part, TABLE_CALLS, &call);
		profile_add_call(part->writer, &call);
	}
}

static void add_samples(struct part *part)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, part->profile);
	for (const struct sample *each; (each = sample_reader_next(&reader));) {
		struct sample sample = *each;
		sample.time_ns += part->start_ns;
		renumber(part, TABLE_SAMPLES, &sample);
		profile_add_sample(part->writer, &sample);
	}
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	AUTO(part_deinit) struct part part = { merger->writer, profile };
	vector_resize(&part.indexes[TABLE_STRINGS], string_count(&profile->strings));
	for (uint32_t id = 1; id < part.indexes[TABLE_STRINGS].count; id++)
		part.indexes[TABLE_STRINGS].items[id] =
			profile_intern_string(part.writer, profile_string(profile, id));
	add_recording(merger, &part);
	add_events_and_notes(merger, &part);
	add_objects(merger, &part);
	add_frames(merger, &part);
	add_threads(merger, &part);
	add_locks(merger, &part);
	add_labels_and_memory(&part);
	add_calls(&part);
	add_samples(&part);
}
