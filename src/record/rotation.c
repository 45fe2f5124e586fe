#include "record/rotation.h"

#include "base/clock.h"
#include "record/gauges.h"
#include "record/running.h"
#include "record/switches.h"
#include "record/waiting.h"

DEFINE_MAP(address_map, uint32_t, uint64_t);

struct rotation {
	struct recorder *recorder;
	struct profile_writer *from, *to;
	uint64_t shift_ns; /* the new file's time 0, in the old one's */
	struct index_map threads; /* from old indexes to new */
	struct address_map lock_addresses; /* by old index */
};

static void rotation_deinit(struct rotation *rotation)
{
	index_map_deinit(&rotation->threads);
	address_map_deinit(&rotation->lock_addresses);
}

static void carry_recording(struct rotation *rotation)
{
	struct recorder *recorder = rotation->recorder;
	struct recording *recording = profile_writer_recording(rotation->to);
	profile_carry_recording(rotation->to, rotation->from);
	recording->flags &= ~(uint32_t)RECORDING_FINISHED;
	recording->clock_start_ns += rotation->shift_ns;
	recording->epoch_start_ns += rotation->shift_ns;
	recording->lost_samples = recording->lost_records = 0;
	recording->end_ns = recording->wall_ns = 0;

	recorder->recording = recording;
	recorder->latest_ns = recorder->submitted_ns = recorder->window_start_ns = 0;
	recorder->run_start_ns = recorder->earlier_runs_ns = 0;
	recorder->sample_count = recorder->switch_count = recorder->fork_count = 0;
	recorder->running_ns = recorder->runnable_ns = 0;
	running_add_events(recorder);
	index_map_clear(&recorder->resources);
	index_map_clear(&recorder->unplaced_locks);
	gauges_rotate(recorder);

	AUTO(index_map_deinit) struct index_map notes = recorder->notes;
	recorder->notes = (struct index_map){ 0 };
	map_for_each(index_map, note, &notes) {
		struct raw_note raw = { profile_writer_string(rotation->from, (uint32_t)note->key),
					profile_writer_string(rotation->from, note->value) };
		recorder_handle(recorder, &(struct raw_event){ RAW_NOTE, .note = raw });
	}
}

static void forget_locks(struct rotation *rotation, struct index_map *locks)
{
	/* A lock is also filed under its futex words, which follow its start. */
	map_for_each(index_map, lock, locks) {
		uint64_t *start = address_map_insert(&rotation->lock_addresses, lock->value, NULL);
		*start = MIN(*start ?: UINT64_MAX, lock->key);
	}
	index_map_deinit(locks);
}

static void mark_mapped(const struct space *space)
{
	vector_for_each(mapping, &space->mappings)
		mapping->object->mapped = true;
}

static void carry_processes(struct rotation *rotation, const struct thread_list *threads)
{
	struct recorder *recorder = rotation->recorder;
	vector_for_each(thread, threads) {
		struct process *process = (*thread)->process;
		if (!process->main_thread)
			continue;
		process->main_thread = 0;
		profile_carry_string(rotation->to, rotation->from, &process->command);
		profile_carry_string(rotation->to, rotation->from, &process->public_command);
		forget_locks(rotation, &process->locks);
		mark_mapped(&process->space);
	}
	forget_locks(rotation, &recorder->kernel_locks);
	mark_mapped(&recorder->stacks.kernel);

	vector_for_each(object, &recorder->objects.all)
		if (!objects_needs(&recorder->objects, *object))
			namer_forget(recorder->namer, *object);
	objects_rotate(&recorder->objects, rotation->from);
	jits_rotate(&recorder->stacks.jits);
	languages_rotate(&recorder->stacks.languages);
	goroutines_deinit(&recorder->goroutines);
	recorder->releases.list.count = recorder->releases.complete_from_ns = 0;
}

static void carry_thread(struct rotation *rotation, struct thread *thread)
{
	profile_carry_string(rotation->to, rotation->from, &thread->row.name);
	profile_carry_labels(rotation->to, rotation->from, &rotation->threads, &thread->labels);
	thread->row.command = thread->process->command;
	thread->row.public_command = thread->process->public_command;
	thread->row.flags |= THREAD_PREEXISTING;
	thread->row.parent = 0;
	thread->row.start_ns = thread->row.end_ns = 0;
	thread->counted_to_ns = thread->written_to_ns = 0;
	thread->last_sample_ns = thread->last_stack = 0;
	switches_rotate(thread);

	uint32_t old_index = thread->index;
	thread_enter(&rotation->recorder->tasks, thread);
	*index_map_insert(&rotation->threads, old_index, NULL) = thread->index;
}

/* A source looks at a wait once, so one that goes on must keep what was seen of it. */
static void carry_wait(struct rotation *rotation, struct thread *thread)
{
	struct wait_site *site = &thread->site;
	if (!thread->earlier_ns)
		*site = (struct wait_site){ .reason = REASON_OTHER };
	site->stack = stacks_rotate(&rotation->recorder->stacks, thread, site->stack);
	thread->holds.count = 0;
	profile_carry_labels(rotation->to, rotation->from, &rotation->threads, &site->labels);
	const uint32_t *joined = index_map_find(&rotation->threads, site->awaited);
	site->awaited = joined ? *joined : 0;
	enum lock_memory memory = site->reason == REASON_KERNEL_LOCK ? MEMORY_KERNEL :
				  site->is_managed		     ? MEMORY_MANAGED :
								       MEMORY_UNKNOWN;
	const uint64_t *address = address_map_find(&rotation->lock_addresses, site->lock);
	site->lock =
		address ? waiting_intern_lock(rotation->recorder, thread, *address, memory) : 0;
}

void rotation_move_to(struct recorder *recorder, struct profile_writer *writer)
{
	AUTO(rotation_deinit) struct rotation rotation = { recorder, recorder->options.writer,
							   writer, recorder->latest_ns };
	recorder->options.writer = writer;
	carry_recording(&rotation);

	AUTO(vector_deinit) struct thread_list threads = { 0 };
	tasks_list(&recorder->tasks, &threads);
	carry_processes(&rotation, &threads);
	vector_for_each(thread, &threads)
		carry_thread(&rotation, *thread);
	vector_for_each(thread, &threads)
		carry_wait(&rotation, *thread);
}
