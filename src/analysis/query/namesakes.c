#include "analysis/query/namesakes.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

#define COUNTS_DIFFER UINT32_MAX

/* An origin is "src/util.c:12" or "util.c#7". The length of "util.c" in either. */
static size_t file_name_length(const char *origin)
{
	return strcspn(path_base_name(origin), ":#");
}

static bool same_name(const struct function *a, const struct function *b)
{
	return a->object == b->object && a->plain_name == b->plain_name;
}

static bool same_parameters(const struct function *a, const struct function *b)
{
	return a->parameters == b->parameters;
}

static int compare_file_names(const struct function *a, const struct function *b)
{
	size_t length = file_name_length(a->origin);
	return COMPARE(length, file_name_length(b->origin)) ?:
		       strncmp(path_base_name(a->origin), path_base_name(b->origin), length);
}

static bool same_file_name(const struct function *a, const struct function *b)
{
	return !compare_file_names(a, b);
}

static bool same_file_name_and_line(const struct function *a, const struct function *b)
{
	return text_equal(path_base_name(a->origin), path_base_name(b->origin));
}

/* Brings together the functions that each test above calls the same. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left;
	const struct function *b = *(struct function *const *)right;
	return COMPARE(a->object, b->object)						?:
		       COMPARE(a->name_id, b->name_id)					?:
		       strcmp(a->parameters, b->parameters)				?:
		       compare_file_names(a, b)						?:
		       strverscmp(path_base_name(a->origin), path_base_name(b->origin)) ?:
		       strcmp(a->origin, b->origin);
}

/* Each level splits the functions that the one before left together. */
static const struct {
	bool (*same)(const struct function *a, const struct function *b);
	enum name_detail tells_the_rest;
} levels[] = {
	{ same_name, 0 },
	{ same_parameters, DETAIL_PARAMETERS },
	{ same_file_name, DETAIL_FILE },
	{ same_file_name_and_line, DETAIL_FILE | DETAIL_LINE },
};

static void split(struct function **functions, size_t count, size_t level)
{
	if (level == ARRAY_SIZE(levels)) {
		for (size_t i = 0; i < count; i++)
			functions[i]->namesakes.details |=
				DETAIL_FILE | DETAIL_LINE | DETAIL_FOLDER;
		return;
	}
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count; end++)
			if (!levels[level].same(functions[first], functions[end]))
				break;
		for (size_t i = first; i < end; i++) {
			struct namesakes *namesakes = &functions[i]->namesakes;
			if (end - first < count)
				namesakes->details |= levels[level].tells_the_rest;
			if (levels[level].same == same_file_name) {
				namesakes->in_file = (uint32_t)(end - first);
				namesakes->rank = (uint32_t)(i - first + 1);
			}
		}
		if (end - first > 1)
			split(functions + first, end - first, level + 1);
	}
}

/* The plain name, with what `details` asks for, as far as that is known. */
static void append_name(struct buffer *out, const struct function *function, unsigned int details)
{
	buffer_append_text(out, function->plain_name);
	if (details & DETAIL_PARAMETERS)
		buffer_append_text(out, function->parameters);
	/* gcc does not give the parameters of a static function that it has inlined. */
	if (details & DETAIL_PARAMETERS && !*function->parameters)
		details |= DETAIL_FILE;
	const char *origin = function->origin;
	const char *shown = details & DETAIL_FOLDER ? origin : path_base_name(origin);
	size_t length = details & DETAIL_LINE ? strlen(shown) : file_name_length(origin);
	if (details & DETAIL_FILE && *origin)
		buffer_printf(out, " (%.*s)", (int)length, shown);
}

static void append_folded(struct buffer *out, const struct function *function)
{
	if (!function->folded_count)
		return;
	const char *names = function->folded_names;
	buffer_printf(out, " (or %.*s", (int)strcspn(names, "\t"), names);
	if (function->folded_count > 1)
		buffer_printf(out, " or %" PRIu32 " more", function->folded_count - 1);
	buffer_append_text(out, ")");
}

void namesakes_tell_apart(struct function_table *table)
{
	AUTO(vector_deinit) VECTOR(struct function *) sorted = { 0 };
	vector_for_each(function, table)
		if (function->named)
			vector_push(&sorted, function);
	vector_sort(&sorted, compare_functions);
	split(sorted.items, sorted.count, 0);

	AUTO(vector_deinit) struct buffer name = { 0 };
	vector_for_each(function, table) {
		if (!function->namesakes.details && !function->folded_count)
			continue;
		name.count = 0;
		append_name(&name, function, function->namesakes.details);
		append_folded(&name, function);
		function->name_id = string_intern(&table->names, buffer_text(&name));
		function->name = string_text(&table->names, function->name_id);
	}
}

void lasting_names_deinit(struct lasting_names *names)
{
	string_table_deinit(&names->texts);
	index_map_deinit(&names->needs);
	index_map_deinit(&names->counts);
}

/* The same in every build for the functions that only their lines or folders tell apart. */
static uint64_t file_key(const struct function *function)
{
	AUTO(vector_deinit) struct buffer name = { 0 };
	append_name(&name, function, DETAIL_PARAMETERS | DETAIL_FILE);
	return hash_bytes(name.items, name.count);
}

void lasting_names_learn(struct lasting_names *names, const struct function_table *table)
{
	vector_for_each(function, table) {
		const struct namesakes *namesakes = &function->namesakes;
		uint32_t name = string_intern(&names->texts, function->plain_name);
		*index_map_insert(&names->needs, name, NULL) |= namesakes->details;
		uint32_t in_file = MAX(namesakes->in_file, 1);
		uint32_t *count = index_map_insert(&names->counts, file_key(function), NULL);
		*count = !*count || *count == in_file ? in_file : COUNTS_DIFFER;
	}
}

char *lasting_name(const struct lasting_names *names, const struct function *function)
{
	const uint32_t *needs =
		index_map_find(&names->needs, string_lookup(&names->texts, function->plain_name));
	const uint32_t *count = index_map_find(&names->counts, file_key(function));
	struct buffer name = { 0 };
	append_name(&name, function, needs ? *needs & (DETAIL_PARAMETERS | DETAIL_FILE) : 0);
	/* Where one build lacks some, nothing says which are which, so they are added up. */
	if (count && *count > 1 && *count != COUNTS_DIFFER)
		buffer_printf(&name, " #%" PRIu32, function->namesakes.rank);
	append_folded(&name, function);
	return buffer_take_text(&name);
}
