/* Which function is which: namesakes, the pieces of one function, and folded code. */
#include "base/file.h"
#include "fixture.h"
#include "symbol/demangle.h"

TEST(parameters)
{
	static const char *const pairs[][2] = {
		{ "_Z5parsei", "(int)" },
		{ "_ZNK4shop4Cart4sizeEv.isra.0", "() const" },
		{ "_Z4callPFviE", "(void (*)(int))" },
		{ "_ZZ4mainENKUlvE_clEv", "() const" },
		{ "_ZZ4mainE5count", "" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "" },
		{ "parse", "" },
	};
	AUTO(string_table_deinit) struct string_table strings = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_string_equal(demangle_parameters(&strings, pairs[i][0]), pairs[i][1]);
	assert_true(name_has_internal_linkage("_ZL6helperv"));
	assert_true(name_has_internal_linkage("_ZN4shopL5checkEv"));
	assert_true(name_has_internal_linkage("_ZN12_GLOBAL__N_15checkEv"));
	assert_false(name_has_internal_linkage("_ZN4Lock4LoadEv"));
}

static void write_file(const char *path, const char *text)
{
	append_to_file(path, text, strlen(text));
}

/* What lies at the `nth` symbol of this name, from 1, in the order of addresses. */
static struct resolved_code resolve_symbol(struct fixture *fixture, const char *name, int nth)
{
	shell("nm -n app | awk '$3 == \"%s\" { print $1 }' | sed -n %dp > address", name, nth);
	char text[32];
	assert_true(file_read_small(text, sizeof(text), "address") > 0);
	struct resolved_code code;
	assert_true(symbolizer_resolve(fixture->symbolizer, strtoull(text, NULL, 16), RESOLVE_LINES,
				       &code));
	return code;
}

static const char *origin_of(struct fixture *fixture, const char *name, int nth)
{
	return resolve_symbol(fixture, name, nth).levels[0].origin;
}

TEST(cold_parts_go_with_their_own_function)
{
	struct fixture *fixture = *state;
	shell("mkdir a b");
	write_file("work.h", "void exit(int); __attribute__((cold)) int puts(const char *);\n"
			     "#define WORK __attribute__((noipa)) void work(int n) "
			     "{ if (n == __COUNTER__) { puts(__FILE__); exit(n); } }\n");
	write_file("a/util.c", "#include \"../work.h\"\nstatic WORK\nvoid a(int n) { work(n); }\n");
	write_file("b/util.c", "#include \"../work.h\"\nstatic WORK\nvoid b(int n) { work(n); }\n");
	write_file("main.c", "#include \"work.h\"\nWORK\nint main(int n, char **v) { work(n); }\n");
	static const char *const builds[] = { "-g", "-g0",
					      "-g0 -fvisibility=hidden -shared -fPIC" };
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		shell("gcc -O2 -freorder-blocks-and-partition %s -o app a/util.c b/util.c main.c",
		      builds[i]);
		require("nm app | grep work.cold");
		fixture_open(fixture, "app", NULL);
		for (int nth = 1; nth <= 3; nth++) {
			const char *origin = origin_of(fixture, "work", nth);
			assert_string_equal(origin_of(fixture, "work.cold", nth), origin);
			assert_string_not_equal(origin_of(fixture, "work", nth % 3 + 1), origin);
		}
	}
}

#define TWIN(name) "__attribute__((noinline)) int " name "(int n)\n{\n\treturn n * n + 7;\n}\n"
#define TWIN_LINES 4

static void check_folded(struct fixture *fixture, const char *compiler)
{
	shell("%s -O2 -g -ffunction-sections -Wl,--icf=all -o app app.c", compiler);
	fixture_open(fixture, "app", NULL);
	struct resolved_code code = resolve_symbol(fixture, "first", 1);
	const struct source_level *level = code.levels;
	bool is_first = text_equal(level->name, "first");
	assert_int_equal(code.folded_count, 1);
	assert_string_equal(code.folded_names, is_first ? "second" : "first");
	assert_in_range(level->line - (is_first ? 0 : TWIN_LINES), 1, TWIN_LINES);
	assert_int_equal(resolve_symbol(fixture, "main", 1).folded_count, 0);
}

TEST(folded_code_has_the_name_and_line_of_one_function)
{
	require("ld.gold --version && ld.lld --version && clang --version");
	write_file(
		"app.c",
		TWIN("first") TWIN(
			"second") "int main(int n, char **v) { return first(n) + second(n + 1); }\n"
				  "int weak(int, char **) __attribute__((weak, alias(\"main\")));\n"
				  "int __reserved(int, char **) __attribute__((alias(\"main\")));\n");
	check_folded(*state, "gcc -fno-ipa-icf -fuse-ld=gold");
	check_folded(*state, "gcc -fno-ipa-icf -fuse-ld=lld");
	check_folded(*state, "clang -fuse-ld=lld");
}

TEST(split_dwarf_with_type_units)
{
	struct fixture *fixture = *state;
	write_program();
	write_file("app.c", "struct First { int n; } first;\nstruct Second { long n; } second;\n");
	for (int version = 4; version <= 5; version++) {
		shell("gcc -O2 -gdwarf-%d -gsplit-dwarf -fdebug-types-section -o app app.c",
		      version);
		fixture_open(fixture, "app", NULL);
		assert_string_equal(fixture_names(fixture, fixture_marker(fixture)),
				    "outer>middle>inner");
		assert_string_equal(buffer_text(&fixture->warnings), "");
	}
}

/* Each function's bounds, as a copy that has neither its symbol nor an unwind table gives them. */
static void check_starts(struct fixture *fixture, const char *compiler)
{
	static const char *const names[] = { "called", "after_export", "pointed_to", "last" };
	shell("%s -O1 -fno-toplevel-reorder -fno-asynchronous-unwind-tables -fno-unwind-tables "
	      "-shared -fPIC -nostdlib -o app app.c",
	      compiler);
	fixture_open(fixture, "app", NULL);
	uint64_t starts[ARRAY_SIZE(names)], ends[ARRAY_SIZE(names)];
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct resolved_code code = resolve_symbol(fixture, names[i], 1);
		starts[i] = code.address;
		ends[i] = code.address + code.size;
	}
	shell("%s -O1 -fno-toplevel-reorder -fno-asynchronous-unwind-tables -fno-unwind-tables "
	      "-shared -fPIC -nostdlib -s -o stripped app.c",
	      compiler);
	fixture_open(fixture, "stripped", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint64_t start, end;
		assert_true(symbolizer_find_bounds(fixture->symbolizer, ends[i] - 1, &start, &end));
		assert_int_equal(start, starts[i]);
	}
}

TEST(functions_without_symbols_or_tables)
{
	write_file("app.c", "#define F(name) __attribute__((noipa)) int name(int n) "
			    "{ while (n % 7) n = n * 3 + 1; return n; }\n"
			    "F(exported) static F(after_export) static F(called)\n"
			    "static F(pointed_to) static F(last)\n"
			    "int (*table[])(int) = { pointed_to, after_export };\n"
			    "int entry(int n) { return called(n) + last(n); }\n");
	check_starts(*state, "gcc");
	require("aarch64-linux-gnu-gcc --version");
	check_starts(*state, "aarch64-linux-gnu-gcc");
}

RUN_TESTS(FIXTURE_TEST(functions_without_symbols_or_tables), cmocka_unit_test(parameters),
	  FIXTURE_TEST(cold_parts_go_with_their_own_function),
	  FIXTURE_TEST(folded_code_has_the_name_and_line_of_one_function),
	  FIXTURE_TEST(split_dwarf_with_type_units))
