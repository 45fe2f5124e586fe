#include "annotate/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "symbol/open.h"

#define SOURCE_SIZE_MAX ((size_t)64 << 20)

void file_search_deinit(struct file_search *search)
{
	text_list_deinit(&search->source_dirs);
	text_list_deinit(&search->prefix_maps);
}

static char *path_under(const char *folder, const char *path)
{
	AUTO(mem_free) char *confined = path_confine(path);
	return string_format("%s/%s", folder, confined);
}

/* Times are compared in seconds, which is all that an archive or a copy keeps. */
static bool is_same_build(const struct profile *profile, const struct profile_object *object,
			  const struct binary *binary)
{
	const char *wanted = profile_string(profile, object->build_id);
	if (*wanted)
		return binary->build_id.size &&
		       text_starts_with(wanted, build_id_format(&binary->build_id).text);
	return binary->file_size == object->file_size &&
	       binary->modified_ns / NS_PER_S == object->modified_ns / NS_PER_S;
}

struct error *find_binary(const struct file_search *search, const struct profile *profile,
			  const struct profile_object *object, int *fd, struct binary **binary)
{
	const char *path = profile_string(profile, object->path);
	AUTO(mem_free) char *moved = search->symfs ? path_under(search->symfs, path) : NULL;
	const char *const candidates[] = { moved, path };
	bool differs = false;
	for (size_t i = moved ? 0 : 1; i < ARRAY_SIZE(candidates); i++) {
		AUTO(fd_close) int found_fd = -1;
		AUTO(binary_release) struct binary *found = NULL;
		if (error_discard(open_in_root(-1, candidates[i], &found_fd)))
			continue;
		differs = error_discard(binary_open(found_fd, path, &found)) ||
			  !is_same_build(profile, object, found);
		if (differs)
			continue;
		*fd = TAKE_FD(found_fd);
		if (binary)
			*binary = TAKE(found);
		return NULL;
	}
	return error_advise(
		error_create(differs ? "%s differs from the binary that ran" : "%s was not found",
			     path),
		"point --symfs at a copy of the one that ran, or record again");
}

struct source_claim source_claim_of(const struct profile *profile, uint32_t object,
				    const char *path)
{
	const struct profile_object *row = &profile->objects.items[object];
	return (struct source_claim){ path, row->author - 1, row->modified_ns };
}

struct source_hunt {
	uid_t author;
	int fd;
	bool refused;
};

/* `folder`, unless it is empty, is one that the user named. */
static bool try_source(struct source_hunt *hunt, const char *folder, const char *rest)
{
	AUTO(mem_free) char *path = string_format("%s%s", folder, rest);
	AUTO(error_release) struct error *err = open_on_behalf(hunt->author, path, &hunt->fd);
	if (!err || err->errnum != EACCES || geteuid() != 0)
		return !err;
	hunt->refused = true;
	AUTO(fd_close) int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return folder_fd >= 0 && !error_discard(open_in_root(folder_fd, rest, &hunt->fd));
}

static bool hunt_source(struct source_hunt *hunt, const struct file_search *search,
			const char *path)
{
	vector_for_each(map, &search->prefix_maps) {
		size_t length = strcspn(*map, "=");
		if ((*map)[length] && strncmp(path, *map, length) == 0 &&
		    try_source(hunt, *map + length + 1, path + length))
			return true;
	}
	AUTO(mem_free) char *confined = path_under("", path);
	vector_for_each(folder, &search->source_dirs)
		for (const char *tail = confined; tail; tail = strchr(tail + 1, '/'))
			if (try_source(hunt, *folder, tail))
				return true;
	return (search->symfs && try_source(hunt, search->symfs, confined)) ||
	       try_source(hunt, "", path);
}

struct error *find_source(const struct file_search *search, struct source_claim claim, int *fd)
{
	struct source_hunt hunt = { claim.author };
	if (hunt_source(&hunt, search, claim.path)) {
		*fd = hunt.fd;
		return NULL;
	}
	if (!hunt.refused)
		return error_create("%s was not found: give --source-dir or --prefix-map",
				    claim.path);
	struct error *err = error_create("%s is private, and another user may have chosen that "
					 "name: allow its folder with --source-dir",
					 claim.path);
	err->errnum = EACCES;
	return err;
}

static void split_lines(struct source_text *text)
{
	char *line = buffer_text(&text->bytes), *end = line + text->bytes.count;
	if (text_starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	char line_end = memchr(line, '\n', (size_t)(end - line)) ? '\n' : '\r';
	while (line < end) {
		char *stop = memchr(line, line_end, (size_t)(end - line)) ?: end;
		*stop = '\0';
		if (stop > line && stop[-1] == '\r')
			stop[-1] = '\0';
		vector_push(&text->lines, line);
		line = stop + 1;
	}
}

static struct error *read_source(struct source_text *text, const struct file_search *search,
				 struct source_claim claim, uint32_t last_line)
{
	const char *path = claim.path;
	AUTO(fd_close) int fd = -1;
	TRY(find_source(search, claim, &fd));
	struct error *err = fd_read_all(fd, SOURCE_SIZE_MAX, &text->bytes);
	if (err)
		return error_wrap(err, "%s", path);
	split_lines(text);

	if (last_line > text->lines.count)
		return error_create(
			"%s differs from the source that was compiled: it has no line %u", path,
			last_line);
	struct stat status;
	if (claim.built_ns && fstat(fd, &status) == 0 &&
	    timespec_ns(status.st_mtim) > claim.built_ns)
		return error_create("%s was changed after the binary was built, so its lines may "
				    "differ from those that ran",
				    path);
	return NULL;
}

void source_text_init(struct source_text *text, const struct file_search *search,
		      struct source_claim claim, uint32_t last_line)
{
	*text = (struct source_text){ 0 };
	AUTO(error_release) struct error *err = read_source(text, search, claim, last_line);
	text->problem = err ? TAKE(err->message) : NULL;
}

void source_text_deinit(struct source_text *text)
{
	vector_deinit(&text->bytes);
	vector_deinit(&text->lines);
	free(text->problem);
}
