#include "capture/perf/tracker.h"

#include "base/clock.h"
#include "capture/method.h"
#include "capture/procfs.h"

/* After this much blocked time, a thread's totals are read without waiting for the next sync. */
#define TOTALS_AFTER_NS (2 * NS_PER_MS)
#define COMMAND_RETRY_NS (100 * NS_PER_US)
#define COMMAND_PATIENCE_NS NS_PER_S
/* The id that the kernel gives a task which has already been reaped. */
#define TID_REAPED UINT32_MAX

void tracker_init(struct tracker *tracker, const struct capture_options *options,
		  const struct raw_sink *sink, const struct perf_decoder *sample_decoder)
{
	*tracker = (struct tracker){ .options = options,
				     .sink = sink,
				     .sample_decoder = sample_decoder,
				     .own_pid = (uint32_t)getpid() };
}

void tracker_deinit(struct tracker *tracker)
{
	tracked_map_deinit(&tracker->threads);
	vector_deinit(&tracker->uninspected);
	vector_deinit(&tracker->woken);
	vector_deinit(&tracker->commands);
	sampler_map_deinit(&tracker->samplers);
	index_map_deinit(&tracker->last_exit);
}

void tracker_list(const struct tracker *tracker, struct id_list *tids)
{
	map_for_each(tracked_map, entry, &tracker->threads)
		vector_push(tids, entry->key);
}

static void forget(struct tracker *tracker, uint32_t tid)
{
	const struct tracked *thread = tracker_find(tracker, tid);
	tracker->named_count -= thread && thread->named;
	tracked_map_remove(&tracker->threads, tid);
}

static struct tracked *add(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	forget(tracker, tid);
	struct tracked *thread = tracked_map_insert(&tracker->threads, tid, NULL);
	thread->pid = pid;
	thread->hidden = pid == tracker->own_pid;
	thread->ran = true;
	return thread;
}

void tracker_set_named(struct tracker *tracker, struct tracked *thread)
{
	tracker->named_count += !thread->named;
	thread->named = true;
}

void tracker_expect(struct tracker *tracker, uint32_t pid)
{
	add(tracker, pid, pid)->before_exec = true;
}

static void begin_wait(struct tracker *tracker, struct tracked *thread, uint32_t tid,
		       uint64_t time_ns)
{
	thread->blocked = true;
	thread->inspected = false;
	if (thread->hidden)
		return;
	tracker->last_block_ns = time_ns;
	if (!thread->in_uninspected)
		vector_push(&tracker->uninspected, tid);
	thread->in_uninspected = true;
}

struct tracked *tracker_adopt(struct tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct procfs_stat stat;
	if (!procfs_read_stat(pid, tid, &stat) || stat.exiting)
		return NULL;
	procfs_deliver_stat(pid, tid, &stat, time_ns, tracker->sink);
	struct tracked *thread = add(tracker, pid, tid);
	procfs_read_schedstat(pid, tid, &thread->base);
	if (stat.state != 'R' && !tracker->options->no_waits) {
		thread->off_cpu = true;
		begin_wait(tracker, thread, tid, time_ns);
	}
	return thread;
}

void tracker_adopt_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(pid, &tids);
	bool is_new = false;
	vector_for_each(tid, &tids)
		is_new |=
			!tracker_find(tracker, *tid) && tracker_adopt(tracker, pid, *tid, time_ns);
	if (is_new) {
		procfs_deliver_command(pid, time_ns, tracker->sink);
		procfs_deliver_maps(pid, time_ns, tracker->sink);
	}
}

void tracker_drop(struct tracker *tracker, uint32_t tid, uint64_t time_ns)
{
	const struct tracked *thread = tracker_find(tracker, tid);
	if (thread && !thread->before_exec) {
		struct raw_event event = raw_event_at(RAW_EXIT, thread->pid, tid, time_ns);
		raw_deliver(tracker->sink, &event);
	}
	forget(tracker, tid);
}

