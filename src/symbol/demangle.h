/* From the name that the linker saw to the name that the programmer wrote. */
#ifndef SYMBOL_DEMANGLE_H
#define SYMBOL_DEMANGLE_H

#include "base/buffer.h"
#include "base/intern.h"

/* Whether it looks like a C++ or Rust name. */
bool name_is_mangled(const char *name);
/* Whether a mangled name is that of something static, or in an anonymous namespace. */
bool name_has_internal_linkage(const char *name);

/*
 * Appends the readable name: C++ without its parameter list, Rust without its hash, and anything
 * without a symbol version or the suffix of a compiler's clone, such as ".constprop.0" or ".cold".
 */
void demangle_append(struct buffer *out, const char *name);
/* The same, as a string that `strings` owns. */
const char *demangle_intern(struct string_table *strings, const char *name);
/* What a C++ name's readable form leaves out, such as "(int) const"; else "". */
const char *demangle_parameters(struct string_table *strings, const char *name);

#endif
