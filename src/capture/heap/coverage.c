#include "capture/heap/coverage.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/heap/preload.h"
#include "capture/method.h"
#include "capture/procfs.h"

#define POLL_INTERVAL_NS (10 * NS_PER_MS)
#define POLL_REST_PER_PROCESS_NS NS_PER_MS
/* A loader maps the shim long before the process has this much. */
#define LOADING_BYTES (1 << 20)
/* The child of a vfork shows its parent's memory until its exec. */
#define FORK_SETTLING_NS (20 * NS_PER_MS)

void heap_coverage_deinit(struct heap_coverage *coverage)
{
	covered_processes_deinit(&coverage->processes);
}

static void deliver(const struct heap_coverage *coverage, uint32_t pid, uint64_t time_ns,
		    struct raw_heap heap)
{
	struct raw_event event = raw_event_at(RAW_HEAP, pid, pid, time_ns);
	event.heap = heap;
	raw_deliver(coverage->sink, &event);
}

/* A recording keeps only the first. */
static void deliver_note(const struct heap_coverage *coverage)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	for (int obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLE_COUNT; obstacle++) {
		uint32_t count = coverage->unseen[obstacle].count;
		if (!count)
			continue;
		buffer_printf(&text, "%sThe heap of %s", text.count ? " " : "",
			      coverage->unseen[obstacle].first);
		if (count > 1)
			buffer_printf(&text, " (and of %" PRIu32 " more like it)", count - 1);
		buffer_printf(&text, " is not seen, because %s.",
			      heap_obstacle_info(obstacle)->reason);
	}
	if (text.count)
		capture_note(coverage->sink, "heap-not-seen", "%s", buffer_text(&text));
}

static void set_obstacle(struct heap_coverage *coverage, struct covered_process *process,
			 enum heap_obstacle obstacle)
{
	process->obstacle = obstacle ?: process->obstacle;
	if (!obstacle || coverage->unseen[obstacle].count++)
		return;
	if (!*process->comm)
		snprintf(process->comm, sizeof(process->comm), "a process");
	memcpy(coverage->unseen[obstacle].first, process->comm, sizeof(process->comm));
	notify_warn(coverage->notifier, "the heap of %s is not seen, because %s", process->comm,
		    heap_obstacle_info(obstacle)->reason);
	/* The daemon's files are read long before its end. */
	if (obstacle == OBSTACLE_ATTACHED)
		deliver_note(coverage);
}

static void end(struct heap_coverage *coverage, uint32_t pid)
{
	struct covered_process *process = covered_processes_find(&coverage->processes, pid);
	if (!process)
		return;
	deliver(coverage, pid, process->alive_ns, (struct raw_heap){ RAW_HEAP_END });
	covered_processes_remove(&coverage->processes, pid);
}

/* Ends whatever had that pid before. */
static struct covered_process *begin(struct heap_coverage *coverage, uint32_t pid, uint64_t time_ns)
{
	end(coverage, pid);
	struct covered_process *process = covered_processes_insert(&coverage->processes, pid, NULL);
	process->began_ns = process->alive_ns = time_ns;
	return process;
}

static void set_name(struct covered_process *process, const char *comm)
{
	snprintf(process->comm, sizeof(process->comm), "%s", comm);
}

static void see_fork(struct heap_coverage *coverage, const struct raw_event *event)
{
	const struct covered_process *found =
		covered_processes_find(&coverage->processes, event->fork.parent_pid);
	struct covered_process parent = found ? *found : (struct covered_process){ 0 };
	struct covered_process *child = covered_processes_find(&coverage->processes, event->pid);
	if (!child || child->gone_ns || !coverage->is_polled)
		child = begin(coverage, event->pid, event->time_ns);
	if (child->is_new_program)
		return;
	set_name(child, parent.comm);
	child->obstacle = child->obstacle ?: parent.obstacle;
	child->inherited_bytes = parent.resident_bytes;
}

static void see_exec(struct heap_coverage *coverage, const struct raw_event *event)
{
	struct covered_process *process = covered_processes_find(&coverage->processes, event->pid);
	if (!process || !process->awaits_exec)
		process = begin(coverage, event->pid, event->time_ns);
	process->awaits_exec = false;
	process->is_new_program = process->awaits_program = true;
	set_name(process, event->name.comm);
}

static void see_existing(struct heap_coverage *coverage, const struct raw_event *event)
{
	if (event->existing.kernel_thread ||
	    covered_processes_find(&coverage->processes, event->pid))
		return;
	struct covered_process *process = begin(coverage, event->pid, event->time_ns);
	set_name(process, event->existing.comm);
	set_obstacle(coverage, process, OBSTACLE_ATTACHED);
}

void heap_coverage_see_event(struct heap_coverage *coverage, const struct raw_event *event)
{
	if (event->kind == RAW_FORK && event->pid == event->tid)
		see_fork(coverage, event);
	else if (event->kind == RAW_NAME && event->name.exec)
		see_exec(coverage, event);
	else if (event->kind == RAW_EXISTING)
		see_existing(coverage, event);
	if (event->kind != RAW_MAP && event->kind != RAW_EXIT)
		return;
	struct covered_process *process = covered_processes_find(&coverage->processes, event->pid);
	if (!process)
		return;
	process->alive_ns = MAX(process->alive_ns, event->time_ns);
	if (event->kind == RAW_MAP && process->awaits_program) {
		process->awaits_program = false;
		set_obstacle(coverage, process, heap_obstacle_of_process(event->pid, &event->map));
	}
}

