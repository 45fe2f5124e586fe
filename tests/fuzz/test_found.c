/* Replays each input in tests/fuzz/found. Most did harm that only `make test-sanitize` can see. */
#include <fcntl.h>

#include "fuzz.h"
#include "tests/unit.h"

static size_t replay(const char *name, fuzz_target *target)
{
	AUTO(mem_free) char *folder = string_format("tests/fuzz/found/%s", name);
	AUTO(text_list_deinit) struct text_list files = { 0 };
	folder_list(AT_FDCWD, folder, &files);
	vector_for_each(file, &files) {
		AUTO(mem_free) char *path = string_format("%s/%s", folder, *file);
		AUTO(vector_deinit) struct buffer bytes = { 0 };
		assert_ok(file_read_all(path, SIZE_MAX, &bytes));
		print_message("%s\n", path);
		/* Of its exact size, so that a read past the end is seen. */
		AUTO(mem_free) uint8_t *input = mem_copy(bytes.items, bytes.count);
		target(input, bytes.count);
	}
	return files.count;
}

TEST(what_fuzzing_found_stays_fixed)
{
	static const struct {
		const char *name;
		fuzz_target *run;
	} targets[] = {
		{ "archive", fuzz_archive },	   { "python", fuzz_python },
		{ "goroutines", fuzz_goroutines }, { "hotspot", fuzz_hotspot },
		{ "binary", fuzz_binary },	   { "events", fuzz_events },
		{ "perf_data", fuzz_perf_data },   { "scripts", fuzz_scripts },
		{ "recording", fuzz_recording },   { "symbol_files", fuzz_symbol_files },
		{ "unwind", fuzz_unwind },
	};
	size_t count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		count += replay(targets[i].name, targets[i].run);
	assert_int_not_equal(count, 0);
}

RUN_TESTS(cmocka_unit_test(what_fuzzing_found_stays_fixed))
