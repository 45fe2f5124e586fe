#include "run/files/inputs.h"

#include <elf.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/trust.h"
#include "capture/perfdata/perfdata.h"
#include "load/series.h"
#include "load/tar.h"

#define SHELL_SEPARATORS " \t\n|&;<>()`'\""

static bool leads_to(const char *path, const struct stat *file)
{
	struct stat status;
	return stat(path, &status) == 0 && is_same_file(&status, file);
}

static bool is_standard_input(const struct stat *file)
{
	struct stat status;
	return fstat(STDIN_FILENO, &status) == 0 && is_same_file(&status, file);
}

static bool is_in_folder_as(const char *folder, const char *name, const struct stat *file)
{
	AUTO(mem_free) char *path = string_format("%s/%s", folder, name);
	return leads_to(path, file);
}

/* Of a folder, only perf's `data` and `data.N` and our `*.data` are read. */
static bool path_includes(const char *path, const struct stat *file)
{
	if (text_equal(path, "-"))
		return is_standard_input(file);
	AUTO(text_list_deinit) struct text_list names = { 0 };
	folder_list(AT_FDCWD, path, &names);
	vector_for_each(name, &names)
		if ((text_starts_with(*name, PERFDATA_FOLDER_FILE) ||
		     text_ends_with(*name, SERIES_SUFFIX)) &&
		    is_in_folder_as(path, *name, file))
			return true;
	return leads_to(path, file);
}

/* It may be a name, an option such as --input=FILE, or a line for a shell. */
static bool word_includes(const char *word, const struct stat *file)
{
	AUTO(text_list_deinit) struct text_list parts = { 0 };
	text_list_split(&parts, word, SHELL_SEPARATORS "=");
	vector_for_each(part, &parts)
		if (leads_to(*part, file))
			return true;
	const char *equals = strchr(word, '=');
	return leads_to(word, file) || (equals && leads_to(equals + 1, file));
}

static bool command_includes(char *const *command, const struct stat *file)
{
	for (char *const *word = command; *word; word++)
		if (word_includes(*word, file))
			return true;
	AUTO(text_list_deinit) struct text_list folders = { 0 };
	text_list_split(&folders, getenv("PATH") ?: "", ":");
	vector_for_each(folder, &folders)
		if (is_in_folder_as(*folder, command[0], file))
			return true;
	return is_standard_input(file);
}

static bool profile_includes(const struct profile *profile, const struct stat *file)
{
	AUTO(index_map_deinit) struct index_map paths = { 0 };
	vector_for_each(object, &profile->objects) {
		index_map_insert(&paths, object->path, NULL);
		index_map_insert(&paths, object->debug_path, NULL);
	}
	vector_for_each(location, &profile->locations)
		index_map_insert(&paths, location->file, NULL);
	map_for_each(index_map, entry, &paths)
		if (leads_to(profile_string(profile, (uint32_t)entry->key), file))
			return true;
	return false;
}

bool inputs_include(const struct inputs *inputs, const struct stat *file)
{
	return (inputs->path && path_includes(inputs->path, file)) ||
	       (inputs->command && inputs->command[0] && command_includes(inputs->command, file)) ||
	       (inputs->profile && profile_includes(inputs->profile, file));
}

struct error *inputs_protect(const struct inputs *inputs, const char *output)
{
	bool is_stdout = !output || text_equal(output, "-");
	struct stat file;
	/* What a command itself prints there is the shell's doing. */
	if ((is_stdout && inputs->command) ||
	    (is_stdout ? fstat(STDOUT_FILENO, &file) : stat(output, &file)) ||
	    !S_ISREG(file.st_mode) || !inputs_include(inputs, &file))
		return NULL;
	return error_advise(error_usage("%s is both an input and the output",
					is_stdout ? "standard output" : output),
			    "give the output another name");
}

struct error *inputs_protect_from_line(const char *line, const char *output)
{
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, line, SHELL_SEPARATORS);
	vector_push(&words, NULL);
	return inputs_protect(&(struct inputs){ .command = words.items }, output);
}

enum content content_of(int fd, const char *path)
{
	char start[PROFILE_MAGIC_SIZE] = { 0 }; /* no other is longer */
	AUTO(fd_close) int reader = fd_reopen(fd, path, O_RDONLY | O_NONBLOCK);
	ssize_t size = reader < 0 ? -1 : read(reader, start, sizeof(start));
	if (size <= 0)
		return size ? CONTENT_UNREADABLE : CONTENT_NONE;
	if (profile_has_magic(start) || perfdata_has_magic(start))
		return CONTENT_RECORDING;
	if (tar_has_magic(start))
		return CONTENT_ARCHIVE;
	return memcmp(start, ELFMAG, SELFMAG) == 0 ? CONTENT_BINARY : CONTENT_OTHER;
}
