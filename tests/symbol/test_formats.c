/* One program, built and packaged in many ways, always gives the same answer. */
#include <fcntl.h>

#include "fixture.h"

#define DETACH "objcopy --only-keep-debug app app.debug && strip app"
#define LINK_DEBUG_FILE DETACH " && objcopy --add-gnu-debuglink=app.debug app"

static void assert_whole_answer(struct fixture *fixture)
{
	uint64_t marker = fixture_marker(fixture);
	assert_string_equal(fixture_names(fixture, marker), "outer>middle>inner");
	assert_string_equal(buffer_text(&fixture->warnings), "");

	struct resolved_code code;
	assert_true(symbolizer_resolve(fixture->symbolizer, marker, RESOLVE_LINES, &code));
	assert_in_range(marker, code.address, code.address + code.size - 1);
	assert_int_equal(code.levels[0].declared_line, LINE_OUTER);
	assert_int_equal(code.levels[0].line, LINE_CALLS_MIDDLE);
	assert_int_equal(code.levels[1].line, LINE_CALLS_INNER);
	assert_int_equal(code.levels[2].declared_line, LINE_INNER);
	assert_int_equal(code.levels[2].line, LINE_MARKER);
	for (size_t i = 0; i < code.level_count; i++) {
		assert_true(code.levels[i].file[0] == '/' &&
			    text_ends_with(code.levels[i].file, "/app.c"));
		assert_string_equal(code.levels[i].declared_file, code.levels[i].file);
	}
	assert_true(symbolizer_status(fixture->symbolizer).has_lines);
	assert_false(symbolizer_status(fixture->symbolizer).stripped);
}

static void build(struct fixture *fixture, const char *compiler, const char *then)
{
	shell("rm -rf ./*");
	write_program();
	shell("%s -O2 -o app app.c && %s", compiler, then);
	fixture_open(fixture, "app", NULL);
}

static void check_builds(struct fixture *fixture, const char *const *compilers, const char *then)
{
	for (; *compilers; compilers++) {
		build(fixture, *compilers, then);
		if (!text_equal(fixture_names(fixture, fixture_marker(fixture)),
				"outer>middle>inner"))
			print_message("built with: %s\n", *compilers);
		assert_whole_answer(fixture);
	}
}

#define CHECK_BUILDS(then, ...) \
	check_builds(*state, (const char *const[]){ __VA_ARGS__, NULL }, then)

TEST(dwarf_versions_and_links)
{
	CHECK_BUILDS("true", "gcc -gdwarf-4", "gcc -gdwarf-5 -no-pie", "gcc -g -gdwarf64",
		     "gcc -g -flto -fPIC -shared", "gcc -g -ffunction-sections");
}

TEST(clang_without_address_ranges)
{
	require("clang --version");
	CHECK_BUILDS("true", "clang -gdwarf-5", "clang -gdwarf-4 -gsplit-dwarf",
		     "clang -gdwarf-5 -gsplit-dwarf");
}

TEST(zlib_sections)
{
	CHECK_BUILDS("true", "gcc -g -gz=zlib");
	CHECK_BUILDS("objcopy --compress-debug-sections=zlib-gnu app", "gcc -g");
}

TEST(zstd_sections)
{
	require("objcopy --help | grep zstd");
	CHECK_BUILDS("objcopy --compress-debug-sections=zstd app", "gcc -g");
}

TEST(split_dwarf)
{
	CHECK_BUILDS("true", "gcc -gdwarf-4 -gsplit-dwarf", "gcc -gdwarf-5 -gsplit-dwarf");

	struct fixture *fixture = *state;
	build(fixture, "gcc -g -gsplit-dwarf", "rm *.dwo");
	assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "outer");
	assert_warned(fixture, ".dwo is missing");

	/* libdw would open this itself, and wait for ever. */
	build(fixture, "gcc -g -gsplit-dwarf", "name=$(echo *.dwo) && rm $name && mkfifo $name");
	assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "outer");
}

TEST(split_dwarf_package)
{
	require("dwp --version");
	CHECK_BUILDS("dwp -e app && rm *.dwo", "gcc -gdwarf-4 -gsplit-dwarf");
}

TEST(debug_link)
{
	CHECK_BUILDS(LINK_DEBUG_FILE, "gcc -g", "gcc -g -Wl,--build-id=none");
	CHECK_BUILDS(LINK_DEBUG_FILE " && mkdir .debug && mv app.debug .debug", "gcc -g");
	struct fixture *fixture = *state;
	assert_true(text_ends_with(symbolizer_status(fixture->symbolizer).debug_path,
				   "/.debug/app.debug"));
}

