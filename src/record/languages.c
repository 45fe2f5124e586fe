#include "record/languages.h"

#include <elf.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/search.h"
#include "capture/frames/programs.h"

/* Waits may be written some time after their end, so this many of a lock's last holds are kept. */
#define HOLDS_KEPT 4096
/* Two readings of one holder that are this close speak for the time between them. */
#define HOLD_GAP_NS (12 * NS_PER_MS)
#define READING_NS (10 * NS_PER_US)
#define GLOBAL_LOCKS_MAX 64

struct attachment {
	const struct object *object;
	struct runtime_process process;
	void *instance; /* NULL where the runtime gave up */
	bool has_set_program, has_told_problem;
};

/* An interpreter's global lock, whose holders are known from its threads' samples. */
struct global_lock {
	uint64_t address;
	struct lock_holds holds; /* in time order */
};

struct language_process {
	VECTOR(struct attachment *) attachments;
	struct index_map lock_names; /* by address, in `functions.strings` */
	VECTOR(struct global_lock) global_locks;
};

static void attachment_destroy(struct attachment *attachment)
{
	const struct runtime *runtime = attachment->object->runtime;
	if (attachment->instance)
		(runtime->detach ?: free)(attachment->instance);
	free(attachment->process.program);
	free(attachment->process.problem);
	free(attachment);
}

static void language_process_destroy(struct language_process *process)
{
	vector_for_each(attachment, &process->attachments)
		attachment_destroy(*attachment);
	vector_deinit(&process->attachments);
	index_map_deinit(&process->lock_names);
	vector_for_each(lock, &process->global_locks)
		vector_deinit(&lock->holds);
	vector_deinit(&process->global_locks);
	free(process);
}

void languages_deinit(struct languages *languages)
{
	map_for_each(language_process_map, entry, &languages->processes)
		language_process_destroy(entry->value);
	language_process_map_deinit(&languages->processes);
	runtime_functions_deinit(&languages->functions);
	vector_deinit(&languages->origins);
	index_map_deinit(&languages->frames);
	string_table_deinit(&languages->problems);
	vector_deinit(&languages->stack.frames);
	vector_deinit(&languages->addresses);
}

struct language_process *languages_find(const struct languages *languages,
					const struct process *process)
{
	struct language_process **found = language_process_map_find(&languages->processes, process);
	return found ? *found : NULL;
}

/* Passes on what the instance has set since it was last called. */
static void follow_up(struct languages *languages, struct attachment *attachment)
{
	const struct recorder_options *options = languages->tasks->options;
	const struct runtime_process *process = &attachment->process;
	if (process->program && !attachment->has_set_program && options->source->frame_programs) {
		attachment->has_set_program = true;
		frame_programs_set(options->source->frame_programs, process->pid, process->program);
	}
	if (!process->problem || attachment->has_told_problem)
		return;
	attachment->has_told_problem = true;
	if (!string_lookup(&languages->problems, process->problem))
		profile_add_note(options->writer, "runtime-unknown",
				 string_keep(&languages->problems, process->problem));
}

static uint32_t origin_of(struct languages *languages, const struct runtime *runtime, uint32_t pid)
{
	const struct host *host = languages->tasks->options->host;
	struct process_origin origin = { USER_UNKNOWN };
	if (host->learn_origin)
		host->learn_origin(host->context, pid, &origin);
	for (uint32_t i = 0; i < languages->origins.count; i++)
		if (languages->origins.items[i].runtime == runtime &&
		    languages->origins.items[i].author == origin.owner)
			return i;
	vector_push(&languages->origins, { runtime, origin.owner });
	return (uint32_t)languages->origins.count - 1;
}

static void attach(struct languages *languages, const struct process *process,
		   const struct object *object, uint64_t bias)
{
	struct language_process **slot =
		language_process_map_insert(&languages->processes, process, NULL);
	if (!*slot)
		*slot = NEW(struct language_process);
	const struct host *host = languages->tasks->options->host;
	struct attachment *attachment = *vector_push(&(*slot)->attachments, NEW(struct attachment));
	attachment->object = object;
	attachment->process = (struct runtime_process){
		.pid = process->pid,
		.namespace_pid = process->namespace_pid ?: process->pid,
		.binary = object->binary,
		.bias = bias,
		.read_memory = host->read_memory,
		.context = host->context,
		.functions = &languages->functions,
		.origin = origin_of(languages, object->runtime, process->pid),
	};
	if (object->runtime->generates_code)
		languages->generator_attached_ns = clock_now_ns();
	attachment->instance = object->runtime->attach(object->detected, &attachment->process);
	follow_up(languages, attachment);
}

