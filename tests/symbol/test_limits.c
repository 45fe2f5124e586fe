/* Debug information that unpacks too far, or is cut off while in use, costs only itself. */
#include <zstd.h>

#include "fixture.h"
#include "symbol/inflate.h"
#include "tests/memory_cap.h"

static void build(const char *then)
{
	write_program();
	shell("gcc -O2 -g -o app app.c && rm app.c && %s", then);
}

static int teardown(void **state)
{
	return lift_memory_cap(state) || fixture_teardown(state);
}

#define LIMIT_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, teardown)

/* A zstd frame of zeros: each block of 128 KiB takes four bytes. */
static void append_zeros(struct buffer *out, uint64_t size)
{
	buffer_append_le(out, ZSTD_MAGICNUMBER, 4);
	buffer_append_le(out, 0x3800, 2); /* a window of one block */
	for (uint64_t blocks = size / ZSTD_BLOCKSIZE_MAX; blocks--;)
		buffer_append_le(out, ZSTD_BLOCKSIZE_MAX << 3 | 1 << 1 | !blocks, 4);
}

TEST(a_section_that_unpacks_too_far)
{
	AUTO(vector_deinit) struct buffer stored = { 0 };
	append_zeros(&stored, 1024 * MIB);
	cap_memory(16 * MIB);
	const uint8_t *data;
	size_t size;
	struct inflater *honest =
		inflater_create(INFLATE_ZSTD, stored.items, stored.count, 1024 * MIB);
	assert_fails(inflater_fill(honest, UINT64_MAX, &data, &size), "bytes cannot hold");
	inflater_destroy(honest);

	struct inflater *modest = inflater_create(INFLATE_ZSTD, stored.items, stored.count, MIB);
	assert_ok(inflater_fill(modest, UINT64_MAX, &data, &size));
	assert_int_equal(size, MIB);
	inflater_destroy(modest);
}

TEST(mini_debug_info_that_unpacks_too_far)
{
	struct fixture *fixture = *state;
	require("xz --version");
	build("head -c 32M /dev/zero | xz -0 > mini.xz && strip app && "
	      "objcopy --add-section .gnu_debugdata=mini.xz app");
	cap_memory(16 * MIB);
	fixture_open(fixture, "app", NULL);
	assert_string_not_equal(fixture_names(fixture, fixture_marker(fixture)), "outer");
	assert_warned(fixture, "it unpacks to more than the limit of");
}

TEST(a_debug_file_truncated_while_open)
{
	struct fixture *fixture = *state;
	static const char *const compressions[] = { "none", "zlib" };
	for (size_t i = 0; i < ARRAY_SIZE(compressions); i++) {
		build("objcopy --only-keep-debug app app.debug && strip -g app");
		shell("objcopy --compress-debug-sections=%s app.debug && "
		      "objcopy --add-gnu-debuglink=app.debug app",
		      compressions[i]);
		fixture_open(fixture, "app", NULL);
		uint64_t marker = fixture_marker(fixture);
		assert_string_equal(fixture_names(fixture, marker), "outer>middle>inner");

		assert_int_equal(truncate("app.debug", 0), 0);
		for (uint64_t address = marker - 256; address < marker + 256; address++)
			fixture_names(fixture, address);
		const char *names = fixture_names(fixture, marker);
		assert_true(text_starts_with("outer>middle>inner", names));
	}
}

RUN_TESTS(LIMIT_TEST(a_section_that_unpacks_too_far),
	  LIMIT_TEST(mini_debug_info_that_unpacks_too_far),
	  LIMIT_TEST(a_debug_file_truncated_while_open))
