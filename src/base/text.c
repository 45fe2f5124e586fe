#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

static struct short_text format_scaled(double value, const char *const *units, size_t unit_count)
{
	size_t unit = 0;
	for (; value >= 999.5 && unit + 1 < unit_count; unit++)
		value /= 1000;
	int decimals = 2;
	if (unit == 0 || value >= 99.95)
		decimals = 0;
	else if (value >= 9.995)
		decimals = 1;
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, units[unit]);
	return out;
}

struct short_text format_duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	return format_scaled((double)ns, units, ARRAY_SIZE(units));
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	return format_scaled((double)bytes, units, ARRAY_SIZE(units));
}

struct short_text format_count(uint64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct short_text out = { { 0 } };
	char *end = out.text;
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return out;
}

unsigned int utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	unsigned int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t value = bytes[0] & (0x7fU >> length);
	for (unsigned int i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static void append_cleaned(struct buffer *out, const char *text, bool keep_controls)
{
	const char *clean = text;
	while (*text) {
		uint32_t c;
		unsigned int length = utf8_decode(text, &c);
		if (length && (keep_controls || !is_control(c))) {
			text += length;
			continue;
		}
		buffer_append(out, clean, (size_t)(text - clean));
		buffer_append_text(out, length ? "_" : "\xef\xbf\xbd");
		clean = text += MAX(length, 1);
	}
	buffer_append(out, clean, (size_t)(text - clean));
}

void text_append_valid(struct buffer *out, const char *text)
{
	append_cleaned(out, text, true);
}

void text_append_printable(struct buffer *out, const char *text)
{
	append_cleaned(out, text, false);
}

void text_print(FILE *stream, const char *text)
{
	AUTO(vector_deinit) struct buffer printable = { 0 };
	text_append_printable(&printable, text);
	fputs(buffer_text(&printable), stream);
}

void text_append_shell_word(struct buffer *out, const char *word)
{
	const char *plain = word;
	while (isalnum((unsigned char)*plain) || (*plain && strchr("%+,-./:=@_", *plain)))
		plain++;
	if (*word && !*plain) {
		buffer_append_text(out, word);
		return;
	}
	buffer_append_text(out, "'");
	for (; *word; word++) {
		if (*word == '\'')
			buffer_append_text(out, "'\\''");
		else
			buffer_append(out, word, 1);
	}
	buffer_append_text(out, "'");
}

size_t text_distance(const char *a, const char *b)
{
	size_t columns = strlen(b);
	size_t *row = mem_alloc(columns + 1, sizeof(*row));
	for (size_t j = 0; j <= columns; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= columns; j++) {
			bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);
			size_t replace = diagonal + !same, move = MIN(row[j], row[j - 1]) + 1;
			diagonal = row[j];
			row[j] = MIN(replace, move);
		}
	}
	size_t distance = row[columns];
	free(row);
	return distance;
}

char *text_trim(char *text)
{
	text += text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (isspace((unsigned char)*text))
		text++;
	for (size_t end = strlen(text); end && isspace((unsigned char)text[--end]);)
		text[end] = '\0';
	return text;
}

void text_list_split(struct text_list *list, const char *text, const char *separators)
{
	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);
		vector_push(list, string_copy_n(text, length));
		text += length;
	}
}

const char *text_list_nearest(const struct text_list *list, const char *text)
{
	const char *nearest = NULL;
	size_t best = text_typo_limit(text) + 1, length = strlen(text);
	vector_for_each(item, list) {
		size_t own = strlen(*item);
		if (MAX(own, length) - MIN(own, length) >= best)
			continue;
		size_t distance = text_distance(text, *item);
		if (distance < best) {
			best = distance;
			nearest = *item;
		}
	}
	return nearest;
}

void text_list_deinit(struct text_list *list)
{
	vector_for_each(text, list)
		free(*text);
	vector_deinit(list);
}
