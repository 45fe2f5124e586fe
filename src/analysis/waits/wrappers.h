/* Where one function does most of a program's waiting, finds the callers that tell waits apart. */
#ifndef ANALYSIS_WAITS_WRAPPERS_H
#define ANALYSIS_WAITS_WRAPPERS_H

#include "analysis/query/query.h"

#define DISTINCT_CALLERS 2

/* Inner first. FUNCTION_UNKNOWN where there is none. */
struct distinct_callers {
	uint32_t functions[DISTINCT_CALLERS];
};

/* The program's own functions above each wait, merged from the innermost outward. */
struct wrappers {
	const struct function_table *functions;
	VECTOR(struct wrapper_node) nodes;
	struct index_map children; /* by node and function */
	struct call_list calls;
};

void wrappers_init(struct wrappers *wrappers, const struct function_table *functions,
		   const struct group_list *groups);
void wrappers_deinit(struct wrappers *wrappers);

/* For one of those groups: the outermost callers at which its stack parts from others' that matter.
 */
struct distinct_callers wrappers_find_callers(struct wrappers *wrappers, const struct group *group);

#endif