TEST(debug_file_of_another_build_is_refused)
{
	struct fixture *fixture = *state;
	const char *const compilers[] = { "gcc -g", "gcc -g -Wl,--build-id=none" };
	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		build(fixture, compilers[i], LINK_DEBUG_FILE " && gcc -g -O1 -o app.debug app.c");
		assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "");
		assert_true(symbolizer_status(fixture->symbolizer).stripped);
	}
}

TEST(build_id_folder_in_another_root)
{
	struct fixture *fixture = *state;
	build(fixture, "gcc -g -Wl,--build-id=0xabcdef0123456789",
	      DETACH " && mkdir -p root/usr/lib/debug/.build-id/ab && mv app.debug root && "
		     "ln -s /app.debug root/usr/lib/debug/.build-id/ab/cdef0123456789.debug");
	assert_string_equal(build_id_format(&fixture->binary->build_id).text, "abcdef0123456789");
	AUTO(fd_close) int root_fd = open("root", O_PATH | O_CLOEXEC);
	fixture_open(fixture, "app", &(struct debug_search){ "/bin/app", .root_fd = root_fd });
	assert_whole_answer(fixture);

	shell("mv root/app.debug root/usr/lib/debug/.build-id/ab/cdef0123456789.debug");
	fixture_open(fixture, "app", &(struct debug_search){ .symfs = "root", .root_fd = -1 });
	assert_whole_answer(fixture);
}

TEST(dwz)
{
	require("dwz --version");
	CHECK_BUILDS("cp app twin && dwz -m common.debug app twin && " LINK_DEBUG_FILE,
		     "gcc -gdwarf-4", "gcc -gdwarf-5");
}

TEST(mini_debug_info)
{
	struct fixture *fixture = *state;
	require("xz --version");
	build(fixture, "gcc -g",
	      DETACH " && strip -g app.debug && xz app.debug && "
		     "objcopy --add-section .gnu_debugdata=app.debug.xz app");
	assert_string_equal(fixture_names(fixture, fixture_marker(fixture)), "outer");
	assert_false(symbolizer_status(fixture->symbolizer).stripped);
	assert_false(symbolizer_status(fixture->symbolizer).has_lines);
}

TEST(stripped_code_takes_no_neighbours_name)
{
	struct fixture *fixture = *state;
	uint64_t hidden, marker;
	build(fixture, "gcc -rdynamic -Wl,--hash-style=gnu", "true");
	assert_true(symbolizer_find(fixture->symbolizer, "hidden", &hidden));
	marker = fixture_marker(fixture);
	struct binary_bytes listed, implied;
	assert_true(binary_section(fixture->binary, ".eh_frame", &listed));

	/* Stripped; then without section headers too (e_shoff of either class is zeroed). */
	const char *const steps[] = {
		"strip app",
		sizeof(long) == 8 ?
			"dd if=/dev/zero of=app bs=4 seek=10 count=2 conv=notrunc status=none" :
			"dd if=/dev/zero of=app bs=4 seek=8 count=1 conv=notrunc status=none"
	};
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		shell("%s", steps[i]);
		fixture_open(fixture, "app", NULL);
		assert_string_equal(fixture_names(fixture, marker), "outer");
		assert_string_equal(fixture_names(fixture, hidden), "");
		assert_true(symbolizer_status(fixture->symbolizer).stripped);
		assert_true(binary_section(fixture->binary, ".eh_frame", &implied));
		assert_int_equal(implied.address, listed.address);
	}
	assert_false(binary_section(fixture->binary, ".marker", &implied));
}

TEST(variables_and_kinds_of_binary)
{
	struct fixture *fixture = *state;
	build(fixture, "gcc", "true");
	const char *name;
	uint64_t table, offset;
	assert_true(symbolizer_find(fixture->symbolizer, "table", &table));
	assert_true(symbolizer_resolve_data(fixture->symbolizer, table + 12, &name, &offset));
	assert_string_equal(name, "table");
	assert_int_equal(offset, 12);
	assert_false(symbolizer_resolve_data(fixture->symbolizer, fixture_marker(fixture), &name,
					     &offset));

	assert_true(binary_address_to_offset(fixture->binary, fixture_marker(fixture), &offset));
	struct binary_bytes code;
	assert_true(binary_bytes_at(fixture->binary, fixture_marker(fixture), &code));
	AUTO(fd_close) int fd = open("app", O_RDONLY | O_CLOEXEC);
	uint8_t stored[16];
	assert_int_equal(pread(fd, stored, sizeof(stored), (off_t)offset), sizeof(stored));
	assert_memory_equal(stored, code.data, sizeof(stored));
	assert_string_equal(fixture_names(fixture, fixture->binary->entry_address), "_start");
	assert_true(fixture->binary->is_executable);
	build(fixture, "gcc -shared -fPIC", "true");
	assert_false(fixture->binary->is_executable);
}

