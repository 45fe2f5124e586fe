/* Keeps the time, follows threads from birth to exit, and hands each event to its file. */
#include "record/recorder.h"

#include "base/clock.h"
#include "config.h"
#include "record/gauges.h"
#include "record/holds.h"
#include "record/ledger.h"
#include "record/mappings.h"
#include "record/overhead.h"
#include "record/public_name.h"
#include "record/rotation.h"
#include "record/running.h"
#include "record/switches.h"
#include "record/waiting.h"

#define SUBMIT_INTERVAL_NS (10 * NS_PER_MS)
/* A thread's last samples and totals may follow the record of its exit. */
#define EXIT_GRACE_NS (200 * NS_PER_MS)
/* How soon recorder_poll() asks to be called again: at the start of a run, and later. */
#define EAGER_POLL_NS (4 * NS_PER_MS)
#define IDLE_POLL_NS (100 * NS_PER_MS)
#define EAGER_FOR_NS (4 * NS_PER_S)

static uint32_t flags_of(const struct raw_source *source)
{
	return (source->attached ? RECORDING_ATTACHED : 0) |
	       (source->system_wide ? RECORDING_SYSTEM_WIDE : 0) |
	       (source->stacks ? RECORDING_STACKS : 0) |
	       (source->switches || source->waits ? RECORDING_WAITS : 0) |
	       (source->counts_switches ? 0 : RECORDING_POLLED_WAITS) |
	       (source->deep_stacks ? RECORDING_DEEP_STACKS : 0) |
	       (source->clock_per_thread ? RECORDING_CLOCK_PER_THREAD : 0) |
	       (source->heap ? RECORDING_HEAP : 0) | (source->wakers ? RECORDING_WAKERS : 0) |
	       (source->kernel_hidden ? RECORDING_KERNEL_HIDDEN : 0);
}

struct recorder *recorder_create(const struct recorder_options *options)
{
	struct recorder *recorder = NEW(struct recorder);
	recorder->options = *options;
	recorder->recording = profile_writer_recording(options->writer);
	recorder->recording->flags |= flags_of(options->source);
	recorder->recording->capture =
		profile_intern_string(options->writer, options->source->method);
	recorder->recording->writer =
		profile_intern_string(options->writer, "hotwait " HOTWAIT_VERSION);
	objects_init(&recorder->objects, &recorder->options);
	recorder->namer = namer_create(&recorder->objects);
	recorder->tasks.options = &recorder->options;
	recorder->stacks =
		(struct stacks){ &recorder->options, &recorder->objects, recorder->namer };
	recorder->stacks.jits = (struct jits){ &recorder->options, recorder->namer };
	recorder->stacks.languages.tasks = &recorder->tasks;
	running_init(recorder);
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	namer_destroy(recorder->namer);
	map_for_each(thread_map, entry, &recorder->tasks.threads)
		switches_forget(entry->value);
	call_sampler_deinit(&recorder->calls);
	heaps_deinit(&recorder->heaps);
	tasks_deinit(&recorder->tasks);
	stacks_deinit(&recorder->stacks);
	goroutines_deinit(&recorder->goroutines);
	vector_deinit(&recorder->releases.list);
	objects_deinit(&recorder->objects);
	index_map_deinit(&recorder->notes);
	index_map_deinit(&recorder->kernel_locks);
	index_map_deinit(&recorder->unplaced_locks);
	index_map_deinit(&recorder->resources);
	vector_deinit(&recorder->quotas);
	vector_deinit(&recorder->shortfalls);
	free(recorder);
}

static uint64_t profile_time(const struct recorder *recorder, uint64_t time_ns)
{
	return recorder->started ? elapsed_ns(recorder->recording->clock_start_ns, time_ns) : 0;
}

/* Moves the recording's end up to a time of the source's, and returns that as the profile's. */
static uint64_t advance(struct recorder *recorder, uint64_t source_ns)
{
	uint64_t time_ns = profile_time(recorder, source_ns);
	recorder->latest_ns = MAX(recorder->latest_ns, time_ns);
	return time_ns;
}

