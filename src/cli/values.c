#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/text.h"

/* Far more than any machine's CPUs, and few enough to hold. */
#define ID_RANGE_MAX 65536

struct suffix {
	const char *text;
	double factor;
};

struct error *parse_flag(const char *text, void *field)
{
	*(bool *)field = true;
	return NULL;
}

struct error *parse_flag_off(const char *text, void *field)
{
	*(bool *)field = false;
	return NULL;
}

struct error *parse_ignored(const char *text, void *field)
{
	return NULL;
}

struct error *parse_text(const char *text, void *field)
{
	*(const char **)field = text;
	return NULL;
}

struct error *parse_text_repeated(const char *text, void *field)
{
	vector_push((struct text_list *)field, string_copy(text));
	return NULL;
}

/* Parts `text` at each comma that has no backslash before it, nor any of the brackets around it. */
static struct error *split_names(const char *text, const char *opening, const char *closing,
				 struct text_list *names)
{
	size_t before = names->count;
	AUTO(vector_deinit) struct buffer name = { 0 };
	for (int depth = 0;; text++) {
		if (*text && (*text != ',' || depth > 0)) {
			depth += !!strchr(opening, *text) - (depth && strchr(closing, *text));
			text += text_starts_with(text, "\\,");
			buffer_append(&name, text, 1);
		} else if (name.count) {
			vector_push(names, buffer_take_text(&name));
		}
		if (!*text)
			return names->count > before ? NULL : error_usage("the list is empty");
	}
}

struct error *parse_text_list(const char *text, void *field)
{
	return split_names(text, "", "", field);
}

struct error *parse_symbols(const char *text, void *field)
{
	return split_names(text, "(<", ")>", field);
}

/* A number that is not negative, times the factor of its suffix; or NAN. */
static double scaled_number(const char *text, const struct suffix *suffixes)
{
	char *end;
	double number = strtod(text, &end);
	if (end == text || !(isdigit((unsigned char)*text) || *text == '.'))
		return NAN;
	for (; suffixes->text; suffixes++)
		if (text_equal(end, suffixes->text))
			return number * suffixes->factor;
	return NAN;
}

struct error *parse_positive(const char *text, void *field)
{
	static const struct suffix suffixes[] = { { "", 1 },	{ "k", 1e3 }, { "K", 1e3 },
						  { "M", 1e6 }, { "G", 1e9 }, { 0 } };
	double number = scaled_number(text, suffixes);
	if (!(number >= 1 && number < 0x1p53) || number != floor(number))
		return error_usage("'%s' is not a whole number above 0", text);
	*(uint64_t *)field = (uint64_t)number;
	return NULL;
}

struct error *parse_seconds(const char *text, void *field)
{
	static const struct suffix suffixes[] = { { "", 1e9 },	 { "s", 1e9 },	  { "ms", 1e6 },
						  { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 },
						  { 0 } };
	double ns = scaled_number(text, suffixes);
	if (!(ns >= 1 && ns < 0x1p62))
		return error_usage("'%s' is not a time above 0, such as 2.5 or 200ms", text);
	*(uint64_t *)field = (uint64_t)(ns + 0.5);
	return NULL;
}

struct error *parse_percent(const char *text, void *field)
{
	static const struct suffix suffixes[] = { { "", 1 }, { "%", 1 }, { 0 } };
	double percent = scaled_number(text, suffixes);
	if (!isfinite(percent))
		return error_usage("'%s' is not a percentage", text);
	*(double *)field = percent;
	return NULL;
}

static bool take_id(const char **text, uint32_t *id)
{
	if (!isdigit((unsigned char)**text))
		return false;
	char *end;
	unsigned long long number = strtoull(*text, &end, 10);
	*text = end;
	*id = (uint32_t)number;
	return number <= INT32_MAX;
}

struct error *parse_id_list(const char *text, void *field)
{
	struct id_list *ids = field;
	const char *at = text;
	bool valid;
	do {
		uint32_t first = 0;
		valid = take_id(&at, &first);
		uint32_t last = first;
		if (valid && *at == '-') {
			at++;
			valid = take_id(&at, &last) && last - first < ID_RANGE_MAX;
		}
		for (uint32_t id = first; valid && id <= last; id++)
			vector_push(ids, id);
		valid = valid && (*at == ',' || !*at);
	} while (valid && *at++);
	return valid ? NULL : error_usage("'%s' is not a list of numbers, such as 1,4-6", text);
}

struct error *parse_choice(const char *text, const char *const *choices, int *index)
{
	AUTO(vector_deinit) struct buffer all = { 0 };
	for (int i = 0; choices[i]; i++) {
		if (text_equal(text, choices[i])) {
			*index = i;
			return NULL;
		}
		buffer_printf(&all, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_usage("'%s' is none of %s", text, buffer_text(&all));
}

struct error *refuse_operands(char **operands)
{
	return operands[0] ? error_usage("unexpected argument '%s'", operands[0]) : NULL;
}