/* objdump labels the stubs by other means than ours. */
static void check_stubs(struct fixture *fixture, const char *tools, const char *flags)
{
	AUTO(mem_free) char *compiler = string_format("%sgcc -g %s", tools, flags);
	build(fixture, compiler, "true");
	assert_whole_answer(fixture);
	shell("%sobjdump -d app | sed -n 's/^\\([0-9a-f]*\\) <\\([a-z_]*\\)[@$]plt>:/\\1 \\2/p' >stubs",
	      tools);
	AUTO(stream_close) FILE *stubs = fopen("stubs", "re");
	unsigned long long address;
	int count = 0;
	for (char name[64]; fscanf(stubs, "%llx %63s", &address, name) == 2; count++) {
		AUTO(mem_free) char *wanted = string_format("%s@plt", name);
		assert_string_equal(fixture_names(fixture, address), wanted);
		assert_string_equal(fixture_names(fixture, address + 5), wanted);
	}
	assert_true(count >= 3);
}

TEST(stubs)
{
	check_stubs(*state, "", "");
	check_stubs(*state, "", "-Wl,-z,now");
#ifdef __x86_64__
	check_stubs(*state, "", "-fcf-protection -Wl,-z,ibtplt");
#endif
}

TEST(stubs_of_other_linkers)
{
	require("ld.lld --version && mold --version");
	check_stubs(*state, "", "-fuse-ld=lld");
	check_stubs(*state, "", "-fuse-ld=mold");
}

TEST(x86_32)
{
	write_program();
	require("gcc -m32 app.c");
	check_stubs(*state, "", "-m32");
	check_stubs(*state, "", "-m32 -no-pie -fno-pic");
}

TEST(arm)
{
	require("aarch64-linux-gnu-gcc --version && arm-linux-gnueabihf-gcc --version");
	check_stubs(*state, "aarch64-linux-gnu-", "");
	check_stubs(*state, "aarch64-linux-gnu-", "-no-pie -mbranch-protection=standard");
	check_stubs(*state, "arm-linux-gnueabihf-", "-marm");
	check_stubs(*state, "arm-linux-gnueabihf-", "-mthumb");

	struct fixture *fixture = *state;
	uint64_t outer;
	assert_true(symbolizer_find(fixture->symbolizer, "outer", &outer));
	assert_int_equal(outer % 2, 0);
}

TEST(cpp_names_without_linkage)
{
	struct fixture *fixture = *state;
	require("g++ --version");
	static const char source[] =
		"namespace shop { template <class T> struct Cart {\n"
		"  template <class F> [[gnu::always_inline]] void each(F f) { f(); } };\n"
		"  [[gnu::noinline]] void pay(int, long) { Cart<int>().each([] {\n"
		"    __asm__ volatile(\"1: nop; .pushsection .marker; .dc.a 1b; .popsection\"); }); } }\n";
	append_to_file("app.cpp", source, strlen(source));
	shell("g++ -g -O2 -shared -fPIC -o app app.cpp");
	fixture_open(fixture, "app", NULL);
	const char *names = fixture_names(fixture, fixture_marker(fixture));
	assert_true(text_starts_with(names, "shop::pay>shop::Cart<int>::each<"));
	assert_true(text_ends_with(names, ">shop::pay::{lambda}::operator()"));
}

RUN_TESTS(FIXTURE_TEST(dwarf_versions_and_links), FIXTURE_TEST(clang_without_address_ranges),
	  FIXTURE_TEST(zlib_sections), FIXTURE_TEST(zstd_sections), FIXTURE_TEST(split_dwarf),
	  FIXTURE_TEST(split_dwarf_package), FIXTURE_TEST(debug_link),
	  FIXTURE_TEST(debug_file_of_another_build_is_refused),
	  FIXTURE_TEST(build_id_folder_in_another_root), FIXTURE_TEST(dwz),
	  FIXTURE_TEST(mini_debug_info), FIXTURE_TEST(stripped_code_takes_no_neighbours_name),
	  FIXTURE_TEST(variables_and_kinds_of_binary), FIXTURE_TEST(stubs),
	  FIXTURE_TEST(stubs_of_other_linkers), FIXTURE_TEST(x86_32), FIXTURE_TEST(arm),
	  FIXTURE_TEST(cpp_names_without_linkage))
