#include "record/namer.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/lookup.h"

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
/* How many answers a thread gathers before it takes the lock to hand them over. */
#define ANSWER_BATCH 64

/* A question, and then its answer. */
struct job {
	struct object *object;
	uint64_t address;
	uint32_t frame; /* either this, */
	uint32_t lock_index; /* or this and the next */
	struct profile_lock lock;

	struct resolved_code code; /* it owns `levels` */
	const char *variable;
	struct symbolizer_status status;
};

DEFINE_VECTOR(jobs, struct job);

struct worker {
	/* The recorder's own. */
	struct jobs asked;
	uint64_t submitted, collected;
	bool started;
	pthread_t thread;

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct jobs questions, answers;
	atomic_bool stopping;

	struct lookup lookup; /* the thread's own */
};

enum { WORKER_USER, WORKER_KERNEL, WORKER_COUNT };

enum frame_naming { FRAME_UNNAMED, FRAME_HAS_SYMBOL, FRAME_YIELDED };

struct namer {
	const struct recorder_options *options;
	struct objects *objects;
	struct buffer frames; /* an enum frame_naming for each that was asked about */
	struct worker workers[WORKER_COUNT];
	VECTOR(struct profile_location) locations;
};

static void jobs_move(struct jobs *to, const struct job *from, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vector_push(to, from[i]);
}

static void jobs_deinit(struct jobs *jobs)
{
	vector_for_each(job, jobs)
		free((void *)job->code.levels);
	vector_deinit(jobs);
}

static void answer(struct lookup *lookup, struct job *job)
{
	struct resolved_code code;
	if (!job->frame) {
		job->variable = lookup_data(lookup, job->object, job->address);
	} else if (lookup_code(lookup, job->object, job->address, &code)) {
		job->code = code;
		job->code.levels = mem_copy(code.levels, code.level_count * sizeof(*code.levels));
	}
	if (job->object->binary)
		job->status = lookup_status(lookup, job->object);
}

static void answer_all(struct worker *worker, struct jobs *jobs)
{
	for (size_t first = 0; first < jobs->count && !worker->stopping; first += ANSWER_BATCH) {
		size_t count = MIN(jobs->count - first, ANSWER_BATCH);
		for (size_t i = first; i < first + count; i++)
			answer(&worker->lookup, &jobs->items[i]);
		pthread_mutex_lock(&worker->mutex);
		jobs_move(&worker->answers, jobs->items + first, count);
		pthread_cond_broadcast(&worker->changed);
		pthread_mutex_unlock(&worker->mutex);
	}
	vector_deinit(jobs);
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;
	/* A batch thread does not take the CPU from the target each time that it wakes. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	while (!worker->stopping) {
		pthread_mutex_lock(&worker->mutex);
		while (!worker->questions.count && !worker->stopping)
			pthread_cond_wait(&worker->changed, &worker->mutex);
		struct jobs jobs = worker->questions;
		worker->questions = (struct jobs){ 0 };
		pthread_mutex_unlock(&worker->mutex);
		answer_all(worker, &jobs);
	}
	return NULL;
}

static void worker_submit(struct worker *worker)
{
	if (!worker->asked.count)
		return;
	worker->submitted += worker->asked.count;
	if (!worker->started)
		worker->started = thread_start(&worker->thread, worker_main, worker);
	if (!worker->started) {
		answer_all(worker, &worker->asked);
		return;
	}
	pthread_mutex_lock(&worker->mutex);
	jobs_move(&worker->questions, worker->asked.items, worker->asked.count);
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->mutex);
	worker->asked.count = 0;
}

struct namer *namer_create(struct objects *objects)
{
	struct namer *namer = NEW(struct namer);
	namer->options = objects->options;
	namer->objects = objects;
	for (struct worker *w = namer->workers; w < namer->workers + WORKER_COUNT; w++) {
		w->lookup.options = objects->options;
		pthread_mutex_init(&w->mutex, NULL);
		pthread_cond_init(&w->changed, NULL);
	}
	return namer;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	for (struct worker *w = namer->workers; w < namer->workers + WORKER_COUNT; w++) {
		pthread_mutex_lock(&w->mutex);
		w->stopping = true;
		pthread_cond_broadcast(&w->changed);
		pthread_mutex_unlock(&w->mutex);
		if (w->started)
			pthread_join(w->thread, NULL);
		jobs_deinit(&w->asked);
		jobs_deinit(&w->questions);
		jobs_deinit(&w->answers);
		lookup_deinit(&w->lookup);
		pthread_cond_destroy(&w->changed);
		pthread_mutex_destroy(&w->mutex);
	}
	vector_deinit(&namer->locations);
	vector_deinit(&namer->frames);
	free(namer);
}

static void ask(struct namer *namer, struct job job)
{
	vector_push(&namer->workers[job.object->binary ? WORKER_USER : WORKER_KERNEL].asked, job);
}

void namer_ask_frame(struct namer *namer, uint32_t frame, struct object *object, uint64_t address)
{
	/* The thread falls back on the table, and must not be the one to make it. */
	object_unwind_table(object);
	vector_resize(&namer->frames, MAX(namer->frames.count, (size_t)frame + 1));
	namer->frames.items[frame] = FRAME_UNNAMED;
	ask(namer, (struct job){ .object = object, .address = address, .frame = frame });
}