/* V8 maps a part of its own code a second time, far from the rest of its binary. */
static bool is_loaded_at(const struct host *host, uint32_t pid, const struct mapping *mapping)
{
	const struct binary *binary = mapping->object->binary;
	char magic[SELFMAG];
	return binary->segments.count &&
	       host->read_memory(host->context, pid,
				 mapping->bias + binary->segments.items[0].address, SELFMAG,
				 magic) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void languages_add_mapping(struct languages *languages, const struct process *process,
			   const struct mapping *mapping)
{
	const struct recorder_options *options = languages->tasks->options;
	if (!mapping || !mapping->object->runtime || !options->source->stacks)
		return;
	const struct language_process *known = languages_find(languages, process);
	for (size_t i = 0; known && i < known->attachments.count; i++)
		if (known->attachments.items[i]->object == mapping->object)
			return;
	if (is_loaded_at(options->host, process->pid, mapping))
		attach(languages, process, mapping->object, mapping->bias);
}

void languages_fork(struct languages *languages, const struct process *parent,
		    const struct process *child)
{
	const struct language_process *known = languages_find(languages, parent);
	for (size_t i = 0; known && i < known->attachments.count; i++) {
		const struct attachment *attachment = known->attachments.items[i];
		attach(languages, child, attachment->object, attachment->process.bias);
	}
}

bool languages_end_process(struct languages *languages, const struct process *process)
{
	struct language_process *known = languages_find(languages, process);
	if (!known)
		return false;
	struct process **current = process_map_find(&languages->tasks->processes, process->pid);
	bool was_read = false;
	vector_for_each(slot, &known->attachments) {
		struct attachment *attachment = *slot;
		was_read |= attachment->instance && !attachment->process.problem;
		/* Its pid may have gone to another by now. */
		if (attachment->has_set_program && current && *current == process)
			frame_programs_set(languages->tasks->options->source->frame_programs,
					   process->pid, NULL);
	}
	language_process_destroy(known);
	language_process_map_remove(&languages->processes, process);
	return was_read;
}

void languages_rotate(struct languages *languages)
{
	index_map_clear(&languages->frames);
	string_table_deinit(&languages->problems);
	languages->problems = (struct string_table){ 0 };
	vector_for_each(origin, &languages->origins)
		origin->object = 0;
	map_for_each(language_process_map, entry, &languages->processes) {
		vector_for_each(attachment, &entry->value->attachments)
			(*attachment)->has_told_problem = false;
		vector_for_each(lock, &entry->value->global_locks)
			lock->holds.count = 0;
	}
}

const char *languages_own_heap(const struct languages *languages, const struct process *process)
{
	const struct language_process *known = languages_find(languages, process);
	if (known)
		vector_for_each(attachment, &known->attachments)
			if ((*attachment)->object->runtime->own_heap)
				return (*attachment)->object->runtime->own_heap;
	return NULL;
}

enum unwind_step_result languages_step(const struct language_process *process,
				       const struct object *file, struct unwind_step *step)
{
	enum unwind_step_result result = UNWIND_STEP_DECLINED;
	vector_for_each(slot, &process->attachments) {
		const struct runtime *runtime = (*slot)->object->runtime;
		typeof(runtime->step) take = file ? runtime->step_in_binary : runtime->step;
		if (result == UNWIND_STEP_DECLINED && (*slot)->instance && take &&
		    (!file || file == (*slot)->object))
			result = take((*slot)->instance, step);
	}
	return result;
}

/* NULL if the process has too many. */
static struct global_lock *global_lock_at(struct language_process *process, uint64_t address)
{
	vector_for_each(lock, &process->global_locks)
		if (lock->address == address)
			return lock;
	if (process->global_locks.count == GLOBAL_LOCKS_MAX)
		return NULL;
	return vector_push(&process->global_locks, { address });
}

static void see_holder(struct languages *languages, struct language_process *process,
		       uint64_t address, const struct thread *holder, uint64_t source_ns)
{
	struct global_lock *lock = global_lock_at(process, address);
	if (!lock)
		return;
	struct lock_holds *holds = &lock->holds;
	struct profile_writer *writer = languages->tasks->options->writer;
	uint64_t time_ns = elapsed_ns(profile_writer_recording(writer)->clock_start_ns, source_ns);
	struct lock_hold *last = holds->count ? vector_last(holds) : NULL;
	if (last && last->holder == holder->index && time_ns <= last->to_ns + HOLD_GAP_NS) {
		last->to_ns = MAX(last->to_ns, time_ns + READING_NS);
		return;
	}
	if (last && time_ns < last->to_ns)
		return;
	if (last && holds->count == 2 * (size_t)HOLDS_KEPT) {
		memcpy(holds->items, holds->items + HOLDS_KEPT, HOLDS_KEPT * sizeof(*holds->items));
		holds->count = HOLDS_KEPT;
	}
	vector_push(holds,
		    { elapsed_ns(READING_NS, time_ns), time_ns + READING_NS, holder->index });
}

/* Each runtime's frames are in order, so moving the later ones into place is quick. */
static void interleave(struct runtime_stack *stack, size_t first_new)
{
	struct runtime_frame *frames = stack->frames.items;
	for (size_t i = first_new; first_new && i < stack->frames.count; i++) {
		struct runtime_frame moving = frames[i];
		size_t at = i;
		for (; at && frames[at - 1].native > moving.native; at--)
			frames[at] = frames[at - 1];
		frames[at] = moving;
	}
}

static const uint64_t *addresses_in(struct languages *languages, const struct object *object,
				    const struct space *space, const struct runtime_sample *sample)
{
	vector_resize(&languages->addresses, sample->native_count);
	const struct mapping *mapping = NULL;
	for (size_t i = 0; i < sample->native_count; i++) {
		uint64_t pc = sample->native[i].pc;
		if (!mapping || pc < mapping->start || pc >= mapping->end)
			mapping = space_find(space, pc);
		languages->addresses.items[i] =
			mapping && mapping->object == object ? pc - mapping->bias : 0;
	}
	return languages->addresses.items;
}

void languages_read_stack(struct languages *languages, struct language_process *process,
			  struct thread *thread, const struct runtime_sample *sample)
{
	struct runtime_stack *stack = &languages->stack;
	vector_for_each(slot, &process->attachments) {
		struct attachment *attachment = *slot;
		const struct runtime *runtime = attachment->object->runtime;
		if (!attachment->instance || !runtime->read_stack)
			continue;
		/* A second runtime in a process starts with an empty stack, as the first did. */
		struct runtime_stack own = { 0 }, *out = stack->frames.count ? &own : stack;
		out->thread_name = NULL;
		out->held_lock = 0;
		struct runtime_sample placed = *sample;
		placed.addresses = addresses_in(languages, attachment->object,
						&thread->process->space, sample);
		runtime->read_stack(attachment->instance, &placed, out);
		follow_up(languages, attachment);
		if (out->held_lock)
			see_holder(languages, process, out->held_lock, thread, sample->time_ns);
		struct profile_writer *writer = languages->tasks->options->writer;
		if (out->thread_name &&
		    !text_equal(out->thread_name, profile_writer_string(writer, thread->row.name)))
			thread_rename(languages->tasks, thread, out->thread_name,
				      elapsed_ns(profile_writer_recording(writer)->clock_start_ns,
						 sample->time_ns));
		size_t first_new = stack->frames.count;
		vector_for_each(frame, &own.frames)
			vector_push(&stack->frames, *frame);
		interleave(stack, first_new);
		vector_deinit(&own.frames);
	}
}

static uint32_t object_of(struct profile_writer *writer, struct language_origin *origin)
{
	if (origin->object)
		return origin->object;
	uint32_t name = profile_intern_string(writer, origin->runtime->name);
	struct profile_object row = {
		.path = name, .name = name, .kind = OBJECT_LANGUAGE, .author = origin->author + 1
	};
	return origin->object = profile_add_object(writer, &row);
}

uint32_t languages_intern_frame(struct languages *languages, uint32_t function, uint32_t line)
{
	uint32_t *frame = index_map_insert(&languages->frames, key_pair(function, line), NULL);
	if (*frame)
		return *frame;
	struct profile_writer *writer = languages->tasks->options->writer;
	const struct runtime_function *known = &languages->functions.list.items[function - 1];
	const char *file = string_text(&languages->functions.strings, known->file);
	AUTO(mem_free) char *origin =
		*file ? string_format("%s:%" PRIu32, file, known->line) : NULL;
	struct profile_function row = {
		.name = profile_intern_string(
			writer, string_text(&languages->functions.strings, known->name)),
		.object = object_of(writer, &languages->origins.items[known->origin]),
		.file = profile_intern_string(writer, file),
		.line = known->line,
		.origin = profile_intern_string(writer, origin),
	};
	struct profile_location location = { profile_intern_function(writer, &row), row.file,
					     line };
	*frame = profile_intern_frame(writer, row.object, key_pair(location.function, line), false,
				      NULL);
	profile_name_frame(writer, *frame, &location, 1);
	return *frame;
}

static struct runtime_wait explain(struct languages *languages, const struct thread *thread,
				   const struct raw_cause *cause)
{
	struct language_process *process = languages_find(languages, thread->process);
	struct runtime_wait wait = { thread->row.tid, thread->row.namespace_tid ?: thread->row.tid,
				     *cause };
	if (!process)
		return wait;
	vector_for_each(slot, &process->attachments)
		if ((*slot)->instance && (*slot)->object->runtime->explain_wait)
			(*slot)->object->runtime->explain_wait((*slot)->instance, &wait);
	if (wait.lock_name && wait.cause.lock_address)
		*index_map_insert(&process->lock_names, wait.cause.lock_address, NULL) =
			string_intern(&languages->functions.strings, wait.lock_name);
	return wait;
}

uint64_t languages_lock_around(struct languages *languages, const struct thread *thread,
			       uint64_t futex_address)
{
	struct runtime_wait wait =
		explain(languages, thread, &(struct raw_cause){ REASON_FUTEX, futex_address });
	return wait.is_global_lock ? wait.cause.lock_address : futex_address;
}

struct raw_cause languages_explain_wait(struct languages *languages, const struct thread *thread,
					const struct raw_cause *cause, uint64_t time_ns)
{
	struct runtime_wait wait = explain(languages, thread, cause);
	if (!wait.is_global_lock)
		return wait.cause;
	const struct thread *holder =
		tasks_find_in_namespace(languages->tasks, thread->process, wait.cause.owner_tid);
	if (wait.cause.owner_tid && holder && holder != thread &&
	    holder->process == thread->process)
		see_holder(languages, languages_find(languages, thread->process),
			   wait.cause.lock_address, holder, time_ns);
	wait.cause.owner_tid = 0;
	return wait.cause;
}

bool languages_poll_goroutines(struct languages *languages, const struct process *process,
			       const struct goroutine_visitor *visitor)
{
	bool any = false;
	vector_for_each(slot, &languages_find(languages, process)->attachments) {
		const struct runtime *runtime = (*slot)->object->runtime;
		if (!(*slot)->instance || !runtime->poll_goroutines)
			continue;
		any = true;
		runtime->poll_goroutines((*slot)->instance, visitor);
		follow_up(languages, *slot);
	}
	return any;
}

const char *languages_lock_name(const struct languages *languages, const struct process *process,
				uint64_t address)
{
	const struct language_process *known = languages_find(languages, process);
	const uint32_t *name = known ? index_map_find(&known->lock_names, address) : NULL;
	return name ? string_text(&languages->functions.strings, *name) : NULL;
}

bool languages_find_holds(const struct languages *languages, const struct thread *thread,
			  const struct sample *wait, struct lock_holds *out)
{
	const struct language_process *process = languages_find(languages, thread->process);
	for (size_t i = 0; process && i < process->global_locks.count; i++) {
		const struct global_lock *lock = &process->global_locks.items[i];
		const uint32_t *index = index_map_find(&thread->process->locks, lock->address);
		if (!index || *index != wait->lock)
			continue;
		const struct lock_hold *holds = lock->holds.items;
		for (size_t at = COUNT_LEADING(each, lock->holds.count,
					       holds[each].to_ns + HOLD_GAP_NS < wait->time_ns);
		     at < lock->holds.count &&
		     holds[at].from_ns < sample_end_ns(wait) + HOLD_GAP_NS;
		     at++)
			if (holds[at].holder != thread->index)
				vector_push(out, holds[at])->lock = wait->lock;
		return true;
	}
	return false;
}
