/*
 * A fallible function returns `struct error *`: NULL on success, else an error that the caller
 * owns. Callers add what they were doing on the way up, and the command line prints it once.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#include "base/memory.h"

struct error {
	char *message; /* what failed and why: one line, no full stop */
	char *remedy; /* the smallest fix, or NULL: like the message, a clause in lower case */
	int errnum; /* the errno behind it, or 0 */
	bool usage; /* the request itself was wrong */
};

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result))

RETURNS_ERROR PRINTF_LIKE(1, 2) struct error *error_create(const char *format, ...);
RETURNS_ERROR PRINTF_LIKE(1, 2) struct error *error_usage(const char *format, ...);
/* "<format>: <strerror(errnum)>" */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_from_errno(int errnum, const char *format, ...);
/* "<format>: <message>". Takes `err` and returns it. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *err, const char *format,
							 ...);
/* Sets the remedy. Takes `err` and returns it. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *error_advise(struct error *err, const char *format,
							   ...);
/* Its message and its remedy as one line, which the caller frees. Destroys `err`. */
char *error_take_text(struct error *err);
void error_destroy(struct error *err);
DEFINE_RELEASE(error)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                               \
	do {                                    \
		struct error *failed_ = (call); \
		if (failed_)                    \
			return failed_;         \
	} while (0)

/* Whether `err` is an error, which it destroys: for callers that have another way to go on. */
static inline bool error_discard(struct error *err)
{
	bool failed = err;
	error_destroy(err);
	return failed;
}

#endif
