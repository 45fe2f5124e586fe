/* Which of the two kinds of frame are shown: the machine's, and those of a language's runtime. */
#ifndef ANALYSIS_QUERY_FOLDING_H
#define ANALYSIS_QUERY_FOLDING_H

#include "analysis/query/functions.h"

/*
 * The stacks as they are shown, for the caller to free; NULL if that is as they were recorded.
 * Indexes keep their meaning: a stack whose frame is folded away is a copy of its caller.
 */
struct profile_stack *stacks_fold(const struct function_table *table, enum frame_choice choice);

#endif