void recorder_begin_run(struct recorder *recorder, uint32_t pid, uint64_t time_ns)
{
	if (!recorder->started)
		recorder->recording->clock_start_ns = time_ns;
	recorder->started = recorder->in_run = true;
	recorder->run_start_ns = advance(recorder, time_ns);
	recorder->tasks.launched_pid = pid;
	recorder->tasks.run = recorder->recording->runs++;
}

static void mark_exited(struct thread *thread, uint64_t time_ns)
{
	thread->row.flags |= THREAD_EXITED;
	thread->row.end_ns = time_ns;
	thread->row_changed = true;
}

/* Writes out the thread's waits, and counts its time up to its end. */
static void end_life(struct recorder *recorder, struct thread *thread)
{
	if (!thread_has_exited(thread))
		thread->row.end_ns = recorder->latest_ns;
	switches_end(recorder, thread, thread->row.end_ns);
	/* Totals read from a zombie are late; those of a thread's last switch are not. */
	if (recorder->options.source->counts_switches)
		thread->row.end_ns = MAX(thread->row.end_ns, thread->counted_to_ns);
	thread->counted_to_ns = MIN(thread->counted_to_ns, thread->row.end_ns);
}

static void retire(struct recorder *recorder, struct thread *thread)
{
	end_life(recorder, thread);
	if (!(thread->row.flags & THREAD_IDLE))
		ledger_end(recorder, thread);
	if (thread->process->thread_count == 1)
		stacks_end_process(&recorder->stacks, thread->process);
	if (thread->lives_on)
		thread->row.flags &= ~(uint32_t)THREAD_EXITED;
	tasks_remove(&recorder->tasks, thread);
}

/* Retires the threads that exited by `exited_by_ns`, or with `all` every one; flushes the rest. */
static void settle_threads(struct recorder *recorder, uint64_t exited_by_ns, bool all)
{
	AUTO(vector_deinit) struct thread_list threads = { 0 };
	tasks_list(&recorder->tasks, &threads);
	vector_for_each(slot, &threads) {
		struct thread *thread = *slot;
		bool exited = thread_has_exited(thread);
		if (all || (exited && thread->row.end_ns <= exited_by_ns)) {
			retire(recorder, thread);
			continue;
		}
		if (!exited && !(thread->row.flags & THREAD_IDLE)) {
			switches_flush(recorder, thread, recorder->latest_ns);
			ledger_flush(recorder, thread);
		} else if (exited && recorder->closing) {
			/*
			 * It stays for its late samples, but what it holds is in this file's terms.
			 */
			end_life(recorder, thread);
			ledger_flush(recorder, thread);
		}
		thread_store(&recorder->tasks, thread);
	}
}

void recorder_end_run(struct recorder *recorder, uint64_t time_ns, const struct run_usage *usage)
{
	if (!recorder->in_run)
		return;
	uint64_t end_ns = advance(recorder, time_ns);
	settle_threads(recorder, UINT64_MAX, false);
	ledger_end_run(recorder, usage);
	if (usage)
		recorder->recording->peak_rss_bytes =
			MAX(recorder->recording->peak_rss_bytes, usage->peak_rss_bytes);
	recorder->earlier_runs_ns += elapsed_ns(recorder->run_start_ns, end_ns);
	recorder->in_run = false;
}

/* The event's thread, which is made if this is the first that is heard of it. */
static struct thread *thread_of(struct recorder *recorder, uint32_t pid, uint32_t tid,
				uint64_t time_ns)
{
	return tasks_find(&recorder->tasks, tid) ?:
		       tasks_add(&recorder->tasks, pid, tid, NULL, time_ns);
}

