/* From a runtime's name for one compilation of a function to a name for the function. */
#ifndef SYMBOL_JIT_NAME_H
#define SYMBOL_JIT_NAME_H

#include "base/intern.h"
#include "symbol/resolved.h"

/* With its file and line, where the name tells them. `strings` owns the result's. */
struct source_level jit_name_parse(struct string_table *strings, const char *name);

#endif