void namer_ask_lock(struct namer *namer, uint32_t index, const struct profile_lock *lock,
		    struct object *object, uint64_t address)
{
	ask(namer, (struct job){ object, address, .lock_index = index, .lock = *lock });
}

bool namer_yield_frame(struct namer *namer, uint32_t frame)
{
	if (namer->frames.items[frame] == FRAME_HAS_SYMBOL)
		return false;
	namer->frames.items[frame] = FRAME_YIELDED;
	return true;
}

void namer_submit(struct namer *namer)
{
	for (int i = 0; i < WORKER_COUNT; i++)
		worker_submit(&namer->workers[i]);
}

static void write_frame(struct namer *namer, const struct job *job)
{
	struct profile_writer *writer = namer->options->writer;
	uint8_t *naming = &namer->frames.items[job->frame];
	if (!job->code.is_place)
		*naming = FRAME_HAS_SYMBOL;
	if (*naming == FRAME_YIELDED)
		return;
	/* Since Linux 6.4 a module is in several pieces, and /proc/modules gives only their sum. */
	struct object *object = job->code.module ?
					objects_find_module(namer->objects, job->code.module) :
					job->object;
	uint32_t object_row = object_index(namer->objects, object);

	namer->locations.count = 0;
	for (size_t i = 0; i < job->code.level_count; i++) {
		const struct source_level *level = &job->code.levels[i];
		struct profile_function function = { .object = object_row,
						     .line = level->declared_line };
		function.name = profile_intern_string(writer, level->name);
		if (level->symbol && strcmp(level->symbol, level->name) != 0)
			function.mangled = profile_intern_string(writer, level->symbol);
		function.file = profile_intern_string(writer, level->declared_file);
		function.parameters = profile_intern_string(writer, level->parameters);
		function.origin = profile_intern_string(writer, level->origin);
		if (i == 0) {
			function.folded_count = job->code.folded_count;
			function.folded_names =
				profile_intern_string(writer, job->code.folded_names);
			function.offset = function.address = job->code.address;
			function.size = job->code.size;
			if (job->object->binary)
				binary_address_to_offset(job->object->binary, function.address,
							 &function.offset);
		}
		uint32_t index = profile_intern_function(writer, &function);
		vector_push(&namer->locations,
			    { index, profile_intern_string(writer, level->file), level->line });
	}
	profile_name_frame(writer, job->frame, namer->locations.items, namer->locations.count);
}

static void write_status(struct profile_writer *writer, struct object *object,
			 const struct symbolizer_status *status)
{
	object->described = true;
	object->row.flags |= status->stripped ? OBJECT_STRIPPED : 0;
	object->row.flags |= status->has_lines ? 0 : OBJECT_NO_LINES;
	object->row.debug_path = profile_intern_string(writer, status->debug_path);
	profile_update_object(writer, object->index, &object->row);
}

static void write_answer(struct namer *namer, struct job *job)
{
	struct profile_writer *writer = namer->options->writer;
	if (job->code.level_count)
		write_frame(namer, job);
	if (job->frame && job->object->binary && !job->object->described)
		write_status(writer, job->object, &job->status);
	if (job->variable) {
		job->lock.name = profile_intern_string(writer, job->variable);
		profile_update_lock(writer, job->lock_index, &job->lock);
	}
}

static void worker_collect(struct namer *namer, struct worker *worker, bool wait)
{
	struct timespec deadline = timespec_from_ns(clock_now_ns() + PROGRESS_INTERVAL_NS);
	pthread_mutex_lock(&worker->mutex);
	if (wait && !worker->answers.count)
		pthread_cond_clockwait(&worker->changed, &worker->mutex, CLOCK_MONOTONIC,
				       &deadline);
	AUTO(jobs_deinit) struct jobs answers = worker->answers;
	worker->answers = (struct jobs){ 0 };
	pthread_mutex_unlock(&worker->mutex);

	vector_for_each(job, &answers)
		write_answer(namer, job);
	worker->collected += answers.count;
}

static void worker_collect_all(struct namer *namer, struct worker *worker)
{
	static const char task[] = "Naming addresses";
	uint64_t show_at_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
	bool shown = false;
	while (worker->collected < worker->submitted) {
		worker_collect(namer, worker, true);
		if (clock_now_ns() < show_at_ns &&
		    !(shown && worker->collected == worker->submitted))
			continue;
		notify_progress(namer->options->notifier, task, worker->collected,
				worker->submitted);
		show_at_ns += PROGRESS_INTERVAL_NS;
		shown = true;
	}
}

void namer_collect(struct namer *namer, bool all)
{
	namer_submit(namer);
	for (int i = 0; i < WORKER_COUNT; i++) {
		if (all)
			worker_collect_all(namer, &namer->workers[i]);
		else
			worker_collect(namer, &namer->workers[i], false);
	}
}

void namer_forget(struct namer *namer, const struct object *object)
{
	struct worker *worker = &namer->workers[WORKER_USER];
	pthread_mutex_lock(&worker->mutex);
	lookup_forget(&worker->lookup, object);
	pthread_mutex_unlock(&worker->mutex);
}