static void begin_in_state(struct recorder *recorder, struct thread *thread,
			   enum thread_state state, uint64_t time_ns)
{
	if (recorder->options.source->switches && !(thread->row.flags & THREAD_IDLE))
		switches_begin(thread, state, time_ns);
}

static void handle_fork(struct recorder *recorder, const struct raw_event *event, uint64_t time_ns)
{
	if (event->tid == event->fork.parent_tid)
		return;
	struct thread *former = tasks_find(&recorder->tasks, event->tid);
	if (former && !thread_has_exited(former))
		mark_exited(former, time_ns);
	if (former)
		retire(recorder, former);
	const struct thread *parent =
		thread_of(recorder, event->fork.parent_pid, event->fork.parent_tid, time_ns);
	struct thread *thread =
		tasks_add(&recorder->tasks, event->pid, event->tid, parent, time_ns);
	recorder->fork_count++;
	if (thread->process != parent->process)
		stacks_fork(&recorder->stacks, parent->process, thread->process);
	/* perf describes the tasks that it finds at its start by forks without a time. */
	if (event->time_ns)
		begin_in_state(recorder, thread, STATE_RUNNABLE, time_ns);
	else
		thread->row.flags |= THREAD_PREEXISTING;
}

/* Another thread has called exec, and goes on under the id of the main one, which has exited. */
static struct thread *succeed(struct recorder *recorder, struct thread *former, uint64_t time_ns)
{
	struct profile_thread row = former->row;
	retire(recorder, former);
	return tasks_add(&recorder->tasks, row.pid, row.tid, NULL, time_ns);
}

/* The thread is now the main one of its process, and the others are gone. */
static void handle_exec(struct recorder *recorder, struct thread *thread, uint64_t time_ns)
{
	if (thread->process->thread_count > 1) {
		map_for_each(thread_map, entry, &recorder->tasks.threads) {
			struct thread *other = entry->value;
			if (other != thread && other->process == thread->process &&
			    !thread_has_exited(other))
				mark_exited(other, time_ns);
		}
	}
	stacks_end_process(&recorder->stacks, thread->process);
	thread_exec(thread);
	begin_in_state(recorder, thread, STATE_RUNNING, time_ns);
}

static void handle_totals(struct recorder *recorder, struct thread *thread,
			  const struct raw_totals *totals, uint64_t time_ns)
{
	if (thread->row.flags & THREAD_IDLE)
		ledger_add_idle_total(recorder, thread, totals->running_ns, time_ns);
	else if (!recorder->options.source->switches)
		ledger_add_totals(thread, totals, time_ns);
	else if (totals->runnable_ns != RAW_UNKNOWN)
		switches_add_runnable_total(recorder, thread, totals->runnable_ns);
}

/* Of a process that was there already, so that a wait for a child can be followed. */
static void find_parent(struct recorder *recorder, struct thread *thread)
{
	const struct host *host = recorder->options.host;
	if (!host->parent_of || thread->row.parent || thread->row.pid != thread->row.tid)
		return;
	const struct thread *parent =
		tasks_find(&recorder->tasks, host->parent_of(host->context, thread->row.pid));
	if (parent && parent->index < thread->index && !(parent->row.flags & THREAD_IDLE))
		thread->row.parent = parent->index;
}

