/* The names of this architecture's system calls. */
#ifndef EVENT_SYSCALL_NAMES_H
#define EVENT_SYSCALL_NAMES_H

#include "base/error.h"
#include "base/text.h"

/* Appends, once each, the calls that a name, a number or a shell pattern stands for. */
struct error *syscall_numbers(const char *pattern, struct id_list *numbers);

/* Its number as text, for one that is newer than our headers. */
struct short_text syscall_name(uint32_t number);
/* NULL for a number that has no name. */
const char *syscall_known_name(uint32_t number);

#endif
