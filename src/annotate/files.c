#include "annotate/files.h"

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
		"Point --symfs at a copy of the one that ran, or record again.");
}

static void list_candidates(const struct file_search *search, const char *path,
			    struct text_list *out)
{
	vector_for_each(map, &search->prefix_maps) {
		size_t length = strcspn(*map, "=");
		if ((*map)[length] && strncmp(path, *map, length) == 0)
			vector_push(out, string_format("%s%s", *map + length + 1, path + length));
	}
	AUTO(mem_free) char *confined = path_confine(path);
	vector_for_each(folder, &search->source_dirs)
		for (const char *tail = confined; *tail;
		     tail += strcspn(tail, "/"), tail += *tail == '/')
			vector_push(out, string_format("%s/%s", *folder, tail));
	if (search->symfs)
		vector_push(out, path_under(search->symfs, path));
	vector_push(out, string_copy(path));
}

struct error *find_source(const struct file_search *search, const char *path, int *fd)
{
	AUTO(text_list_deinit) struct text_list candidates = { 0 };
	list_candidates(search, path, &candidates);
	vector_for_each(candidate, &candidates)
		if (!error_discard(open_in_root(-1, *candidate, fd)))
			return NULL;
	return error_create("%s was not found: give --source-dir or --prefix-map", path);
}

static void split_lines(struct source_text *text)
{
	char *line = buffer_text(&text->bytes), *end = line + text->bytes.count;
	if (text_starts_with(line, "\xef\xbb\xbf"))
		line += 3;
	while (line < end) {
		char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
		*stop = '\0';
		if (stop > line && stop[-1] == '\r')
			stop[-1] = '\0';
		vector_push(&text->lines, line);
		line = stop + 1;
	}
}

static struct error *read_source(struct source_text *text, const struct file_search *search,
				 const char *path, uint64_t built_ns, uint32_t last_line)
{
	AUTO(fd_close) int fd = -1;
	TRY(find_source(search, path, &fd));
	struct error *err = fd_read_all(fd, SOURCE_SIZE_MAX, &text->bytes);
	if (err)
		return error_wrap(err, "%s", path);
	split_lines(text);

	if (last_line > text->lines.count)
		return error_create(
			"%s differs from the source that was compiled: it has no line %u", path,
			last_line);
	struct stat status;
	if (built_ns && fstat(fd, &status) == 0 &&
	    (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec >
		    built_ns)
		return error_create("%s was changed after the binary was built, so its lines may "
				    "differ from those that ran",
				    path);
	return NULL;
}

void source_text_init(struct source_text *text, const struct file_search *search, const char *path,
		      uint64_t built_ns, uint32_t last_line)
{
	*text = (struct source_text){ 0 };
	AUTO(error_release) struct error *err =
		read_source(text, search, path, built_ns, last_line);
	text->problem = err ? TAKE(err->message) : NULL;
}

void source_text_deinit(struct source_text *text)
{
	vector_deinit(&text->bytes);
	vector_deinit(&text->lines);
	free(text->problem);
}