void tracker_deliver_totals(struct tracker *tracker, uint32_t tid, const struct raw_totals *read,
			    uint64_t time_ns)
{
	struct tracked *thread = tracker_find(tracker, tid);
	if (!thread || thread->before_exec)
		return;
	thread->ran = !thread->off_cpu;
	thread->unread_wait_ns = 0;
	struct raw_event event = raw_event_at(RAW_TOTALS, thread->pid, tid, time_ns);
	event.totals = procfs_totals_since(&thread->base, read);
	raw_deliver(tracker->sink, &event);
}

uint64_t tracker_retry_commands(struct tracker *tracker, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	size_t kept = 0;
	vector_for_each(command, &tracker->commands) {
		uint64_t age_ns = elapsed_ns(command->exec_ns, now_ns);
		if (!tracker_find(tracker, command->pid) || age_ns > COMMAND_PATIENCE_NS ||
		    procfs_deliver_command(command->pid, now_ns, tracker->sink))
			continue;
		tracker->commands.items[kept++] = *command;
		next_ns = MIN(next_ns, now_ns + MAX(age_ns / 2, COMMAND_RETRY_NS));
	}
	tracker->commands.count = kept;
	return next_ns;
}

static void on_switch(struct tracker *tracker, struct tracked *thread,
		      const struct raw_event *event)
{
	const struct raw_switch *change = &event->context_switch;
	if (tracker->overlaps && thread->switched_ns && thread->off_cpu == change->out)
		return;
	if (!change->out && thread->blocked) {
		thread->unread_wait_ns += elapsed_ns(thread->switched_ns, event->time_ns);
		if (thread->unread_wait_ns >= TOTALS_AFTER_NS && !thread->in_woken) {
			vector_push(&tracker->woken, event->tid);
			thread->in_woken = true;
		}
	}
	thread->switched_ns = event->time_ns;
	thread->turns += !change->out;
	thread->off_cpu = change->out;
	thread->blocked = false;
	thread->ran = true;
	if (change->out && !change->preempted)
		begin_wait(tracker, thread, event->tid, event->time_ns);
	raw_deliver(tracker->sink, event);
}

/* Of two events that sample the same thread, keeps to the one that was heard from first. */
static bool is_duplicate_sample(struct tracker *tracker, const struct raw_event *event)
{
	bool added;
	struct sampler_key key = { event->tid, event->cpu, event->sample.event };
	uint64_t *id = sampler_map_insert(&tracker->samplers, key, &added);
	if (added)
		*id = tracker->sample_decoder->sample_id;
	return *id != tracker->sample_decoder->sample_id;
}

static void on_fork(struct tracker *tracker, const struct raw_event *event)
{
	const struct tracked *found = tracker_find(tracker, event->fork.parent_tid);
	struct tracked parent = found ? *found : (struct tracked){ 0 };
	bool is_thread = event->pid == event->fork.parent_pid;
	bool follows_all =
		!tracker->options->no_children || capture_is_system_wide(tracker->options);
	if (parent.alone || (!follows_all && (!is_thread || !found)))
		return;
	/* It was found in /proc first, or two events told of it. */
	if (tracker_find(tracker, event->tid) && !tracker->records_lost)
		return;
	struct tracked *thread = add(tracker, event->pid, event->tid);
	thread->arch = parent.arch;
	thread->off_cpu = !tracker->options->no_waits;
	if (is_thread && parent.named)
		tracker_set_named(tracker, thread);
	raw_deliver(tracker->sink, event);
}

static void on_exit_record(struct tracker *tracker, const struct tracked *thread,
			   const struct raw_event *event)
{
	/*
	 * A process lingers as a zombie. Another thread is gone at once, unless we are very quick.
	 */
	struct raw_totals totals;
	if (procfs_read_schedstat(thread->pid, event->tid, &totals)) {
		/* The exit goes on past its record, and may have waited for a CPU ever since. */
		if (event->tid != thread->pid ||
		    totals.switches > thread->base.switches + thread->turns)
			totals.runnable_ns = elapsed_ns(elapsed_ns(event->time_ns, clock_now_ns()),
							totals.runnable_ns);
		tracker_deliver_totals(tracker, event->tid, &totals, event->time_ns);
	}
	raw_deliver(tracker->sink, event);
	forget(tracker, event->tid);
	*index_map_insert(&tracker->last_exit, event->cpu, NULL) = event->tid;
}

