#include "symbol/jit_name.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"

static const char *after_v8_kind(const char *name)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(name, kinds[i]))
			return name + strlen(kinds[i]);
	return NULL;
}

/* Where a final ":123" starts in the text before `end`, else `end`. */
static const char *before_number(const char *text, const char *end)
{
	const char *colon = memrchr(text, ':', (size_t)(end - text));
	bool number =
		colon && colon + 1 < end && colon + 1 + strspn(colon + 1, "0123456789") == end;
	return number ? colon : end;
}

/* Both may hold spaces: "get size /home/my app/list.js:3:11". */
static const char *v8_place(const char *text)
{
	const char *space = strstr(text, " /") ?: strstr(text, " file://") ?: strrchr(text, ' ');
	return space ? space + 1 : NULL;
}

/* "*fib /app/math.js:1:13" is "fib math.js:1:13", whichever compiler's mark it starts with. */
static struct source_level parse_v8(struct string_table *strings, const char *text)
{
	text += strspn(text, "~^+*'?");
	const char *place = v8_place(text), *end = text + strlen(text);
	const char *numbers = place ? before_number(place, before_number(place, end)) : end;
	if (numbers == end)
		return source_level_named(string_keep(strings, *text ? text : "(anonymous)"));

	AUTO(mem_free) char *name = string_format(
		"%s%.*s%s", place == text + 1 ? "(anonymous)" : "", (int)(place - text), text,
		text_starts_with(place, "node:") ? place : path_base_name(place));
	place += text_starts_with(place, "file://") ? strlen("file://") : 0;
	AUTO(mem_free) char *file = string_copy_n(place, (size_t)(numbers - place));
	struct source_level level = source_level_named(string_keep(strings, name));
	level.declared_file = string_keep(strings, file);
	level.declared_line = (uint32_t)strtoul(numbers + 1, NULL, 10);
	return level;
}

/* .NET ends a name with its tier. */
static size_t length_without_tier(const char *name)
{
	static const char *const tiers[] = { "[QuickJitted", "[MinOptJitted", "[Optimized",
					     "[Tier",	     "[Instrumented", "[PreJIT" };
	const char *bracket = strrchr(name, '[');
	for (size_t i = 0; bracket && bracket > name && i < ARRAY_SIZE(tiers); i++)
		if (text_starts_with(bracket, tiers[i]) && text_ends_with(bracket, "]"))
			return (size_t)(bracket - name);
	return strlen(name);
}

struct source_level jit_name_parse(struct string_table *strings, const char *name)
{
	const char *script = after_v8_kind(name);
	if (script)
		return parse_v8(strings, script);
	if (name_is_mangled(name))
		return source_level_named(demangle_intern(strings, name));

	uint32_t id = string_intern_n(strings, name, length_without_tier(name));
	struct source_level level = source_level_named(string_text(strings, id));
	/* "py::Parser.feed:/app/parse.py" */
	const char *colon =
		text_starts_with(name, "py::") ? strchr(name + strlen("py::"), ':') : NULL;
	if (colon)
		level.declared_file = string_keep(strings, colon + 1);
	return level;
}
