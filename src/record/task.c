#include "record/task.h"

#include "base/text.h"

/* Enough to tell commands apart; a linker's can run to megabytes. */
#define COMMAND_SIZE_MAX 16384

static void thread_destroy(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	vector_deinit(&thread->levels);
	vector_deinit(&thread->holds);
	free(thread);
	if (--process->thread_count)
		return;
	/* Its pid may have gone to another by now. */
	struct process **current = process_map_find(&tasks->processes, process->pid);
	if (current && *current == process)
		process_map_remove(&tasks->processes, process->pid);
	space_deinit(&process->space);
	index_map_deinit(&process->locks);
	index_map_deinit(&process->tids);
	free(process);
}

void tasks_deinit(struct tasks *tasks)
{
	map_for_each(thread_map, entry, &tasks->threads)
		thread_destroy(tasks, entry->value);
	thread_map_deinit(&tasks->threads);
	process_map_deinit(&tasks->processes);
}

struct thread *tasks_find(const struct tasks *tasks, uint32_t tid)
{
	struct thread **slot = thread_map_find(&tasks->threads, tid);
	return slot ? *slot : NULL;
}

static bool has_own_namespace(const struct process *process)
{
	return process->namespace_pid && process->namespace_pid != process->pid;
}

struct thread *tasks_find_in_namespace(const struct tasks *tasks, const struct process *process,
				       uint32_t tid)
{
	if (!has_own_namespace(process))
		return tasks_find(tasks, tid);
	const uint32_t *outer = index_map_find(&process->tids, tid);
	return outer ? tasks_find(tasks, *outer) : NULL;
}

static struct process *process_for(struct tasks *tasks, uint32_t pid, const struct thread *parent)
{
	struct process **slot = process_map_insert(&tasks->processes, pid, NULL);
	bool forked = parent && parent->process->pid != pid;
	if (*slot && !forked)
		return *slot;
	struct process *process = *slot = NEW(struct process);
	process->pid = pid;
	if (parent) {
		process->command = parent->process->command;
		process->public_command = parent->process->public_command;
		space_copy(&process->space, &parent->process->space);
	}
	return process;
}

static void learn_namespace_ids(const struct host *host, struct thread *thread)
{
	struct process *process = thread->process;
	struct profile_thread *row = &thread->row;
	if (process->namespace_pid == process->pid) {
		row->namespace_pid = row->pid;
		row->namespace_tid = row->tid;
	} else if (host->namespace_ids &&
		   host->namespace_ids(host->context, row->pid, row->tid, &row->namespace_pid,
				       &row->namespace_tid)) {
		process->namespace_pid = row->namespace_pid;
		if (has_own_namespace(process))
			*index_map_insert(&process->tids, row->namespace_tid, NULL) = row->tid;
	}
}

static uint32_t first_flags(const struct tasks *tasks, uint32_t tid, const struct thread *parent)
{
	if (!tid)
		return THREAD_PREEXISTING | THREAD_KERNEL | THREAD_IDLE;
	if (tid == tasks->launched_pid)
		return THREAD_LAUNCHED;
	return parent ? parent->row.flags & THREAD_KERNEL : THREAD_PREEXISTING;
}

void thread_enter(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	thread->row.process = process->main_thread;
	thread->index = profile_add_thread(tasks->options->writer, &thread->row);
	if (!process->main_thread)
		process->main_thread = thread->row.process = thread->index;
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE((*(struct thread *const *)a)->index, (*(struct thread *const *)b)->index);
}

void tasks_list(const struct tasks *tasks, struct thread_list *out)
{
	map_for_each(thread_map, entry, &tasks->threads)
		vector_push(out, entry->value);
	vector_sort(out, compare_indexes);
}

struct thread *tasks_add(struct tasks *tasks, uint32_t pid, uint32_t tid,
			 const struct thread *parent, uint64_t time_ns)
{
	struct profile_writer *writer = tasks->options->writer;
	struct thread *thread = NEW(struct thread);
	struct process *process = thread->process = process_for(tasks, pid, parent);
	process->thread_count++;
	thread->row = (struct profile_thread){
		.pid = pid,
		.tid = tid,
		.parent = parent ? parent->index : 0,
		.name = parent ? parent->row.name : 0,
		.command = process->command,
		.public_command = process->public_command,
		.run = parent ? parent->row.run : tasks->run,
		.flags = first_flags(tasks, tid, parent),
		.start_ns = time_ns,
		.end_ns = time_ns,
	};
	if (!tid)
		thread->row.name = profile_intern_string(writer, "swapper");
	else
		learn_namespace_ids(tasks->options->host, thread);
	thread->counted_to_ns = thread->written_to_ns = time_ns;

	thread_enter(tasks, thread);
	if (parent)
		profile_add_rename(writer,
				   &(struct profile_rename){ time_ns, thread->index,
							     thread->row.name, thread->row.command,
							     thread->row.public_command });
	*thread_map_insert(&tasks->threads, tid, NULL) = thread;
	return thread;
}

void thread_store(struct tasks *tasks, struct thread *thread)
{
	if (!thread->row_changed && thread->row.command == thread->process->command &&
	    thread->row.public_command == thread->process->public_command)
		return;
	thread->row.command = thread->process->command;
	thread->row.public_command = thread->process->public_command;
	thread->row_changed = false;
	profile_update_thread(tasks->options->writer, thread->index, &thread->row);
}

void tasks_remove(struct tasks *tasks, struct thread *thread)
{
	thread->row_changed = true;
	thread_store(tasks, thread);
	thread_map_remove(&tasks->threads, thread->row.tid);
	thread_destroy(tasks, thread);
}

static void note_rename(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	thread->row_changed = true;
	profile_add_rename(tasks->options->writer,
			   &(struct profile_rename){ time_ns, thread->index, thread->row.name,
						     thread->process->command,
						     thread->process->public_command });
}

void thread_rename(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time_ns)
{
	thread->row.name = profile_intern_string(tasks->options->writer, name);
	note_rename(tasks, thread, time_ns);
}

void thread_set_command(struct tasks *tasks, struct thread *thread,
			const struct raw_command *command, uint64_t time_ns)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	size_t size = MIN(command->size, COMMAND_SIZE_MAX);
	while (size && !command->arguments[size - 1])
		size--;
	for (size_t at = 0; at < size;) {
		AUTO(mem_free) char *word = string_copy_n(command->arguments + at, size - at);
		buffer_append_text(&line, at ? " " : "");
		text_append_shell_word(&line, word);
		at += strlen(word) + 1;
	}
	if (command->size > COMMAND_SIZE_MAX)
		buffer_append_text(&line, "...");
	if (!line.count)
		return;
	thread->process->command =
		profile_intern_string(tasks->options->writer, buffer_text(&line));
	note_rename(tasks, thread, time_ns);
}

void thread_exec(struct thread *thread)
{
	space_clear(&thread->process->space);
	index_map_clear(&thread->process->locks);
	thread->process->command = 0;
	thread->labels = 0;
	thread->in_exec = true;
}
