/* Reading tables of addresses in text, however they were written or carried here. */
#ifndef SYMBOL_LINES_H
#define SYMBOL_LINES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

/* A piece of text, which need not be terminated. */
struct span {
	const char *start, *end;
};

static inline size_t span_length(struct span span)
{
	return (size_t)(span.end - span.start);
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline void span_skip_blanks(struct span *span)
{
	while (span->start < span->end && is_blank(*span->start))
		span->start++;
}

/* The first LF or CR, or NULL. By pieces, since the text may be long and hold only one kind. */
static inline const char *span_find_line_end(struct span text)
{
	for (size_t size; (size = MIN(span_length(text), 256)); text.start += size) {
		const char *feed = memchr(text.start, '\n', size);
		const char *end =
			memchr(text.start, '\r', feed ? (size_t)(feed - text.start) : size);
		if (end || feed)
			return end ?: feed;
	}
	return NULL;
}

/* Takes the next line that is not blank, without blanks or a byte order mark around it. */
static inline bool span_take_line(struct span *text, struct span *line)
{
	while (text->start < text->end) {
		const char *newline = span_find_line_end(*text);
		*line = (struct span){ text->start, newline ? newline : text->end };
		text->start = newline ? newline + 1 : text->end;
		if (span_length(*line) >= 3 && memcmp(line->start, BYTE_ORDER_MARK, 3) == 0)
			line->start += 3;
		span_skip_blanks(line);
		while (line->start < line->end && is_blank(line->end[-1]))
			line->end--;
		if (line->start < line->end)
			return true;
	}
	return false;
}

/* Takes the text up to the next blank, and the blanks. */
static inline struct span span_take_word(struct span *line)
{
	struct span word = { line->start, line->start };
	while (word.end < line->end && !is_blank(*word.end))
		word.end++;
	line->start = word.end;
	span_skip_blanks(line);
	return word;
}

/* Takes a hexadecimal word of either case, with or without "0x". */
static inline bool span_take_hex(struct span *line, uint64_t *value)
{
	struct span word = span_take_word(line);
	if (span_length(word) > 2 && word.start[0] == '0' && (word.start[1] | 0x20) == 'x')
		word.start += 2;
	*value = 0;
	for (const char *c = word.start; c < word.end; c++) {
		unsigned int digit = (unsigned int)(*c - '0');
		unsigned int letter = (unsigned int)((*c | 0x20) - 'a');
		if ((digit > 9 && letter > 5) || *value >> 60)
			return false;
		*value = *value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	return word.start < word.end;
}

#endif
