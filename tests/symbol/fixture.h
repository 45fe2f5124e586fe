/* What the symbol tests share: an empty working folder, a shell, and one small program. */
#ifndef TESTS_SYMBOL_FIXTURE_H
#define TESTS_SYMBOL_FIXTURE_H

#include "../unit.h"
#include "symbol/symbolizer.h"

struct fixture {
	char *folder; /* the current one, during a test */
	struct notifier notifier;
	struct buffer warnings; /* a line each */
	struct buffer names;
	struct binary *binary;
	struct symbolizer *symbolizer;
};

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)

/* Fails the test unless the command succeeds. */
PRINTF_LIKE(1, 2) void shell(const char *format, ...);
/* Skips the test unless the command succeeds. */
void require(const char *command);
void append_to_file(const char *path, const void *bytes, size_t size);

/*
 * Writes app.c. Its function `outer` has `middle` inlined, which has `inner` inlined. The section
 * ".marker" holds the address of an instruction of `inner`.
 */
void write_program(void);
enum {
	LINE_INNER = 4,
	LINE_MARKER = 6,
	LINE_CALLS_INNER = 11,
	LINE_OUTER = 13,
	LINE_CALLS_MIDDLE = 17
};

/* Opens a binary in the folder, in place of any before. `search` may be NULL. */
void fixture_open(struct fixture *fixture, const char *name, const struct debug_search *search);
uint64_t fixture_marker(const struct fixture *fixture);
/* The names at an address, joined by ">"; "" if there are none. Valid until the next call. */
const char *fixture_names(struct fixture *fixture, uint64_t address);

void assert_warned(struct fixture *fixture, const char *words);

#endif
