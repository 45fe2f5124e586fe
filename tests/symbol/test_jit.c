/* Perf maps and jitdump files, as they grow. */
#include <fcntl.h>

#include "base/random.h"
#include "fixture.h"
#include "symbol/jit.h"
#include "symbol/jit_name.h"

#define NOW 1000

static void append_text(const char *text)
{
	append_to_file("code", text, strlen(text));
}

static struct jit_table *open_table(struct fixture *fixture, enum jit_format format)
{
	append_text("");
	return jit_table_create(format, open("code", O_RDONLY | O_CLOEXEC), "code",
				&fixture->notifier);
}

static const char *name_at(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *code = jit_table_find(table, address, time_ns);
	return code ? code->function.name : "";
}

TEST(map_however_written)
{
	struct fixture *fixture = *state;
	AUTO(jit_table_release) struct jit_table *table = open_table(fixture, JIT_PERF_MAP);
	append_text(
		"1000 10 one\r\n\r\n0x00000000000020A0 0X1F void two(int, long) \n\n3000\t10\tthr");
	jit_table_read(table, 10, 10, false);
	assert_string_equal(name_at(table, 0x100f, 0), "one");
	assert_string_equal(name_at(table, 0x1010, 0), "");
	assert_string_equal(name_at(table, 0x20be, 0), "void two(int, long)");
	assert_string_equal(name_at(table, 0x3000, 0), "");

	append_text("ee\n5000 10 five\r4000 10 four");
	jit_table_read(table, 20, 20, true);
	assert_string_equal(name_at(table, 0x3000, 0), "three");
	assert_string_equal(name_at(table, 0x4000, 0), "four");
	assert_string_equal(name_at(table, 0x5000, 0), "five");
	assert_int_equal(fixture->warnings.count, 0);
}

TEST(map_with_nonsense)
{
	struct fixture *fixture = *state;
	AUTO(jit_table_release) struct jit_table *table = open_table(fixture, JIT_PERF_MAP);
	append_text(
		"1000 10 one\nhello\n0 ffffffffffffffff all\n11112222333344445 1 x\n2000 10 two\n");
	jit_table_read(table, 10, 10, true);
	assert_string_equal(name_at(table, 0x2000, 10), "two");
	assert_string_equal(name_at(table, 0x5000, 10), "");
	assert_warned(fixture, "code: byte 12: ");
}

TEST(map_reuses_and_rewrites)
{
	AUTO(jit_table_release) struct jit_table *table = open_table(*state, JIT_PERF_MAP);
	append_text("1000 100 old\n");
	jit_table_read(table, 10, 5, false);
	append_text("1010 10 new\n");
	jit_table_read(table, 100, 50, false);
	assert_string_equal(name_at(table, 0x1010, 0), "old");
	assert_string_equal(name_at(table, 0x1010, 49), "old");
	assert_string_equal(name_at(table, 0x1010, 50), "new");

	shell("echo 1010 10 written afresh, and longer than before > code");
	jit_table_read(table, 200, 200, false);
	assert_string_equal(name_at(table, 0x1010, 199), "new");
	assert_string_equal(name_at(table, 0x1010, 200), "written afresh, and longer than before");
}

TEST(map_of_many_blocks)
{
	AUTO(jit_table_release) struct jit_table *table = open_table(*state, JIT_PERF_MAP);
	for (unsigned int batch = 0, count = 40000; count; batch++, count /= 20) {
		AUTO(vector_deinit) struct buffer text = { 0 };
		for (unsigned int i = count; i--;)
			buffer_printf(&text, "%x 10 f%u_%u\n", (i + 1) * 16, batch, i);
		append_text(buffer_text(&text));
		jit_table_read(table, batch + 1, batch + 1, false);
	}
	assert_string_equal(name_at(table, 16 * 40000, NOW), "f0_39999");
	assert_string_equal(name_at(table, 16 * 101, NOW), "f1_100");
	assert_string_equal(name_at(table, 16, NOW), "f3_0");
}

#define PUT(out, size, ...)                                         \
	do {                                                        \
		const uint64_t values_[] = { __VA_ARGS__ };         \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(values_); i_++) \
			buffer_append_le(out, values_[i_], size);   \
	} while (0)

static void put_load(struct buffer *out, uint64_t time_ns, uint64_t address, const char name[4])
{
	PUT(out, 4, 0, 56 + 4 + 8);
	PUT(out, 8, time_ns, 0, address, address, 8, time_ns);
	buffer_append(out, name, 4);
	buffer_append(out, "machine", 8);
}

/* "one" with two lines; "two" in its place; and "two" moved away. */
static void put_dump(struct buffer *out)
{
	PUT(out, 4, 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0);
	PUT(out, 4, 2, 32 + 20 + 18);
	PUT(out, 8, 100, 0x1000, 2, 0x1000, 7);
	buffer_append(out, "a.x", 4);
	PUT(out, 8, 0x1004, 9);
	buffer_append(out, "\xff", 2);
	put_load(out, 100, 0x1000, "one");
	PUT(out, 4, 99, 16, 0, 0); /* a kind from the future */
	put_load(out, 200, 0x1000, "two");
	PUT(out, 4, 1, 64);
	PUT(out, 8, 300, 0, 0x2000, 0x1000, 0x2000, 8, 200);
}

