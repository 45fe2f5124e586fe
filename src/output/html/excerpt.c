#include "output/html/excerpt.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define CONTEXT_LINES 2
#define LINE_LENGTH_MAX 240
#define FILE_SIZE_MAX (16 << 20)

/* A recording may name any path, and the page may be mailed: it quotes nothing but source code. */
static bool is_source_name(const char *path)
{
	static const char *const suffixes[] = {
		".c",	".h",	".cc",	".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx",	".inc",
		".inl", ".ipp", ".tcc", ".cu",	".m",	".s",	".S",  ".asm", ".rs",	".go",
		".zig", ".d",	".f",	".f90", ".adb", ".pas", ".ml", ".hs",  ".java", ".swift",
	};
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(path, suffixes[i]))
			return true;
	return text_starts_with(path, "/usr/include/") && !strstr(path, "/../");
}

static bool read_source(const char *path, uint64_t built_ns, struct buffer *text)
{
	struct stat status;
	if (!is_source_name(path) || stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	/* Whole seconds, as some file systems and archives keep no more. */
	if ((uint64_t)status.st_mtim.tv_sec > built_ns / NS_PER_S)
		return false;
	return !error_discard(file_read_all(path, FILE_SIZE_MAX, text));
}

static json_t *json_source_line(const char *start, size_t length)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	for (size_t i = 0; i < length && line.count < LINE_LENGTH_MAX; i++) {
		if (start[i] == '\t')
			buffer_printf(&line, "%*s", (int)(4 - line.count % 4), "");
		else if (start[i] != '\r')
			vector_push(&line, (uint8_t)start[i]);
	}
	return export_json_name(buffer_text(&line));
}

void excerpt_add(const struct query *query, const struct page_line *line, json_t *out)
{
	const struct profile *profile = query->profile;
	uint32_t object = query->functions.items[line->function].object;
	uint64_t built_ns = profile->objects.items[object].modified_ns;
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (!line->line ||
	    !read_source(profile_string(profile, line->file),
			 built_ns ? built_ns : profile->recording.epoch_start_ns, &text))
		return;

	uint64_t first = line->line > CONTEXT_LINES ? line->line - CONTEXT_LINES : 1;
	json_auto_t *lines = json_array();
	const char *at = buffer_text(&text);
	for (uint64_t number = 1; *at && number <= (uint64_t)line->line + CONTEXT_LINES; number++) {
		const char *end = strchrnul(at, '\n');
		if (number >= first)
			json_push(lines, json_source_line(at, (size_t)(end - at)));
		at = *end ? end + 1 : end;
	}
	if (first + json_array_size(lines) <= line->line)
		return;
	json_put(out, "firstLine", json_count(first));
	json_put(out, "source", TAKE(lines));
}
