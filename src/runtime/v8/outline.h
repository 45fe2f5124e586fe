/*
 * The lines and classes of a JavaScript source. V8 knows a function by its offset in the source,
 * and does not keep which class a method is of.
 */
#ifndef RUNTIME_V8_OUTLINE_H
#define RUNTIME_V8_OUTLINE_H

#include "runtime/v8/heap.h"

/* From here on, the innermost open bracket is the body of this class. */
struct class_mark {
	uint32_t offset;
	uint32_t name; /* 0 for any other bracket */
};

struct outline {
	struct id_list line_starts;
	VECTOR(struct class_mark) marks; /* none if the brackets did not pair up */
};

/* The names of classes go into `names`. */
void outline_init(struct outline *outline, const struct v8_text *source,
		  struct string_table *names);
void outline_deinit(struct outline *outline);

/* Counted from 1. It is 0 if the source is empty. */
uint32_t outline_line(const struct outline *outline, uint32_t offset);
/* The name of the class of which a member begins at `offset`, or 0. */
uint32_t outline_class(const struct outline *outline, uint32_t offset);

#endif
