#include "fixture.h"

#include <fcntl.h>

#include "base/file.h"

static void collect_warning(void *context, const char *text)
{
	buffer_printf(context, "%s\n", text);
}

int fixture_setup(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);
	fixture->folder = string_format("%s/hotwait-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	fixture->notifier = (struct notifier){ collect_warning, .context = &fixture->warnings };
	return !mkdtemp(fixture->folder) || chdir(fixture->folder);
}

static void close_binary(struct fixture *fixture)
{
	symbolizer_destroy(TAKE(fixture->symbolizer));
	binary_destroy(TAKE(fixture->binary));
}

int fixture_teardown(void **state)
{
	AUTO(mem_free) struct fixture *fixture = *state;
	close_binary(fixture);
	shell("rm -rf '%s'", fixture->folder);
	free(fixture->folder);
	vector_deinit(&fixture->warnings);
	vector_deinit(&fixture->names);
	return chdir("/");
}

void shell(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(mem_free) char *command = string_vformat(format, args);
	va_end(args);
	if (system(command))
		fail_msg("this failed: %s", command);
}

void require(const char *command)
{
	char quiet[256];
	snprintf(quiet, sizeof(quiet), "(%s) >/dev/null 2>&1", command);
	if (system(quiet)) {
		print_message("this does not work here: %s\n", command);
		skip();
	}
}

void append_to_file(const char *path, const void *bytes, size_t size)
{
	AUTO(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	assert_ok(fd_write_all(fd, bytes, size));
}

void write_program(void)
{
	static const char source[] =
		"int puts(const char *); unsigned long strlen(const char *);\n"
		"#define INLINE static inline __attribute__((always_inline))\n"
		"long table[8], count = 1; __attribute__((cold)) void abort(void);\n"
		"INLINE void inner(const char *text)\n"
		"{\n"
		"  __asm__ volatile(\"1: nop; .pushsection .marker; .dc.a 1b; .popsection\");\n"
		"  table[count] = puts(text);\n"
		"}\n"
		"INLINE void middle(const char *text)\n"
		"{\n"
		"  inner(text); if (count > 7) abort(); }\n"
		"void __outer_internal(const char *) __attribute__((alias(\"outer\")));\n"
		"__attribute__((noinline)) void outer(const char *text)\n"
		"{\n"
		"  static volatile int calls;\n"
		"  calls += strlen(text);\n"
		"  middle(text); calls++;\n"
		"}\n"
		"__attribute__((noinline)) static void hidden(const char *a) { outer(a); count++; }\n"
		"int main(int argc, char **argv) { hidden(*argv); return 0; }\n";
	append_to_file("app.c", source, strlen(source));
}

void fixture_open(struct fixture *fixture, const char *name, const struct debug_search *search)
{
	close_binary(fixture);
	AUTO(mem_free) char *path = string_format("%s/%s", fixture->folder, name);
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_ok(binary_open(fd, name, &fixture->binary));
	struct debug_search chosen =
		search ? *search : (struct debug_search){ path, .root_fd = -1 };
	chosen.notifier = &fixture->notifier;
	fixture->symbolizer = symbolizer_create(fixture->binary, &chosen);
}

uint64_t fixture_marker(const struct fixture *fixture)
{
	struct binary_bytes bytes = { 0 };
	assert_true(binary_section(fixture->binary, ".marker", &bytes));
	struct cursor c = binary_cursor(fixture->binary, bytes);
	return cursor_word(&c, fixture->binary->word_size);
}

const char *fixture_names(struct fixture *fixture, uint64_t address)
{
	struct resolved_code code = { 0 };
	fixture->names.count = 0;
	if (symbolizer_resolve(fixture->symbolizer, address, RESOLVE_LINES, &code))
		for (size_t i = 0; i < code.level_count; i++)
			buffer_printf(&fixture->names, "%s%s", i ? ">" : "", code.levels[i].name);
	return buffer_text(&fixture->names);
}

void assert_warned(struct fixture *fixture, const char *words)
{
	if (!strstr(buffer_text(&fixture->warnings), words))
		fail_msg("wanted a warning with '%s', got: %s", words,
			 buffer_text(&fixture->warnings));
}
