/* Rules for code without a table that cannot be traced to its return, from its prologue. */
#ifndef UNWIND_PROLOGUE_H
#define UNWIND_PROLOGUE_H

#include "unwind/rule.h"

/* `pc` is link-time; on ARM, bit 0 marks Thumb code. False if no prologue leads there. */
bool prologue_row(struct unwind_table *table, uint64_t pc, bool is_return, struct row *out);

#endif