/* A thread other than the main one has called exec, and so has taken the main one's id. */
static struct tracked *take_over_process(struct tracker *tracker, uint32_t pid)
{
	map_for_each(tracked_map, entry, &tracker->threads) {
		if (entry->value.pid != pid)
			continue;
		struct tracked former = entry->value;
		forget(tracker, entry->key);
		struct tracked *thread = add(tracker, pid, pid);
		thread->alone = former.alone;
		procfs_read_schedstat(pid, pid, &thread->base);
		if (former.named)
			tracker_set_named(tracker, thread);
		return thread;
	}
	return NULL;
}

static void on_exec(struct tracker *tracker, struct tracked *thread, const struct raw_event *event)
{
	if (thread->before_exec)
		procfs_read_schedstat(event->pid, event->tid, &thread->base);
	thread->before_exec = thread->hidden = false;
	thread->arch = ARCH_UNKNOWN;
	raw_deliver(tracker->sink, event);
	/* The record comes before the kernel has set the new arguments up. */
	if (!procfs_deliver_command(event->pid, event->time_ns, tracker->sink))
		vector_push(&tracker->commands,
			    (struct pending_command){ event->pid, event->time_ns });
}

static bool is_exec(const struct raw_event *event)
{
	return event->kind == RAW_NAME && event->name.exec;
}

/* For an event of a thread that is not known: the thread, if it is one to follow from now on. */
static struct tracked *meet(struct tracker *tracker, const struct raw_event *event)
{
	if (event->kind == RAW_EXIT)
		return NULL;
	/*
	 * The id changes hands before the record of the exec, so a switch or a sample may come
	 * first. Where all tasks are watched, those also come from the last of the main thread's
	 * exit.
	 */
	bool sees_all = capture_is_system_wide(tracker->options);
	bool took_over = is_exec(event) || (event->tid == event->pid && !sees_all);
	struct tracked *thread = took_over ? take_over_process(tracker, event->pid) : NULL;
	if (thread)
		return thread;
	if (sees_all) {
		tracker_adopt_process(tracker, event->pid, event->time_ns);
		return tracker_find(tracker, event->tid);
	}
	/* The record of its birth was lost. */
	if (tracker->options->no_children && !tracker_find(tracker, event->pid))
		return NULL;
	return add(tracker, event->pid, event->tid);
}

/* Where all tasks are watched, samples also come from idle CPUs and from the last of an exit. */
static void deliver_stray(struct tracker *tracker, const struct raw_event *event)
{
	if (!capture_is_system_wide(tracker->options) || event->kind == RAW_SWITCH)
		return;
	struct raw_event stray = *event;
	if (event->tid == TID_REAPED) {
		const uint32_t *tid = index_map_find(&tracker->last_exit, event->cpu);
		if (!tid)
			return;
		stray.pid = stray.tid = *tid;
	}
	raw_deliver(tracker->sink, &stray);
}

void tracker_deliver(struct tracker *tracker, const struct raw_event *event)
{
	if (event->kind == RAW_LOST) {
		tracker->records_lost |= event->lost.records;
		raw_deliver(tracker->sink, event);
		return;
	}
	if (event->kind == RAW_FORK) {
		on_fork(tracker, event);
		return;
	}
	struct tracked *thread = tracker_find(tracker, event->tid);
	if (!thread && event->tid && event->tid != TID_REAPED)
		thread = meet(tracker, event);

	if (!thread)
		deliver_stray(tracker, event);
	else if (is_exec(event))
		on_exec(tracker, thread, event);
	else if (thread->before_exec)
		return;
	else if (event->kind == RAW_SWITCH)
		on_switch(tracker, thread, event);
	else if (event->kind == RAW_EXIT)
		on_exit_record(tracker, thread, event);
	else if (event->kind != RAW_SAMPLE || !tracker->overlaps ||
		 !is_duplicate_sample(tracker, event))
		raw_deliver(tracker->sink, event);
}
