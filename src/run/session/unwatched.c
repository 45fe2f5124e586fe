#include "run/session/unwatched.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "capture/method.h"
#include "capture/procfs.h"

#define NOTE_ID "unwatched-processes"
#define NAMES_SHOWN 3
/* No exec takes this long to map its program. */
#define EXEC_MAX_NS (500 * NS_PER_MS)

void unwatched_deinit(struct unwatched *unwatched)
{
	watched_processes_deinit(&unwatched->processes);
	text_list_deinit(&unwatched->privileged.names);
	text_list_deinit(&unwatched->survivors.names);
	free(unwatched->method_note);
}

static void tally_add(struct process_tally *tally, uint32_t pid, const char *comm)
{
	if (tally->count++ < NAMES_SHOWN)
		vector_push(&tally->names, string_format("%s (pid %" PRIu32 ")", comm, pid));
}

static void count_privileged(struct unwatched *unwatched, uint32_t pid,
			     struct watched_process *process)
{
	if (!process->is_counted)
		tally_add(&unwatched->privileged, pid, process->comm);
	process->is_counted = true;
}

static bool is_closed_to_us(uint32_t pid)
{
	AUTO(mem_free) char *path = string_format("/proc/%" PRIu32 "/exe", pid);
	char byte;
	return readlink(path, &byte, 1) < 0 && errno == EACCES && procfs_process_of(pid);
}

/*
 * The timer method polls, so it may miss the mappings of any process; but it is never far behind.
 */
static void see_name(struct unwatched *unwatched, const struct raw_event *event)
{
	struct watched_process *process =
		watched_processes_insert(&unwatched->processes, event->pid, NULL);
	snprintf(process->comm, sizeof(process->comm), "%s", event->name.comm);
	if (!unwatched->source->polls_tasks)
		process->exec_ns = event->name.exec ? event->time_ns : process->exec_ns;
	else if (is_closed_to_us(event->pid))
		count_privileged(unwatched, event->pid, process);
}

/*
 * An exec that makes a process undumpable removes its perf events, after the record of its new name
 * and before those of its mappings (begin_new_exec() in the kernel). The record of that removal is
 * the same as for an exit. The bpf method sees the real exit, and loses only the mappings.
 */
static void deliver_exit(struct unwatched *unwatched, const struct raw_event *event,
			 struct watched_process *process)
{
	/* Events on whole CPUs get that record too, and go on. */
	if (unwatched->source->system_wide && process->exec_ns) {
		process->exec_ns = 0;
		if (unwatched->source->loses_privileged)
			return;
	}
	struct raw_event exit = *event;
	exit.exit.lives_on = process->is_left_behind ||
			     (process->exec_ns && unwatched->source->loses_privileged);
	if (process->exec_ns)
		count_privileged(unwatched, event->pid, process);
	if (event->tid == event->pid && !process->is_left_behind)
		watched_processes_remove(&unwatched->processes, event->pid);
	raw_deliver(&unwatched->sink, &exit);
}

static void see_other(struct unwatched *unwatched, const struct raw_event *event)
{
	struct watched_processes *processes = &unwatched->processes;
	if (event->kind == RAW_FORK && event->tid == event->pid) {
		*watched_processes_insert(processes, event->pid, NULL) =
			(struct watched_process){ 0 };
	} else if (event->kind == RAW_NAME && event->tid == event->pid) {
		see_name(unwatched, event);
	} else if (event->kind == RAW_MAP) {
		struct watched_process *process = watched_processes_find(processes, event->pid);
		if (process)
			process->exec_ns = 0;
	} else if (event->kind == RAW_LOST && event->lost.records) {
		map_for_each(watched_processes, entry, processes)
			entry->value.exec_ns = 0;
	}
}

void unwatched_deliver(struct unwatched *unwatched, const struct raw_event *event)
{
	/* A recording keeps one note of each id, so the method's becomes a part of ours. */
	if (event->kind == RAW_NOTE && text_equal(event->note.id, NOTE_ID)) {
		unwatched->method_note = unwatched->method_note ?: string_copy(event->note.text);
		return;
	}
	struct watched_process *leaving =
		event->kind == RAW_EXIT ?
			watched_processes_find(&unwatched->processes, event->pid) :
			NULL;
	if (leaving) {
		deliver_exit(unwatched, event, leaving);
		return;
	}
	see_other(unwatched, event);
	raw_deliver(&unwatched->sink, event);
}

void unwatched_end_run(struct unwatched *unwatched)
{
	map_for_each(watched_processes, entry, &unwatched->processes) {
		struct procfs_stat stat;
		if (entry->value.is_left_behind ||
		    !procfs_read_stat(entry->key, entry->key, &stat) || stat.exiting ||
		    procfs_stat_is_dead(&stat))
			continue;
		entry->value.is_left_behind = true;
		tally_add(&unwatched->survivors, entry->key, stat.comm);
	}
}

static void append_names(struct buffer *text, const struct process_tally *tally)
{
	for (size_t i = 0; i < tally->names.count; i++)
		buffer_printf(text, "%s%s",
			      i		  ? ", " :
			      text->count ? " " :
					    "",
			      tally->names.items[i]);
	if (tally->count > tally->names.count)
		buffer_printf(text, " and %zu more", tally->count - tally->names.count);
}

static const char *privileged_loss(const struct unwatched *unwatched)
{
	if (!unwatched->source->polls_tasks && !unwatched->source->loses_privileged)
		return "the code has no names, in its children too";
	if (unwatched->source->polls_tasks)
		return "the time has no stacks";
	return "all that it and its children did from then on is unknown";
}

void unwatched_finish(struct unwatched *unwatched)
{
	if (unwatched->source->system_wide)
		return;
	map_for_each(watched_processes, entry, &unwatched->processes)
		if (entry->value.exec_ns && clock_now_ns() > entry->value.exec_ns + EXEC_MAX_NS)
			count_privileged(unwatched, entry->key, &entry->value);
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (unwatched->privileged.count) {
		append_names(&text, &unwatched->privileged);
		buffer_printf(&text,
			      " could not be watched: the kernel shields a setuid, setgid or "
			      "unreadable program, so %s. Record the whole system%s, with -a.",
			      privileged_loss(unwatched), geteuid() ? " as root" : "");
	} else if (unwatched->method_note) {
		buffer_append_text(&text, unwatched->method_note);
	}
	if (unwatched->survivors.count) {
		append_names(&text, &unwatched->survivors);
		buffer_printf(
			&text,
			" %s still running when the command ended, and the recording ends there "
			"too. Keep the work in the foreground, or attach with -p.",
			unwatched->survivors.count > 1 ? "were" : "was");
	}
	if (text.count)
		capture_note(&unwatched->sink, NOTE_ID, "%s", buffer_text(&text));
}
