/* Numbers as people read them, and names from a profiled program made safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Returned by value, for use in place: printf("%s", format_duration(ns).text). */
struct short_text {
	char text[32];
};

/* Three significant digits: "840 ns", "12.5 us", "610 ms", "2.72 s". */
struct short_text format_duration(uint64_t ns);
/* "1,329" */
struct short_text format_count(uint64_t count);
/* "41 kB", "3.2 MB" */
struct short_text format_size(uint64_t bytes);

/* What a noun ends with, after this count. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The length of the well-formed UTF-8 character at `text`, else 0. */
unsigned int utf8_decode(const char *text, uint32_t *code_point);

/* Appends `text` with each byte that is not well-formed UTF-8 replaced by U+FFFD. */
void text_append_valid(struct buffer *out, const char *text);
/*
 * The same, and with `_` for each character that could steer a terminal or break a line: C0, C1,
 * DEL, line separators and bidirectional controls.
 */
void text_append_printable(struct buffer *out, const char *text);
void text_print(FILE *stream, const char *text);

/* Appends `word` so that a POSIX shell reads it back as one word. */
void text_append_shell_word(struct buffer *out, const char *word);

/* How many single-character edits turn one into the other, ignoring case: for "did you mean". */
size_t text_distance(const char *a, const char *b);

/* The greatest distance at which a name still passes for a typo of `text`. */
static inline size_t text_typo_limit(const char *text)
{
	return 2 + strlen(text) / 4;
}

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && text_equal(text + length - tail, suffix);
}

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Cuts what an editor may put around a line, in place: blanks, and a byte order mark. */
char *text_trim(char *text);

/* Strings that the list owns. */
DEFINE_VECTOR(text_list, char *);
/* Appends the non-empty pieces between any of the `separators`. */
void text_list_split(struct text_list *list, const char *text, const char *separators);
/* The item that `text` is most likely a typo of, or NULL. */
const char *text_list_nearest(const struct text_list *list, const char *text);
void text_list_deinit(struct text_list *list);

#endif
