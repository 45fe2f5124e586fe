/* A damaged binary costs its own names, and nothing more. */
#include <fcntl.h>

#include "base/file.h"
#include "base/random.h"
#include "fixture.h"
#include "symbol/elf_image.h"

#define MUTATIONS 1500

static void open_built(struct fixture *fixture, const char *flags)
{
	write_program();
	shell("gcc -O2 -g %s -o app app.c && rm app.c", flags);
	fixture_open(fixture, "app", NULL);
}

/* Overwrites bytes of a section, as it is stored, and opens the binary again. */
static void spoil(struct fixture *fixture, const char *name, uint64_t offset, size_t size)
{
	const struct elf_section *section = elf_section_named(fixture->binary, name);
	AUTO(fd_close) int fd = open("app", O_WRONLY | O_CLOEXEC);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(pwrite(fd, "\x7f", 1, (off_t)(section->file_offset + offset + i)),
				 1);
	fixture_open(fixture, "app", NULL);
}

static void assert_costs_only_lines(struct fixture *fixture, const char *warning)
{
	assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "outer");
	assert_warned(fixture, warning);
}

TEST(damaged_unit)
{
	open_built(*state, "");
	spoil(*state, ".debug_info", 4, 8);
	assert_costs_only_lines(*state, "app: byte 0 of .debug_info");
}

TEST(damaged_line_table)
{
	struct fixture *fixture = *state;
	open_built(fixture, "");
	spoil(fixture, ".debug_line", 4, 2);
	assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "outer>middle>inner");
	assert_warned(fixture, "app: byte 0 of .debug_line");
}

TEST(damaged_compression)
{
	open_built(*state, "-gz=zlib");
	spoil(*state, ".debug_info", 24, 8);
	assert_costs_only_lines(*state, "app: .debug_info at byte ");
}

TEST(impossible_decompressed_size)
{
	open_built(*state, "-gz=zlib");
	spoil(*state, ".debug_info", 4, 12);
	assert_costs_only_lines(*state, "compressed bytes cannot hold");
}

TEST(truncated_while_open)
{
	struct fixture *fixture = *state;
	open_built(fixture, "");
	uint64_t marker = fixture_marker(fixture);
	struct binary_bytes code;
	assert_true(binary_bytes_at(fixture->binary, marker, &code));
	assert_false(binary_was_overwritten(fixture->binary));

	assert_int_equal(truncate("app", 0), 0);
	assert_int_equal(code.data[0], 0);
	assert_string_equal(fixture_names(fixture, marker), "");
	assert_warned(fixture, "app was overwritten");
}

TEST(overwritten_while_open)
{
	struct fixture *fixture = *state;
	open_built(fixture, "");
	uint64_t marker = fixture_marker(fixture);
	write_program();
	shell("sed -i s/outer/other/g app.c && gcc -O2 -g -o new app.c && cat new > app");
	assert_string_equal(fixture_names(fixture, marker), "");
}

/* Asks every kind of question, and says whether the marker still has its name. */
static bool survives(const uint8_t *bytes, size_t size, uint64_t marker)
{
	AUTO(binary_release) struct binary *binary = NULL;
	if (error_discard(binary_open_memory(bytes, size, "app", &binary)))
		return false;
	AUTO(symbolizer_release) struct symbolizer *symbolizer =
		symbolizer_create(binary, &(struct debug_search){ .root_fd = -1 });
	struct resolved_code code;
	const char *name;
	uint64_t offset;
	for (uint64_t address = marker & ~UINT64_C(0xfff); address < marker + 64; address += 16)
		symbolizer_resolve(symbolizer, address, RESOLVE_LINES, &code);
	symbolizer_resolve_data(symbolizer, marker, &name, &offset);
	return symbolizer_resolve(symbolizer, marker, RESOLVE_LINES, &code) &&
	       text_equal(code.levels[0].name, "outer");
}

TEST(random_damage)
{
	struct fixture *fixture = *state;
	open_built(fixture, "-Wl,-z,noseparate-code,-z,norelro");
	uint64_t marker = fixture_marker(fixture);
	AUTO(vector_deinit) struct buffer file = { 0 };
	assert_ok(file_read_all("app", SIZE_MAX / 2, &file));

	struct random random = { 1 };
	unsigned int named = 0;
	for (unsigned int round = 0; round < MUTATIONS; round++) {
		AUTO(mem_free) uint8_t *bytes = mem_copy(file.items, file.count);
		for (int i = 0; i < 8; i++)
			bytes[random_below(&random, file.count)] = (uint8_t)random_next(&random);
		named += survives(bytes, file.count, marker);
	}
	/* Few bytes matter to any one name. */
	assert_true(named > MUTATIONS * 3 / 4);
	for (size_t size = 0; size < file.count; size += 7)
		assert_false(survives(file.items, size, marker));
}

RUN_TESTS(FIXTURE_TEST(damaged_unit), FIXTURE_TEST(damaged_line_table),
	  FIXTURE_TEST(damaged_compression), FIXTURE_TEST(impossible_decompressed_size),
	  FIXTURE_TEST(truncated_while_open), FIXTURE_TEST(overwritten_while_open),
	  FIXTURE_TEST(random_damage))