TEST(dump_byte_by_byte)
{
	struct fixture *fixture = *state;
	AUTO(jit_table_release) struct jit_table *table = open_table(fixture, JIT_DUMP);
	AUTO(vector_deinit) struct buffer dump = { 0 };
	put_dump(&dump);
	unsigned int complete = 0;
	for (size_t i = 0; i < dump.count; i++) {
		append_to_file("code", &dump.items[i], 1);
		jit_table_read(table, NOW, NOW, false);
		complete += !jit_table_lags(table);
	}
	assert_int_equal(complete, 6);
	assert_string_equal(name_at(table, 0x1007, 199), "one");
	assert_string_equal(name_at(table, 0x1007, 200), "two");
	assert_string_equal(name_at(table, 0x2000, 300), "two");

	const struct jit_code *one = jit_table_find(table, 0x1000, 100);
	assert_string_equal((const char *)dump.items + one->bytes_offset, "machine");
	assert_int_equal(jit_table_describe(table, one, 0x1003).line, 7);
	assert_int_equal(jit_table_describe(table, one, 0x1004).line, 9);
	assert_string_equal(jit_table_describe(table, one, 0x1004).file, "a.x");
	assert_int_equal(fixture->warnings.count, 0);
}

TEST(lines_with_a_garbled_path_are_dropped)
{
	AUTO(jit_table_release) struct jit_table *table = open_table(*state, JIT_DUMP);
	AUTO(vector_deinit) struct buffer dump = { 0 };
	PUT(&dump, 4, 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0);
	PUT(&dump, 4, 2, 32 + 16 + 24);
	PUT(&dump, 8, 100, 0x1000, 1, 0x1000, 7, 0xdccb, 0xa47612f08580f6ae);
	buffer_append(&dump, "/app.js", 8);
	put_load(&dump, 100, 0x1000, "one");
	append_to_file("code", dump.items, dump.count);
	jit_table_read(table, NOW, NOW, true);
	const struct jit_code *one = jit_table_find(table, 0x1000, 100);
	assert_non_null(one);
	assert_int_equal(jit_table_describe(table, one, 0x1000).line, 0);
}

TEST(damaged_dump)
{
	struct fixture *fixture = *state;
	AUTO(vector_deinit) struct buffer dump = { 0 };
	put_dump(&dump);
	PUT(&dump, 4, 0, 0, 0, 0);
	struct random random = { 1 };
	for (int round = 0; round < 500; round++) {
		AUTO(mem_free) uint8_t *bytes = mem_copy(dump.items, dump.count);
		if (round)
			bytes[random_below(&random, dump.count)] = (uint8_t)random_next(&random);
		unlink("code");
		append_to_file("code", bytes, dump.count);
		AUTO(jit_table_release) struct jit_table *table = open_table(fixture, JIT_DUMP);
		jit_table_read(table, NOW, NOW, true);
		const struct jit_code *code = jit_table_find(table, 0x1004, 100);
		if (code)
			assert_non_null(jit_table_describe(table, code, 0x1004).file);
		if (!round) {
			assert_string_equal(name_at(table, 0x1000, 100), "one");
			assert_warned(fixture, "code: byte 326: the record has an impossible size");
		}
	}
}

TEST(versions_share_a_name)
{
	static const char *const rows[][3] = {
		{ "JS:~fib /app/f.js:1:13", "fib f.js:1:13", "/app/f.js" },
		{ "JS:*fib /app/f.js:1:13", "fib f.js:1:13", "/app/f.js" },
		{ "LazyCompile:^get size file:///my app/l.mjs:3", "get size l.mjs:3",
		  "/my app/l.mjs" },
		{ "JS:+ node:fs:20:1", "(anonymous) node:fs:20:1", "node:fs" },
		{ "JS:*", "(anonymous)", "" },
		{ "RegExp:*a+", "RegExp:*a+", "" },
		{ "py::A.f:/app/a.py", "py::A.f:/app/a.py", "/app/a.py" },
		{ "void [app] A::F()[OptimizedTier1]", "void [app] A::F()", "" },
		{ "int[] A.f(int[])", "int[] A.f(int[])", "" },
		{ "_ZN1A1fEv", "A::f", "" },
	};
	AUTO(string_table_deinit) struct string_table strings = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct source_level level = jit_name_parse(&strings, rows[i][0]);
		assert_string_equal(level.name, rows[i][1]);
		assert_string_equal(level.declared_file, rows[i][2]);
	}
}

RUN_TESTS(FIXTURE_TEST(map_however_written), FIXTURE_TEST(map_with_nonsense),
	  FIXTURE_TEST(map_reuses_and_rewrites), FIXTURE_TEST(map_of_many_blocks),
	  FIXTURE_TEST(dump_byte_by_byte), FIXTURE_TEST(damaged_dump),
	  FIXTURE_TEST(lines_with_a_garbled_path_are_dropped),
	  cmocka_unit_test(versions_share_a_name))
