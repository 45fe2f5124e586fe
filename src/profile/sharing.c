#include "profile/sharing.h"

#include "base/file.h"

#define UNKNOWN_PROGRAM "[program]"

char *public_name_format(const char *program, const struct text_list *files)
{
	struct buffer name = { 0 };
	text_append_shell_word(&name, path_base_name(program));
	/* A script is both the program and its interpreter's argument, and is named once. */
	AUTO(string_table_deinit) struct string_table named = { 0 };
	string_intern(&named, path_base_name(program));
	vector_for_each(file, files) {
		if (string_lookup(&named, path_base_name(*file)))
			continue;
		buffer_append_text(&name, " ");
		text_append_shell_word(&name, string_keep(&named, path_base_name(*file)));
	}
	return buffer_take_text(&name);
}

char *public_name_of_command(char *const *words)
{
	AUTO(text_list_deinit) struct text_list files = { 0 };
	struct stat status;
	for (char *const *word = words + 1; *word; word++)
		if (stat(*word, &status) == 0 && S_ISREG(status.st_mode))
			vector_push(&files, string_copy(*word));
	return public_name_format(words[0], &files);
}

/* Undoes text_append_shell_word(). */
char *command_program(const char *line)
{
	AUTO(vector_deinit) struct buffer word = { 0 };
	bool quoted = false;
	for (const char *at = line; *at && (quoted || *at != ' '); at++) {
		if (*at == '\'')
			quoted = !quoted;
		else if (*at == '\\' && !quoted && at[1])
			buffer_append(&word, ++at, 1);
		else
			buffer_append(&word, at, 1);
	}
	return string_copy(path_base_name(buffer_text(&word)));
}

/*
 * A process title (setproctitle(), process.title, $0) replaces the command line, and the kernel's
 * name for the thread that sets it, which new threads inherit. So the name of a process's first
 * thread is shared only where it is known to be a program's.
 */
struct withheld_names {
	struct index_map programs; /* the strings that a program's name begins with */
	struct index_map titles; /* by process and title: the program's name at the time, or 0 */
	uint32_t *latest; /* by process: the name of its program, or 0 */
	uint32_t unknown;
	bool has_public_names;
};

void withheld_names_destroy(struct withheld_names *names)
{
	if (!names)
		return;
	index_map_deinit(&names->programs);
	index_map_deinit(&names->titles);
	free(names->latest);
	free(names);
}

static void allow_prefixes(struct profile *profile, const char *program)
{
	char prefix[THREAD_NAME_MAX + 1] = "";
	for (size_t i = 0; i < THREAD_NAME_MAX && program[i]; i++) {
		prefix[i] = program[i];
		index_map_insert(&profile->withheld->programs,
				 string_lookup(&profile->strings, prefix), NULL);
	}
}

/* Returns the name that the kernel gives a thread that runs this command. */
static uint32_t allow_program(struct profile *profile, uint32_t public_name)
{
	AUTO(mem_free) char *program = command_program(profile_string(profile, public_name));
	uint32_t name = string_intern_n(&profile->strings, program, THREAD_NAME_MAX);
	allow_prefixes(profile, program);
	return name;
}

static bool is_program(const struct profile *profile, uint32_t name)
{
	return !name || index_map_find(&profile->withheld->programs, name);
}

static bool was_launched(const struct recording *recording)
{
	return !(recording->flags &
		 (RECORDING_IMPORTED | RECORDING_ATTACHED | RECORDING_SYSTEM_WIDE));
}

static uint32_t intern_program(struct profile *profile, uint32_t command)
{
	AUTO(mem_free) char *program = command_program(profile_string(profile, command));
	AUTO(mem_free) char *name = public_name_format(program, &(struct text_list){ 0 });
	return *program ? string_intern(&profile->strings, name) : 0;
}

/* Without public names, an exec shows as a new name that has no command line yet. */
static void allow_exec_names(struct profile *profile)
{
	const char *method = profile_string(profile, profile->recording.capture);
	if (!text_equal(method, "bpf") && !text_equal(method, "perf"))
		return;
	vector_for_each(rename, &profile->renames)
		if (!rename->command &&
		    !(profile->threads.items[rename->thread].flags & THREAD_PREEXISTING))
			index_map_insert(&profile->withheld->programs, rename->name, NULL);
}

static void find_programs(struct profile *profile)
{
	struct withheld_names *names = profile->withheld;
	struct recording *recording = &profile->recording;
	if (!recording->public_command && was_launched(recording))
		recording->public_command = intern_program(profile, recording->command);
	uint32_t launched = allow_program(profile, recording->public_command);
	vector_for_each(object, &profile->objects)
		allow_prefixes(profile, profile_string(profile, object->name));
	vector_for_each(rename, &profile->renames)
		allow_program(profile, rename->public_command);
	vector_for_each(thread, &profile->threads)
		names->has_public_names |= thread->public_command != 0;
	if (!names->has_public_names)
		allow_exec_names(profile);

	vector_for_each(thread, &profile->threads) {
		uint32_t *latest = &names->latest[thread->process];
		if (thread->public_command)
			*latest = allow_program(profile, thread->public_command);
		else if (!*latest && (thread->flags & THREAD_LAUNCHED) && was_launched(recording))
			*latest = launched;
		else if (!*latest && thread->parent)
			*latest = names->latest[profile->threads.items[thread->parent].process];
	}
}

