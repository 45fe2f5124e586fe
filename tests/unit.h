/* What every unit test includes. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/text.h"

#define TEST(name) static void name(void **state)

#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

static inline void assert_ok(struct error *err)
{
	if (err) {
		fail_msg("unexpected error: %s", err->message);
		abort(); /* not reached; the static analyser cannot tell */
	}
}

/* That `err` is an error whose message holds `words`. Destroys it. */
static inline void assert_fails(struct error *err, const char *words)
{
	if (!err || !strstr(err->message, words))
		fail_msg("wanted an error with '%s', got: %s", words, err ? err->message : "none");
	error_destroy(err);
}

#endif
