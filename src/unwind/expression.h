/* Evaluating the DWARF expressions that call frame information may hold. */
#ifndef UNWIND_EXPRESSION_H
#define UNWIND_EXPRESSION_H

#include "unwind/walk.h"

/* `cfa`, unless it is NULL, is pushed first. Returns STEP_TAKEN, or why there is no value. */
enum stack_end expression_evaluate(struct walk *walk, const struct place *place,
				   const uint64_t *cfa, uint64_t *out);

#endif
