/* How the library's entry points fail. */
#ifndef LIB_FAILURE_H
#define LIB_FAILURE_H

#include "base/error.h"

/* Sets errno and this thread's last error, without allocating. Returns -1. */
PRINTF_LIKE(2, 3) int failure_set(int errnum, const char *format, ...);

/*
 * Runs `work`, and turns its error into a failure. An allocation that fails inside it is a failure
 * too, rather than the end of the program. Returns 0 or -1.
 */
int failure_guard(struct error *(*work)(void *context), void *context);

#endif
