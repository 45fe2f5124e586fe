#include "lib/failure.h"

#include <errno.h>
#include <hotwait.h>
#include <setjmp.h>

static __thread char last_error[512];
static __thread jmp_buf *innermost_guard;

const char *hotwait_last_error(void)
{
	return last_error;
}

int failure_set(int errnum, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(last_error, sizeof(last_error), format, args);
	va_end(args);
	errno = errnum;
	return -1;
}

/* The library allocates only under a guard. What the work held at that moment is leaked. */
void mem_exhausted(void)
{
	longjmp(*innermost_guard, 1);
}

int failure_guard(struct error *(*work)(void *context), void *context)
{
	jmp_buf guard, *const outer = innermost_guard;
	if (setjmp(guard)) {
		innermost_guard = outer;
		return failure_set(ENOMEM, "out of memory");
	}
	innermost_guard = &guard;
	struct error *err = work(context);
	innermost_guard = outer;
	if (!err)
		return 0;

	int errnum = err->errnum ?: EINVAL;
	failure_set(errnum, "%s%s%s", err->message, err->remedy ? "; " : "", err->remedy ?: "");
	error_destroy(err);
	errno = errnum;
	return -1;
}