static void handle_thread_event(struct recorder *recorder, struct thread *thread,
				const struct raw_event *event, uint64_t time_ns)
{
	struct tasks *tasks = &recorder->tasks;
	bool may_wait = !(thread->row.flags & (THREAD_IDLE | THREAD_EXITED));
	switch (event->kind) {
	case RAW_SAMPLE:
		running_add(recorder, thread, event, time_ns);
		break;
	case RAW_WAIT:
		waiting_add(recorder, thread, event, time_ns);
		break;
	case RAW_SWITCH:
		if (may_wait)
			switches_add(recorder, thread, event, time_ns);
		break;
	case RAW_INSPECTION:
		if (may_wait)
			switches_add_inspection(recorder, thread, &event->inspection,
						profile_time(recorder, event->inspection.began_ns));
		break;
	case RAW_HOLD:
		holds_add(recorder, thread, &event->hold,
			  profile_time(recorder, event->hold.from_ns),
			  profile_time(recorder, event->hold.to_ns));
		break;
	case RAW_OWNER:
		holds_add_owner(recorder, thread, event->owner.tid, time_ns, true);
		break;
	case RAW_TOTALS:
		handle_totals(recorder, thread, &event->totals, time_ns);
		break;
	case RAW_MAP:
		mappings_write(recorder->options.writer, thread, &event->map, time_ns);
		stacks_add_map(&recorder->stacks, thread->process, &event->map);
		public_name_see_map(tasks, thread->process, &event->map);
		break;
	case RAW_NAME:
		if (event->name.exec && thread_has_exited(thread))
			thread = succeed(recorder, thread, time_ns);
		if (event->name.exec)
			handle_exec(recorder, thread, time_ns);
		public_name_see_name(tasks, thread, event->name.comm, event->name.exec);
		thread_rename(tasks, thread, event->name.comm, time_ns);
		break;
	case RAW_EXISTING:
		thread->row.flags |= event->existing.kernel_thread ? THREAD_KERNEL : 0;
		find_parent(recorder, thread);
		public_name_see_existing(tasks, thread, event->existing.comm);
		thread_rename(tasks, thread, event->existing.comm, time_ns);
		begin_in_state(recorder, thread, event->existing.state, time_ns);
		break;
	case RAW_COMMAND:
		public_name_see_command(tasks, thread->process, &event->command);
		thread_set_command(tasks, thread, &event->command, time_ns);
		break;
	case RAW_EXIT:
		thread->lives_on = event->exit.lives_on;
		if (!thread_has_exited(thread))
			mark_exited(thread, time_ns);
		break;
	case RAW_REGION:
		thread->labels =
			*event->region.path ?
				profile_label_set_add(
					recorder->options.writer, 0,
					&(struct label){ LABEL_REGION, event->region.path }, 0) :
				0;
		break;
	default:
		break;
	}
}

static void handle_note(struct recorder *recorder, const struct raw_note *note)
{
	struct profile_writer *writer = recorder->options.writer;
	uint32_t *text =
		index_map_insert(&recorder->notes, profile_intern_string(writer, note->id), NULL);
	if (*text)
		return;
	*text = profile_intern_string(writer, note->text);
	profile_add_note(writer, note->id, note->text);
}

/* Whether an event of this kind says nothing worth keeping about a thread that is not known. */
static bool needs_known_thread(enum raw_kind kind)
{
	return kind == RAW_TOTALS || kind == RAW_EXIT || kind == RAW_INSPECTION ||
	       kind == RAW_HOLD || kind == RAW_OWNER || kind == RAW_REGION;
}

void recorder_handle(struct recorder *recorder, const struct raw_event *event)
{
	if (event->kind == RAW_NOTE) {
		handle_note(recorder, &event->note);
		return;
	}
	if (event->kind == RAW_MAP_SOON) {
		if (!object_is_anonymous(&event->map))
			objects_find(&recorder->objects, event->pid, &event->map);
		return;
	}
	if (event->kind == RAW_SYSTEM_TIME) {
		ledger_add_system_time(recorder, event->system_ns);
		return;
	}
	/* A live method lists the kernel's modules before its first run begins. */
	bool is_kernel_map = event->kind == RAW_MAP && event->pid == RAW_KERNEL_PID;
	if (!recorder->started && event->time_ns && !is_kernel_map)
		recorder_begin_run(recorder, 0, event->time_ns);
	uint64_t time_ns = advance(recorder, event->time_ns);
	recorder->stacks.jits.event_ns = event->time_ns;

	if (event->kind == RAW_LOST) {
		recorder->recording->lost_samples += event->lost.samples;
		recorder->recording->lost_records += event->lost.records;
	} else if (is_kernel_map) {
		mappings_write(recorder->options.writer, NULL, &event->map, time_ns);
		stacks_add_kernel_map(&recorder->stacks, &event->map);
	} else if (event->kind == RAW_CALL) {
		const struct thread *thread = tasks_find(&recorder->tasks, event->tid);
		call_sampler_add(&recorder->calls, recorder->options.writer, &event->call,
				 thread ? thread->index : 0, time_ns);
	} else if (event->kind == RAW_HEAP) {
		heaps_handle(recorder, event, time_ns);
	} else if (event->kind == RAW_FORK) {
		handle_fork(recorder, event, time_ns);
	} else if (!needs_known_thread(event->kind) || tasks_find(&recorder->tasks, event->tid)) {
		handle_thread_event(recorder, thread_of(recorder, event->pid, event->tid, time_ns),
				    event, time_ns);
	}

	if (time_ns >= recorder->submitted_ns) {
		recorder->submitted_ns = time_ns + SUBMIT_INTERVAL_NS;
		namer_submit(recorder->namer);
	}
	gauges_poll(recorder, 0);
}