/* Whether any name of this thread may be a title. */
static bool bears_title(const struct profile *profile, uint32_t index)
{
	const struct profile_thread *thread = &profile->threads.items[index];
	/* perf.data does not mark the kernel's threads, but they alone map no program. */
	bool maps_nothing = (profile->recording.flags & RECORDING_IMPORTED) &&
			    profile->withheld->has_public_names && !thread->public_command;
	return !(thread->flags & THREAD_KERNEL) && !maps_nothing &&
	       (thread->pid == thread->tid || (thread->flags & THREAD_SET_TITLE));
}

/*
 * Where the recorder could not look at the title, it shows only as a name taken from an argument.
 */
static bool may_be_unseen_title(const struct profile *profile, uint32_t thread, uint32_t name)
{
	bool is_imported = profile->recording.flags & RECORDING_IMPORTED;
	if (!name || (profile->withheld->has_public_names && !is_imported))
		return false;
	const char *line =
		profile_string(profile, is_imported ? profile->recording.command :
						      profile->threads.items[thread].command);
	const char *text = profile_string(profile, name);
	size_t length = strlen(text);
	for (const char *at = line; (at = strstr(at, text)); at++)
		if ((at == line || strchr(" '=", at[-1])) &&
		    (length >= THREAD_NAME_MAX || strchr(" '", at[length])))
			return true;
	return false;
}

static void note_name(struct profile *profile, uint32_t thread, uint32_t name, uint32_t public_name)
{
	struct withheld_names *names = profile->withheld;
	uint32_t process = profile->threads.items[thread].process;
	if (!bears_title(profile, thread) && !may_be_unseen_title(profile, thread, name))
		return;
	if (!is_program(profile, name))
		*index_map_insert(&names->titles, key_pair(process, name), NULL) =
			allow_program(profile, public_name);
	else if (name && !names->has_public_names)
		names->latest[process] = name;
}

static uint32_t program_of(const struct profile *profile, uint32_t thread)
{
	const struct withheld_names *names = profile->withheld;
	return names->latest[profile->threads.items[thread].process] ?: names->unknown;
}

static uint32_t shared_name(const struct profile *profile, uint32_t thread, uint32_t name)
{
	if (is_program(profile, name))
		return name;
	const uint32_t *program = index_map_find(
		&profile->withheld->titles, key_pair(profile->threads.items[thread].process, name));
	if (program && *program)
		return *program;
	return program || bears_title(profile, thread) ? program_of(profile, thread) : name;
}

static uint32_t shared_command(const struct profile *profile, uint32_t thread, uint32_t command,
			       uint32_t public_name)
{
	return !command ? 0 : public_name ?: program_of(profile, thread);
}

/*
 * Where we watched others, the recording's "command" is a list of ids. In perf.data it is perf's.
 */
static uint32_t shared_subject(const struct profile *profile)
{
	const struct recording *recording = &profile->recording;
	if (!(recording->flags & RECORDING_IMPORTED))
		return was_launched(recording) ? recording->public_command : recording->command;
	for (uint32_t i = 1; i < profile->threads.count; i++)
		if (!(recording->flags & RECORDING_SYSTEM_WIDE) &&
		    profile->withheld->latest[profile->threads.items[i].process])
			return program_of(profile, i);
	return 0;
}

/* The recorder's notes are free text. These are known to hold no command and no thread's name. */
static uint32_t shared_note(struct profile *profile, const struct profile_note *note)
{
	static const char *const harmless[] = {
		"bpf-unsafe",		"incomplete-file",
		"jit-unnamed",		"lost-regions",
		"lost-samples",		"no-hardware-counters",
		"perf-data-incomplete", "runtime-unknown",
		"sample-rate-lowered",	"throttled",
		"timer-fallback",	"timer-lockstep",
		"wait-stacks-denied",
	};
	const char *id = profile_string(profile, note->id);
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (text_equal(id, harmless[i]))
			return note->text;
	AUTO(mem_free) char *text = string_format(
		"The recording has the finding %s, whose text may name a process by its title. To read it: hotwait report --summary",
		id);
	return string_intern(&profile->strings, text);
}

void profile_withhold_arguments(struct profile *profile)
{
	if (profile->withheld)
		return;
	struct withheld_names *names = profile->withheld = NEW(struct withheld_names);
	names->latest = mem_alloc(profile->threads.count, sizeof(*names->latest));
	names->unknown = string_intern(&profile->strings, UNKNOWN_PROGRAM);
	find_programs(profile);
	vector_for_each(rename, &profile->renames)
		note_name(profile, rename->thread, rename->name, rename->public_command);
	for (uint32_t i = 1; i < profile->threads.count; i++)
		note_name(profile, i, profile->threads.items[i].name,
			  profile->threads.items[i].public_command);

	vector_for_each(rename, &profile->renames) {
		rename->name = shared_name(profile, rename->thread, rename->name);
		rename->command = shared_command(profile, rename->thread, rename->command,
						 rename->public_command);
	}
	for (uint32_t i = 1; i < profile->threads.count; i++) {
		struct profile_thread *thread = &profile->threads.items[i];
		thread->name = shared_name(profile, i, thread->name);
		thread->command =
			shared_command(profile, i, thread->command, thread->public_command);
	}
	vector_for_each(note, &profile->notes)
		note->text = shared_note(profile, note);
	/* A tracepoint's fields can be anything: a path that was opened, another's title. */
	vector_for_each(label, &profile->labels)
		if (!label_info(label->key)->shared)
			*label = (struct profile_label){ .rest = label->rest };
	profile->recording.command = shared_subject(profile);
}

void sample_withhold_arguments(const struct profile *profile, struct sample *sample)
{
	sample->comm = shared_name(profile, sample->thread, sample->comm);
}
