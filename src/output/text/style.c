#include "output/text/style.h"

#include <math.h>

#include "base/statistics.h"

#define EVENTS_SHOWN 12
#define DOTS "..."

const char *ink(const struct text_style *style, enum ink ink)
{
	static const char *const sequences[] = {
		[INK_PLAIN] = "\033[0m", [INK_BOLD] = "\033[1m",  [INK_DIM] = "\033[2m",
		[INK_HOT] = "\033[31m",	 [INK_WAIT] = "\033[34m", [INK_NOTICE] = "\033[33m",
	};
	return style->colour ? sequences[ink] : "";
}

/* Not wcwidth(), which needs a locale that a static binary on a small board does not have. */
unsigned int character_width(uint32_t code_point)
{
	static const struct {
		uint32_t first, last;
		unsigned int width;
	} ranges[] = {
		{ 0x300, 0x36f, 0 },   { 0x1100, 0x115f, 2 },	{ 0x200b, 0x200f, 0 },
		{ 0x2e80, 0xa4cf, 2 }, { 0xac00, 0xd7a3, 2 },	{ 0xf900, 0xfaff, 2 },
		{ 0xfe00, 0xfe0f, 0 }, { 0xfe30, 0xfe6f, 2 },	{ 0xff00, 0xff60, 2 },
		{ 0xffe0, 0xffe6, 2 }, { 0x1f300, 0x1faff, 2 }, { 0x20000, 0x3fffd, 2 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(ranges) && code_point >= ranges[i].first; i++)
		if (code_point <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

/* How many bytes of `text` fit in `*width` columns, which becomes the number that they take. */
static size_t fitting_length(const char *text, size_t *width)
{
	size_t length = 0, used = 0;
	while (text[length]) {
		uint32_t code_point;
		unsigned int size = utf8_decode(text + length, &code_point);
		unsigned int columns = size ? character_width(code_point) : 1;
		if (used + columns > *width)
			break;
		used += columns;
		length += MAX(size, 1);
	}
	*width = used;
	return length;
}

size_t text_width(const char *text)
{
	size_t width = SIZE_MAX;
	fitting_length(text, &width);
	return width;
}

/* The length of an operator's name or an arrow at `text`, whose angles are no brackets; else 0. */
static size_t operator_length(const char *text)
{
	if (text_starts_with(text, "operator<") || text_starts_with(text, "operator>"))
		return strlen("operator") + strspn(text + strlen("operator"), "<=>");
	return text_starts_with(text, "->") || text_starts_with(text, "<- ") ? 2 : 0;
}

/* Replaces `out` with the name, less what lies within more than `kept` pairs of angle brackets. */
static void collapse_arguments(struct buffer *out, const char *name, size_t kept)
{
	size_t depth = 0;
	out->count = 0;
	for (const char *at = name; *at;) {
		size_t length = operator_length(at);
		depth -= !length && *at == '>' && depth;
		if (depth <= kept)
			buffer_append(out, at, length ?: 1);
		if (!length && *at == '<' && depth++ == kept)
			buffer_append_text(out, DOTS);
		at += length ?: 1;
	}
	if (depth > kept) {
		out->count = 0;
		buffer_append_text(out, name);
	}
}

/* Python's "<module>" and Java's "Shop.<init>" have none. */
static bool has_arguments(const char *name)
{
	const char *angle = strchr(name, '<');
	return angle && (strstr(name, "::") || (angle > name && !strchr(". ", angle[-1])));
}

/* The end of a name that tells it from others: its method, or else what is in parentheses. */
static const char *telling_tail(const char *name, size_t room)
{
	const char *tail = "", *details = strrchr(name, '(');
	for (const char *at = name; (at = strstr(at, "::")); at += 2) {
		tail = at;
		if (text_width(tail) <= room * 2 / 3)
			return tail;
	}
	if (*tail && text_width(tail) <= room)
		return tail;
	bool ends_it = details && strchr(details, ')') &&
		       text_width(strrchr(details, ')')) <= strlen(") const");
	return ends_it && text_width(details) <= room / 2 ? details : "";
}

char *text_shorten(const char *text, size_t width)
{
	AUTO(vector_deinit) struct buffer collapsed = { 0 };
	buffer_append_text(&collapsed, text);
	for (size_t kept = has_arguments(text) ? 3 : 0;
	     kept-- > 0 && text_width(buffer_text(&collapsed)) > width;)
		collapse_arguments(&collapsed, text, kept);
	const char *name = buffer_text(&collapsed);
	if (text_width(name) <= width)
		return buffer_take_text(&collapsed);

	size_t dots = MIN(width, strlen(DOTS));
	const char *tail = telling_tail(name, width - dots);
	size_t room = width - dots - text_width(tail);
	return string_format("%.*s%.*s%s", (int)fitting_length(name, &room), name, (int)dots, DOTS,
			     tail);
}

void text_print_fitted(FILE *stream, const char *text, size_t width, bool pad)
{
	AUTO(mem_free) char *fitted = text_shorten(text, width);
	text_print(stream, fitted);
	size_t used = text_width(fitted);
	if (pad && used < width)
		fprintf(stream, "%*s", (int)(width - used), "");
}

struct short_text format_weight(uint64_t weight, enum weight_unit unit, uint64_t samples)
{
	if (unit != UNIT_NS)
		return unit_info(unit)->format(weight);
	/* The third digit is noise until there are some ten thousand samples. */
	if (!samples || samples >= 10000 || weight < 1000)
		return format_duration(weight);
	uint64_t step = 1;
	while (weight / step >= 100)
		step *= 10;
	struct short_text out =
		format_duration((weight / step + (weight % step >= step / 2)) * step);
	char *unit_text = strchr(out.text, ' '), *point = strchr(out.text, '.');
	if (point) {
		char *cut = unit_text - (point + 2 == unit_text ? 2 : 1);
		memmove(cut, unit_text, strlen(unit_text) + 1);
	}
	return out;
}

struct short_text format_share(double share, uint64_t samples)
{
	struct short_text out;
	int decimals = (samples >= ENOUGH_SAMPLES) + (samples >= 10000);
	snprintf(out.text, sizeof(out.text), "%.*f%%", decimals, 100 * share);
	return out;
}

struct short_text format_margin(double margin)
{
	struct short_text out;
	double points = 100 * margin;
	snprintf(out.text, sizeof(out.text), "±%.*f", points < 0.95, fmax(points, 0.1));
	return out;
}

/* A command to type, which follows a colon, stays on one line so that it can be copied. */
static size_t unbroken_length(const char *word, const char *text)
{
	bool after_colon = word - text >= 2 && word[-2] == ':';
	bool is_command = text_starts_with(word, "hotwait ") || text_starts_with(word, "sudo ");
	if ((after_colon && is_command) || text_starts_with(word, "See: hotwait "))
		return strlen(word);
	return strcspn(word, " ");
}

void events_print(FILE *stream, const struct profile *profile, const char *prefix)
{
	size_t count = profile->events.count, shown = count > 1 ? MIN(count, EVENTS_SHOWN) : 0;
	for (size_t i = 0; i < shown; i++) {
		const struct profile_event *event = &profile->events.items[i];
		fprintf(stream, "%s%10s samples of ", prefix, format_count(event->samples).text);
		text_print(stream, profile_string(profile, event->name));
		fputc('\n', stream);
	}
	if (shown && shown < count)
		fprintf(stream, "%s%10s and %zu more events, which report --json lists\n", prefix,
			"", count - shown);
}

void findings_print(FILE *stream, const struct finding_list *findings, const char *prefix,
		    const struct text_style *style)
{
	size_t width = style->width ? MIN(style->width, 100) : SIZE_MAX;
	vector_for_each(finding, findings) {
		if (finding->minor)
			continue;
		fprintf(stream, "%s%s!%s", prefix, ink(style, INK_NOTICE), ink(style, INK_PLAIN));
		size_t indent = strlen(prefix) + 1, column = indent;
		for (const char *at = finding->text; *at; at += strspn(at, " ")) {
			size_t length = unbroken_length(at, finding->text);
			AUTO(mem_free) char *word = string_copy_n(at, length);
			if (column > indent && column + 1 + text_width(word) >= width) {
				fprintf(stream, "\n%s ", prefix);
				column = indent;
			}
			fputc(' ', stream);
			text_print(stream, word);
			column += 1 + text_width(word);
			at += length;
		}
		fputc('\n', stream);
	}
}