/*
 * Generated code can be named only while its process lives. The samples that are still in the rings
 * when it ends are much of a short one's, so the rings are drained more often while one is young.
 */
uint64_t recorder_poll(struct recorder *recorder, uint64_t now_ns)
{
	uint64_t time_ns = profile_time(recorder, now_ns);
	gauges_poll(recorder, time_ns);
	uint64_t wait_ns =
		MIN(EAGER_POLL_NS + elapsed_ns(recorder->run_start_ns, time_ns), IDLE_POLL_NS);
	if (now_ns < recorder->stacks.languages.generator_attached_ns + EAGER_FOR_NS)
		wait_ns = EAGER_POLL_NS;
	return now_ns + MIN(wait_ns, elapsed_ns(time_ns, goroutines_poll(recorder, time_ns)));
}

static struct error *write_out(struct recorder *recorder, bool last)
{
	struct recording *recording = recorder->recording;
	call_sampler_flush(&recorder->calls, recorder->options.writer);
	ledger_balance(recorder);
	goroutines_flush(recorder);
	jits_flush(&recorder->stacks.jits);
	namer_collect(recorder->namer, last);
	recording->end_ns = recorder->latest_ns;
	recording->wall_ns = recorder->earlier_runs_ns;
	if (recorder->in_run)
		recording->wall_ns += elapsed_ns(recorder->run_start_ns, recorder->latest_ns);
	if (last)
		overhead_write_note(recorder);
	recording->flags |= last ? RECORDING_FINISHED : 0;
	return profile_writer_flush(recorder->options.writer);
}

struct error *recorder_flush(struct recorder *recorder, uint64_t time_ns)
{
	settle_threads(recorder, elapsed_ns(EXIT_GRACE_NS, advance(recorder, time_ns)), false);
	return write_out(recorder, false);
}

struct error *recorder_rotate(struct recorder *recorder, uint64_t time_ns,
			      struct profile_writer *writer)
{
	recorder->closing = true;
	settle_threads(recorder, elapsed_ns(EXIT_GRACE_NS, advance(recorder, time_ns)), false);
	recorder->closing = false;
	heaps_close_file(recorder);
	struct error *err = write_out(recorder, true);
	rotation_move_to(recorder, writer);
	return err;
}

struct error *recorder_finish(struct recorder *recorder)
{
	recorder_end_run(recorder, recorder->recording->clock_start_ns + recorder->latest_ns, NULL);
	settle_threads(recorder, UINT64_MAX, true);
	jit_advice_write(&recorder->stacks.jits.advice, recorder->options.writer);
	/* Should we be killed while the last names are found, the samples are safe. */
	TRY(write_out(recorder, false));
	return write_out(recorder, true);
}

uint64_t recorder_sample_count(const struct recorder *recorder)
{
	return recorder->sample_count;
}
