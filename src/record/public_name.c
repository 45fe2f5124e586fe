#include "record/public_name.h"

#include "base/file.h"
#include "profile/sharing.h"

/* Each costs a look into the file system, and a linker can have many thousands. */
#define ARGUMENTS_MAX 200

static void set_name(struct tasks *tasks, struct process *process, const char *program,
		     const struct text_list *files)
{
	AUTO(mem_free) char *name = public_name_format(program, files);
	process->public_command = profile_intern_string(tasks->options->writer, name);
}

static void set_program(struct tasks *tasks, struct process *process, const char *program)
{
	process->public_command = 0;
	if (program && *path_base_name(program))
		set_name(tasks, process, program, &(struct text_list){ 0 });
}

static char *ask_for_program(const struct tasks *tasks, const struct process *process)
{
	const struct host *host = tasks->options->host;
	return host->program_path ? host->program_path(host->context, process->pid) : NULL;
}

static void see_exec(struct tasks *tasks, struct process *process, const char *name)
{
	/* The timer method reads the name a while after the exec, when it may be a title. */
	bool is_late = tasks->options->source->polls_tasks;
	AUTO(mem_free) char *path = is_late ? ask_for_program(tasks, process) : NULL;
	set_program(tasks, process, is_late ? path : name);
}

/* The kernel cuts the name short, and has the whole path only once the exec is over. */
static char *whole_program(const struct tasks *tasks, const struct process *process)
{
	AUTO(mem_free) char *known = command_program(
		profile_writer_string(tasks->options->writer, process->public_command));
	bool may_lack = !*known || strlen(known) == THREAD_NAME_MAX;
	AUTO(mem_free) char *path = may_lack ? ask_for_program(tasks, process) : NULL;
	return path && text_starts_with(path_base_name(path), known) ? TAKE(path) : TAKE(known);
}

/* The names of a process's first thread need no check: none of them is shared unless proven. */
static void check_for_title(const struct tasks *tasks, struct thread *thread, const char *name)
{
	const struct host *host = tasks->options->host;
	if (thread->row.tid != thread->row.pid && host->has_title &&
	    !text_equal(name, profile_writer_string(tasks->options->writer, thread->row.name)) &&
	    host->has_title(host->context, thread->row.pid, name))
		thread->row.flags |= THREAD_SET_TITLE;
}

void public_name_see_name(struct tasks *tasks, struct thread *thread, const char *name, bool exec)
{
	if (exec)
		see_exec(tasks, thread->process, name);
	else
		check_for_title(tasks, thread, name);
}

void public_name_see_existing(struct tasks *tasks, struct thread *thread, const char *name)
{
	if (thread->row.flags & THREAD_KERNEL)
		return;
	if (!thread->process->public_command) {
		AUTO(mem_free) char *path = ask_for_program(tasks, thread->process);
		set_program(tasks, thread->process, path);
	}
	check_for_title(tasks, thread, name);
}

void public_name_see_command(struct tasks *tasks, struct process *process,
			     const struct raw_command *command)
{
	const struct host *host = tasks->options->host;
	AUTO(mem_free) char *program = whole_program(tasks, process);
	if (!*program || !host->keep_files)
		return;
	/* The first word is whatever the parent or a title made it, so it is never used. */
	AUTO(text_list_deinit) struct text_list files = { 0 };
	for (size_t at = strnlen(command->arguments, command->size) + 1;
	     at < command->size && files.count < ARGUMENTS_MAX;)
		at += 1 + strlen(*vector_push(&files, string_copy_n(command->arguments + at,
								    command->size - at)));
	if (files.count)
		host->keep_files(host->context, process->pid, &files);
	set_name(tasks, process, program, &files);
}

/* The last resort, and all that perf.data has for a process that was already running. */
void public_name_see_map(struct tasks *tasks, struct process *process, const struct raw_map *map)
{
	if (!process->public_command && map->path[0] == '/' && map->path[1] != '/' &&
	    !strstr(path_base_name(map->path), ".so"))
		set_program(tasks, process, map->path);
}