void heap_coverage_see_shim(struct heap_coverage *coverage, uint32_t pid,
			    const struct heap_start_record *start, uint64_t time_ns)
{
	struct covered_process *process = covered_processes_find(&coverage->processes, pid);
	bool is_fork = start->is_fork;
	if (!process || process->has_shim || (!is_fork && !process->is_new_program)) {
		process = begin(coverage, pid, time_ns);
		process->is_new_program = !is_fork;
		process->awaits_exec = !is_fork && coverage->is_polled;
	}
	process->has_shim = true;
	if (start->is_bypassed && !process->obstacle)
		set_obstacle(coverage, process, OBSTACLE_OWN_ALLOCATOR);
}

void heap_coverage_see_quit(struct heap_coverage *coverage, uint32_t pid)
{
	struct covered_process *process = covered_processes_find(&coverage->processes, pid);
	if (!process || process->has_quit)
		return;
	process->has_quit = true;
	set_obstacle(coverage, process, OBSTACLE_SANDBOX);
}

bool heap_coverage_has_quit(struct heap_coverage *coverage, uint32_t pid)
{
	const struct covered_process *process = covered_processes_find(&coverage->processes, pid);
	return process && process->has_quit;
}

bool heap_coverage_touch(struct heap_coverage *coverage, uint32_t pid, uint64_t time_ns)
{
	struct covered_process *process = covered_processes_find(&coverage->processes, pid);
	if (process)
		process->alive_ns = MAX(process->alive_ns, time_ns);
	return process && process->has_shim;
}

/* Its resident memory that no file backs. Through a thread, if the main one has exited. */
static bool read_resident(uint32_t pid, uint64_t *bytes)
{
	AUTO(vector_deinit) struct id_list tids = { 0 };
	for (uint32_t tid = pid;; tid = *vector_last(&tids)) {
		char text[160], *at = text;
		if (file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/statm", tid) <= 0)
			return false;
		uint64_t size = strtoull(at, &at, 10), resident = strtoull(at, &at, 10);
		*bytes = elapsed_ns(strtoull(at, &at, 10), resident) * (uint64_t)getpagesize();
		if (size || tids.count || !procfs_list_threads(pid, &tids) || tids.count < 2)
			return size;
	}
}

static void look_for_shim(void *found, const struct raw_map *map)
{
	*(bool *)found |= text_starts_with(map->path, HEAP_SHIM_PATH);
}

static bool is_unexplained(const struct covered_process *process)
{
	return process->is_new_program && !process->has_shim && !process->obstacle;
}

static void read_process(struct heap_coverage *coverage, uint32_t pid,
			 struct covered_process *process)
{
	uint64_t now_ns = clock_now_ns();
	if (!read_resident(pid, &process->resident_bytes)) {
		process->gone_ns = clock_now_ns();
		return;
	}
	process->alive_ns = now_ns;
	bool has_shim = false;
	if (is_unexplained(process) && process->resident_bytes > LOADING_BYTES) {
		procfs_read_maps(pid, look_for_shim, &has_shim);
		if (!has_shim && read_resident(pid, &process->resident_bytes))
			set_obstacle(coverage, process, OBSTACLE_NOT_PRELOADED);
	}
	if (!process->is_new_program && now_ns < process->began_ns + FORK_SETTLING_NS)
		return;
	struct raw_heap heap = { RAW_HEAP_RESIDENT };
	heap.size = elapsed_ns(process->inherited_bytes, process->resident_bytes);
	heap.unseen_label = heap_obstacle_info(process->obstacle)->label;
	deliver(coverage, pid, now_ns, heap);
}

static void end_gone(struct heap_coverage *coverage, uint64_t gone_by_ns)
{
	AUTO(vector_deinit) struct id_list gone = { 0 };
	map_for_each(covered_processes, entry, &coverage->processes) {
		struct covered_process *process = &entry->value;
		if ((process->gone_ns ?: UINT64_MAX) > gone_by_ns)
			continue;
		if (process->gone_ns && is_unexplained(process))
			set_obstacle(coverage, process, OBSTACLE_NOT_PRELOADED);
		vector_push(&gone, entry->key);
	}
	vector_for_each(pid, &gone)
		end(coverage, *pid);
}

static void read_processes(struct heap_coverage *coverage)
{
	map_for_each(covered_processes, entry, &coverage->processes)
		if (!entry->value.gone_ns)
			read_process(coverage, entry->key, &entry->value);
}

void heap_coverage_poll(struct heap_coverage *coverage, uint64_t read_ns)
{
	if (clock_now_ns() < coverage->poll_ns)
		return;
	end_gone(coverage, read_ns);
	read_processes(coverage);
	uint64_t rest_ns = covered_processes_count(&coverage->processes) * POLL_REST_PER_PROCESS_NS;
	coverage->poll_ns = clock_now_ns() + MAX(rest_ns, POLL_INTERVAL_NS);
}

void heap_coverage_finish(struct heap_coverage *coverage)
{
	read_processes(coverage);
	end_gone(coverage, UINT64_MAX);
	deliver_note(coverage);
}
