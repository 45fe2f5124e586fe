#include "profile/merge.h"

#include "base/clock.h"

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
	struct id_list strings, events, objects, functions, frames, stacks, threads, locks;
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
	struct id_list *const lists[] = { &part->strings,   &part->events, &part->objects,
					  &part->functions, &part->frames, &part->stacks,
					  &part->threads,   &part->locks };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vector_deinit(lists[i]);
}

#define RENUMBER(part, table, index) ((index) = (part)->table.items[index])

static void add_recording(struct merger *merger, struct part *part)
{
	struct recording *sum = profile_writer_recording(part->writer),
			 next = part->profile->recording;
	if (!merger->started) {
		*sum = next;
		uint32_t *const strings[] = { &sum->capture,	    &sum->command,
					      &sum->hostname,	    &sum->writer,
					      &sum->kernel_release, &sum->cpu_model,
					      &sum->public_command };
		for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
			RENUMBER(part, strings, *strings[i]);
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
}

static void add_events_and_notes(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	bool added;
	vector_for_each(each, &profile->events) {
		struct profile_event event = *each;
		RENUMBER(part, strings, event.name);
		uint32_t *index =
			index_map_insert(&merger->events, key_pair(event.name, event.unit), &added);
		if (added)
			*index = profile_add_event(part->writer, &event);
		vector_push(&part->events, *index);
	}
	vector_for_each(note, &profile->notes) {
		index_map_insert(&merger->notes, part->strings.items[note->id], &added);
		if (added)
			profile_add_note(part->writer, profile_string(profile, note->id),
					 profile_string(profile, note->text));
	}
}

static void add_objects(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	AUTO(mem_free) bool *is_new = mem_alloc(profile->objects.count, sizeof(bool));
	vector_push(&part->objects, 0);
	for (size_t i = 1; i < profile->objects.count; i++) {
		struct profile_object object = profile->objects.items[i];
		RENUMBER(part, strings, object.path);
		RENUMBER(part, strings, object.name);
		RENUMBER(part, strings, object.build_id);
		RENUMBER(part, strings, object.debug_path);
		/* Only in a file does an offset mean the same from one recording to the next. */
		struct object_key key = { object.file_size, object.modified_ns, object.path,
					  object.build_id };
		uint32_t *index = object_map_insert(&merger->objects, key, &is_new[i]);
		is_new[i] |= object.kind != OBJECT_FILE && object.kind != OBJECT_VDSO;
		if (is_new[i])
			*index = profile_add_object(part->writer, &object);
		vector_push(&part->objects, *index);
	}
	vector_for_each(each, &profile->code) {
		struct profile_code code = *each;
		RENUMBER(part, objects, code.object);
		if (is_new[each->object])
			profile_add_code(part->writer, &code);
	}
}

static void add_frames(struct merger *merger, struct part *part)
{
	const struct profile *profile = part->profile;
	vector_push(&part->functions, 0);
	for (size_t i = 1; i < profile->functions.count; i++) {
		struct profile_function function = profile->functions.items[i];
		RENUMBER(part, strings, function.name);
		RENUMBER(part, strings, function.file);
		RENUMBER(part, strings, function.parameters);
		RENUMBER(part, strings, function.origin);
		RENUMBER(part, strings, function.folded_names);
		RENUMBER(part, objects, function.object);
		vector_push(&part->functions, profile_intern_function(part->writer, &function));
	}

	AUTO(vector_deinit) VECTOR(struct profile_location) locations = { 0 };
	vector_push(&part->frames, 0);
	for (size_t i = 1; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		uint32_t index =
			profile_intern_frame(part->writer, part->objects.items[frame->object],
					     frame->offset, frame->is_return, NULL);
		vector_push(&part->frames, index);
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
			RENUMBER(part, functions, location->function);
			RENUMBER(part, strings, location->file);
		}
		profile_name_frame(part->writer, index, locations.items, locations.count);
	}

	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		vector_push(&part->stacks,
			    i < STACK_ROOTS ?
				    i :
				    profile_intern_stack(part->writer,
							 part->stacks.items[stack->parent],
							 part->frames.items[stack->frame]));
	}
}

static uint32_t add_thread(struct merger *merger, struct part *part, struct profile_thread row)
{
	RENUMBER(part, strings, row.name);
	RENUMBER(part, strings, row.command);
	RENUMBER(part, strings, row.public_command);
	RENUMBER(part, threads, row.process);
	RENUMBER(part, threads, row.parent);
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
	vector_resize(&part->threads, profile->threads.count);
	for (size_t i = 1; i < profile->threads.count; i++)
		part->threads.items[i] = add_thread(merger, part, profile->threads.items[i]);
	vector_for_each(each, &profile->renames) {
		struct profile_rename rename = *each;
		rename.time_ns += part->start_ns;
		RENUMBER(part, threads, rename.thread);
		RENUMBER(part, strings, rename.name);
		RENUMBER(part, strings, rename.command);
		RENUMBER(part, strings, rename.public_command);
		profile_add_rename(part->writer, &rename);
	}
	vector_for_each(each, &profile->intervals) {
		struct profile_interval interval = *each;
		interval.start_ns += part->start_ns;
		interval.end_ns += part->start_ns;
		RENUMBER(part, threads, interval.thread);
		profile_add_interval(part->writer, &interval);
	}
}

static void add_locks(struct merger *merger, struct part *part)
{
	vector_push(&part->locks, 0);
	for (size_t i = 1; i < part->profile->locks.count; i++) {
		struct profile_lock lock = part->profile->locks.items[i];
		RENUMBER(part, threads, lock.process);
		RENUMBER(part, strings, lock.name);
		RENUMBER(part, objects, lock.object);
		uint32_t *index = lock_map_insert(
			&merger->locks, (struct lock_key){ lock.address, lock.process }, NULL);
		if (!*index)
			*index = profile_add_lock(part->writer, &lock);
		vector_push(&part->locks, *index);
	}
}

static void add_samples(struct part *part)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, part->profile);
	for (const struct sample *each; (each = sample_reader_next(&reader));) {
		struct sample sample = *each;
		sample.time_ns += part->start_ns;
		RENUMBER(part, threads, sample.thread);
		RENUMBER(part, threads, sample.waker);
		RENUMBER(part, threads, sample.holder);
		RENUMBER(part, strings, sample.comm);
		RENUMBER(part, strings, sample.region);
		RENUMBER(part, strings, sample.fields);
		RENUMBER(part, stacks, sample.stack);
		RENUMBER(part, locks, sample.lock);
		sample.event = (uint16_t)part->events.items[sample.event];
		profile_add_sample(part->writer, &sample);
	}
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	AUTO(part_deinit) struct part part = { merger->writer, profile };
	vector_resize(&part.strings, string_count(&profile->strings));
	for (uint32_t id = 1; id < part.strings.count; id++)
		part.strings.items[id] =
			profile_intern_string(part.writer, profile_string(profile, id));
	add_recording(merger, &part);
	add_events_and_notes(merger, &part);
	add_objects(merger, &part);
	add_frames(merger, &part);
	add_threads(merger, &part);
	add_locks(merger, &part);
	add_samples(&part);
}
