#include "sketch.h"

#include "base/file.h"

#define PID 100

void sketch_init(struct sketch *sketch)
{
	assert_ok(file_create_anonymous(&sketch->fd));
	struct profile_writer *writer = sketch->writer = profile_writer_create(sketch->fd);
	sketch->recording = profile_writer_recording(writer);
	*sketch->recording = (struct recording){
		.flags = RECORDING_FINISHED | RECORDING_STACKS | RECORDING_WAITS,
		.capture = profile_intern_string(writer, "perf"),
		.command = profile_intern_string(writer, "./app"),
		.arch = ARCH_X86_64,
		.cpu_count = 4,
		.runs = 1,
	};
	profile_add_event(writer,
			  &(struct profile_event){ profile_intern_string(writer, "cpu-clock"),
						   UNIT_NS, 1000 });
	sketch->end = STACK_WHOLE;
	sketch_thread(sketch, "app", PID, THREAD_LAUNCHED);
}

void sketch_deinit(struct sketch *sketch)
{
	query_destroy(sketch->query);
	profile_destroy(sketch->profile);
	profile_writer_destroy(sketch->writer);
	index_map_deinit(&sketch->objects);
	fd_close(&sketch->fd);
}

static void end_thread(struct sketch *sketch)
{
	struct recording *recording = sketch->recording;
	sketch->totals.end_ns = sketch->next.time_ns;
	if (sketch->totals.end_ns)
		profile_add_interval(sketch->writer, &sketch->totals);
	recording->wall_ns = recording->end_ns = MAX(recording->end_ns, sketch->totals.end_ns);
}

uint32_t sketch_thread(struct sketch *sketch, const char *name, uint32_t tid, uint32_t flags)
{
	end_thread(sketch);
	struct profile_thread thread = { .pid = flags & THREAD_IDLE ? 0 : PID,
					 .tid = tid,
					 .name = profile_intern_string(sketch->writer, name),
					 .flags = flags };
	uint32_t index = profile_add_thread(sketch->writer, &thread);
	sketch->next = (struct sample){ .thread = index, .comm = thread.name };
	sketch->totals = (struct profile_interval){ .thread = index };
	return index;
}

static uint32_t object_named(struct sketch *sketch, const char *name)
{
	bool is_kernel = text_equal(name, "k"), added;
	uint32_t text =
		profile_intern_string(sketch->writer, is_kernel ? "[kernel.kallsyms]" : name);
	uint32_t *index = index_map_insert(&sketch->objects, text, &added);
	struct profile_object object = { text, text, .kind = OBJECT_FILE,
					 .arch = sketch->recording->arch };
	if (is_kernel || text_equal(name, "jit"))
		object.kind = is_kernel ? OBJECT_KERNEL : OBJECT_JIT;
	if (added)
		*index = profile_add_object(sketch->writer, &object);
	return *index;
}

static uint32_t frame_from(struct sketch *sketch, char *text)
{
	struct profile_writer *writer = sketch->writer;
	if (*text == '[')
		return profile_intern_label(writer, text);
	uint64_t offset = hash_bytes(text, strlen(text)) >> 40;
	uint32_t object = object_named(sketch, strchr(text, '!') ? strsep(&text, "!") : "app");
	uint32_t frame = profile_intern_frame(writer, object, offset, false, NULL);
	struct profile_location locations[8];
	size_t count = 0;
	for (char *name; (name = strsep(&text, "+")) && !text_equal(name, "?"); count++) {
		char *colon = strrchr(name, ':');
		uint32_t line = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
		if (line)
			*colon = 0;
		struct profile_function function = { profile_intern_string(writer, name), object };
		locations[count] = (struct profile_location){
			profile_intern_function(writer, &function),
			profile_intern_string(writer, line ? "/src/app.c" : ""), line
		};
	}
	if (count)
		profile_name_frame(writer, frame, locations, count);
	return frame;
}

uint32_t sketch_stack(struct sketch *sketch, const char *frames)
{
	AUTO(text_list_deinit) struct text_list list = { 0 };
	text_list_split(&list, frames, ";");
	uint32_t stack = *frames == '[' ? STACK_NOT_WALKED : sketch->end;
	vector_for_each(text, &list)
		stack = profile_intern_stack(sketch->writer, stack, frame_from(sketch, *text));
	return stack;
}

static void add(struct sketch *sketch, struct sample sample, uint64_t ns, uint64_t *total)
{
	sample.time_ns = sketch->next.time_ns;
	sample.weight = sample.weight ?: ns;
	profile_add_sample(sketch->writer, &sample);
	sketch->next.time_ns += ns;
	*total += ns;
}

void sketch_run(struct sketch *sketch, const char *frames, unsigned int ms)
{
	struct sample sample = sketch->next;
	sample.stack = sketch_stack(sketch, frames);
	sample.period = sample.period ?: MS;
	while (ms--)
		add(sketch, sample, MS, &sketch->totals.running_ns);
}

void sketch_wait(struct sketch *sketch, const char *frames, unsigned int ms,
		 enum wait_reason reason)
{
	struct sample sample = sketch->next;
	sample.stack = sketch_stack(sketch, frames);
	sample.state = reason == REASON_CPU ? STATE_RUNNABLE : STATE_BLOCKED;
	sample.reason = reason;
	sample.duration_ns = ms * MS;
	sketch->totals.switches++;
	add(sketch, sample, ms * MS,
	    reason == REASON_CPU ? &sketch->totals.runnable_ns : &sketch->totals.blocked_ns);
}

void sketch_fill(struct sketch *sketch, const char *label, unsigned int ms)
{
	struct sample sample = sketch->next;
	sample.stack = sketch_stack(sketch, label);
	sample.flags = SAMPLE_FILLER;
	add(sketch, sample, ms * MS, &sketch->totals.running_ns);
}

const struct profile *sketch_profile(struct sketch *sketch)
{
	if (!sketch->profile) {
		end_thread(sketch);
		assert_ok(profile_writer_flush(sketch->writer));
		assert_ok(profile_open(sketch->fd, &sketch->profile));
	}
	return sketch->profile;
}

const struct query *sketch_query(struct sketch *sketch, struct query_filter filter)
{
	query_destroy(TAKE(sketch->query));
	assert_ok(query_create(sketch_profile(sketch), &filter, &sketch->query));
	return sketch->query;
}
