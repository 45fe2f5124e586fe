/* A perf map has no times. Where it cannot say what held an address, no name is given as a fact. */
#include <fcntl.h>

#include "base/file.h"
#include "symbol/jit.h"
#include "tests/record/stream.h"

#define GENERATED 0x10000
#define MOVED 0x20000

/* The process: its root folder, and the byte that fills its generated code. */
struct world {
	char root[32];
	uint8_t filling;
};

static int open_root(void *context, uint32_t pid)
{
	return open(((struct world *)context)->root, O_PATH | O_CLOEXEC);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, size_t size, void *bytes)
{
	memset(bytes, ((struct world *)context)->filling, size);
	return size;
}

static void learn_origin(void *context, uint32_t pid, struct process_origin *origin)
{
	origin->started_ns = 0;
}

static const char *leaf_name(const struct stream *stream, uint64_t time_ns)
{
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, stream->query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		if (sample->time_ns == time_ns && !(sample->flags & SAMPLE_FILLER))
			return frame_function(&stream->query->functions,
					      stream->profile->stacks.items[sample->stack].frame)
				->name;
	return "";
}

TEST(code_that_was_replaced_or_moved)
{
	struct world world = { "/tmp/hotwait-test-XXXXXX", 1 };
	assert_non_null(mkdtemp(world.root));
	AUTO(mem_free) char *folder = string_format("%s/tmp", world.root);
	AUTO(mem_free) char *path = string_format("%s/perf-1.map", folder);
	assert_int_equal(mkdir(folder, 0700), 0);

	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ 0 });
	stream.host = (struct host){ .open_root = open_root,
				     .read_memory = read_memory,
				     .learn_origin = learn_origin,
				     .context = &world };
	stream_send(&stream, 1, 0, (struct raw_event){ RAW_NAME, .name = { "java", true } });
	stream_send(&stream, 1, 0,
		    (struct raw_event){ RAW_MAP, .map = { GENERATED, 0x1000, 0, "//anon" } });
	stream_sample(&stream, 1, 1 * MS, GENERATED);
	world.filling = 2;
	stream_flush(&stream, 2 * MS);
	stream_sample(&stream, 1, 3 * MS, GENERATED);
	stream_flush(&stream, 4 * MS);

	AUTO(fd_close) int fd = open(path, O_WRONLY | O_CREAT, 0600);
	assert_true(dprintf(fd, "%x 10 survivor\n", GENERATED) > 0);
	/* No record tells of code that has moved, and this host cannot be asked. */
	assert_true(dprintf(fd, "%x 10 moved\n", MOVED) > 0);
	uint64_t later_ns = clock_now_ns() + NS_PER_S;
	stream_sample(&stream, 1, later_ns, MOVED);
	stream_finish(&stream, later_ns + MS);
	assert_int_equal(unlink(path) + rmdir(folder) + rmdir(world.root), 0);
	assert_string_equal(leaf_name(&stream, 1 * MS), "[JIT]");
	assert_string_equal(leaf_name(&stream, 3 * MS), "survivor");
	assert_string_equal(leaf_name(&stream, later_ns), "moved");
}

static const char *rival_at(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *rival = jit_table_find_rival(
		table, jit_table_find(table, address, time_ns), address, time_ns, time_ns);
	return rival ? rival->function.name : "";
}

TEST(lines_that_were_written_between_two_looks)
{
	int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	AUTO(jit_table_release) struct jit_table *table =
		jit_table_create(JIT_PERF_MAP, fd, "map", NULL);
	dprintf(fd, "100 10 first\n200 10 third\n");
	jit_table_read(table, 1000, 900, false);
	dprintf(fd, "100 10 second\n200 10 fourth\n");
	jit_table_read(table, 3000, 2000, false);

	assert_string_equal(rival_at(table, 0x100, 950), "");
	assert_string_equal(rival_at(table, 0x100, 1100), "second");
	assert_string_equal(rival_at(table, 0x100, 1900), "first");
	assert_string_equal(rival_at(table, 0x100, 2100), "");
	/* The file's own time is that of its last line. */
	assert_string_equal(rival_at(table, 0x200, 1900), "");
}

RUN_TESTS(cmocka_unit_test(code_that_was_replaced_or_moved),
	  cmocka_unit_test(lines_that_were_written_between_two_looks))
