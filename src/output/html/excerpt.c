#include "output/html/excerpt.h"

#include "annotate/files.h"
#include "base/clock.h"

#define CONTEXT_LINES 2
#define LINE_LENGTH_MAX 240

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

static json_t *json_source_line(const char *start)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	for (size_t i = 0; start[i] && line.count < LINE_LENGTH_MAX; i++) {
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
	struct source_claim claim =
		source_claim_of(profile, object, profile_string(profile, line->file));
	if (!line->line || !is_source_name(claim.path))
		return;
	/* Whole seconds, as some file systems and archives keep no more. */
	claim.built_ns = claim.built_ns ?: profile->recording.epoch_start_ns;
	claim.built_ns += NS_PER_S - 1 - claim.built_ns % NS_PER_S;
	AUTO(source_text_deinit) struct source_text text;
	source_text_init(&text, &(struct file_search){ 0 }, claim, line->line);
	if (text.problem)
		return;

	size_t first = line->line > CONTEXT_LINES ? line->line - CONTEXT_LINES : 1;
	size_t last = MIN((size_t)line->line + CONTEXT_LINES, text.lines.count);
	json_t *lines = json_array();
	for (size_t number = first; number <= last; number++)
		json_push(lines, json_source_line(text.lines.items[number - 1]));
	json_put(out, "firstLine", json_count(first));
	json_put(out, "source", lines);
}
