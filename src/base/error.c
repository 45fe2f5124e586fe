#include "base/error.h"

#include <string.h>

/* The text that the calling function's variable arguments make. */
#define FORMATTED(format)                                    \
	({                                                   \
		va_list args_;                               \
		va_start(args_, format);                     \
		char *text_ = string_vformat(format, args_); \
		va_end(args_);                               \
		text_;                                       \
	})

struct error *error_create(const char *format, ...)
{
	struct error *err = NEW(struct error);
	err->message = FORMATTED(format);
	return err;
}

struct error *error_usage(const char *format, ...)
{
	struct error *err = NEW(struct error);
	err->message = FORMATTED(format);
	err->usage = true;
	return err;
}

struct error *error_from_errno(int errnum, const char *format, ...)
{
	AUTO(mem_free) char *doing = FORMATTED(format);
	struct error *err = error_create("%s: %s", doing, strerror(errnum));
	err->errnum = errnum;
	return err;
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	AUTO(mem_free) char *doing = FORMATTED(format);
	AUTO(mem_free) char *cause = err->message;
	err->message = string_format("%s: %s", doing, cause);
	return err;
}

struct error *error_advise(struct error *err, const char *format, ...)
{
	AUTO(mem_free) char *earlier = err->remedy;
	err->remedy = FORMATTED(format);
	return err;
}

char *error_take_text(struct error *err)
{
	char *text = err->remedy ? string_format("%s; %s", err->message, err->remedy) :
				   TAKE(err->message);
	error_destroy(err);
	return text;
}

void error_destroy(struct error *err)
{
	if (!err)
		return;
	free(err->message);
	free(err->remedy);
	free(err);
}
