/*
 * Telling apart functions that share a name: overloads, and the statics of different files. A name
 * is lengthened only as far as the other functions in the recording make necessary:
 *
 *	parse(int)		helper (util.c)		helper (util.c:12)
 */
#ifndef ANALYSIS_QUERY_NAMESAKES_H
#define ANALYSIS_QUERY_NAMESAKES_H

#include "analysis/query/functions.h"

/* For functions.c: gives each function its `name` and its `namesakes`. */
void namesakes_tell_apart(struct function_table *table);

/* What several builds of a program need for each name. A zeroed one is empty. */
struct lasting_names {
	struct string_table texts;
	struct index_map needs; /* by plain name: what must be added to it */
	struct index_map counts; /* by name and file: how many functions, if all builds agree */
};

void lasting_names_deinit(struct lasting_names *names);
/* Call it for every build, before the first lasting_name(). */
void lasting_names_learn(struct lasting_names *names, const struct function_table *table);
/*
 * A name that a function has in each of those builds, and that no other has. It holds no line,
 * since lines move. The caller frees it.
 */
char *lasting_name(const struct lasting_names *names, const struct function *function);

#endif
