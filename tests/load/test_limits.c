/* Recordings and archives at the limits of docs/limits.md, and past them. */
#include "load/archive.h"
#include "load/tar.h"
#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/profile.h"
#include "profile/writer.h"
#include "tests/memory_cap.h"

static int create_file(void)
{
	int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	return fd;
}

static struct profile *open_file(int fd)
{
	struct profile *profile = NULL;
	assert_ok(profile_open(fd, &profile));
	return profile;
}

static void assert_stops_at(int fd, const char *complaint)
{
	AUTO(profile_release) struct profile *profile = open_file(fd);
	assert_fails(error_create("%s", profile->damage ?: ""), complaint);
}

static int create_recording(void)
{
	int fd = create_file();
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	assert_ok(profile_writer_flush(writer));
	return fd;
}

static void append_chunk(int fd, uint32_t kind, const struct buffer *payload, int repeats)
{
	AUTO(vector_deinit) struct buffer chunk = { 0 };
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	chunk_encode(compressor, kind, payload, &chunk);
	ZSTD_freeCCtx(compressor);
	while (repeats--)
		assert_ok(fd_write_all(fd, chunk.items, chunk.count));
}

static void append_rows(int fd, enum table_kind kind, const struct rows *rows, int repeats)
{
	AUTO(vector_deinit) struct buffer payload = { 0 };
	table_encode(table_schema(kind), rows, &payload);
	append_chunk(fd, kind, &payload, repeats);
}

/* Rows of zeros, keyed from `first_key` on in steps of `key_step`. */
static void append_blank_rows(int fd, enum table_kind kind, size_t count, uint32_t first_key,
			      uint32_t key_step, int repeats)
{
	AUTO(rows_deinit) struct rows rows = { .count = count };
	vector_resize(&rows.bytes, count * table_schema(kind)->row_size);
	for (uint32_t i = 0; i < count; i++)
		vector_push(&rows.keys, first_key + i * key_step);
	append_rows(fd, kind, &rows, repeats);
}

TEST(depth)
{
	AUTO(fd_close) int fd = create_file();
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	cap_memory(32 * MIB);
	uint32_t stack = STACK_WHOLE;
	for (int i = 0; i < STACK_DEPTH_MAX; i++)
		stack = profile_intern_stack(writer, stack, 0);
	assert_ok(profile_writer_flush(writer));
	AUTO(profile_release) struct profile *profile = open_file(fd);
	assert_null(profile->damage);
	assert_int_equal(profile->stacks.items[stack].depth, 32768);

	profile_intern_stack(writer, stack, 0);
	assert_ok(profile_writer_flush(writer));
	assert_stops_at(fd, "a stack has more than 32768 frames");
}

TEST(inlined_calls)
{
	AUTO(fd_close) int fd = create_recording();
	cap_memory(32 * MIB);
	append_blank_rows(fd, TABLE_LOCATIONS, PROFILE_INLINE_MAX, 0, 0, 1);
	AUTO(profile_release) struct profile *profile = open_file(fd);
	assert_null(profile->damage);
	append_blank_rows(fd, TABLE_LOCATIONS, PROFILE_INLINE_MAX + 1, 0, 0, 1);
	assert_stops_at(fd, "more than 1024 inlined calls");
}

TEST(a_long_name_is_cut_and_marked)
{
	AUTO(fd_close) int fd = create_file();
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	AUTO(mem_free) char *name = memset(mem_alloc(MIB + 1, 1), 'x', MIB);
	const char *longest = name + MIB - PROFILE_STRING_MAX;
	uint32_t whole = profile_intern_string(writer, longest);
	uint32_t cut = profile_intern_string(writer, name);
	assert_int_equal(profile_intern_string(writer, longest - 1), cut);
	assert_ok(profile_writer_flush(writer));

	AUTO(profile_release) struct profile *profile = open_file(fd);
	assert_string_equal(profile_string(profile, whole), longest);
	assert_int_equal(strlen(profile_string(profile, cut)), 65535);
	assert_true(text_ends_with(profile_string(profile, cut), "x..."));
}

TEST(a_long_name_in_a_file_is_refused)
{
	AUTO(fd_close) int fd = create_recording();
	AUTO(vector_deinit) struct buffer name = { 0 };
	vector_resize(&name, PROFILE_STRING_MAX + 2);
	memset(name.items, 'x', name.count - 1);
	append_chunk(fd, TABLE_STRINGS, &name, 1);
	cap_memory(32 * MIB);
	assert_stops_at(fd, "longer than the limit of 65535 bytes");
}

TEST(threads)
{
	AUTO(fd_close) int fd = create_file();
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	cap_memory(768 * MIB);
	/* Ids that do not compress keep the file in proportion to its tables. */
	struct profile_thread thread = { 0 };
	for (uint32_t i = 0; i < PROFILE_THREADS_MAX; i++) {
		thread.tid = i % 8 ? thread.tid : thread.tid * 1664525 + 1013904223;
		profile_add_thread(writer, &thread);
	}
	assert_ok(profile_writer_flush(writer));
	profile_add_thread(writer, &thread);
	assert_fails(profile_writer_flush(writer), "more than the limit of 4000000 threads");

	AUTO(profile_release) struct profile *profile = open_file(fd);
	assert_null(profile->damage);
	append_blank_rows(fd, TABLE_THREADS, 1, PROFILE_THREADS_MAX + 1, 1, 1);
	profile_refresh(profile);
	assert_fails(error_create("%s", profile->damage ?: ""), "limit of 4000000 threads");
	assert_int_equal(profile->threads.count, 1 + PROFILE_THREADS_MAX);
}

TEST(a_chunk_that_is_too_large)
{
	AUTO(fd_close) int fd = create_recording();
	AUTO(vector_deinit) struct buffer payload = { 0 };
	vector_resize(&payload, CHUNK_SIZE_MAX + 1);
	append_chunk(fd, TABLE_CODE, &payload, 1);
	cap_memory(8 * MIB);
	assert_stops_at(fd, "larger than the limit of 64 MiB");
}

TEST(tables_of_gigabytes_in_a_small_file)
{
	AUTO(fd_close) int fd = create_recording();
	append_blank_rows(fd, TABLE_INTERVALS, TABLE_ROWS_MAX, 0, 0, 10000);
	cap_memory(400 * MIB);
	assert_stops_at(fd, "it unpacks to far more than a recording of this size does");
}

/* An archive of one member, which holds zeros. */
static int create_archive(const char *name, uint64_t size)
{
	AUTO(fd_close) int member = create_file();
	assert_int_equal(ftruncate(member, (off_t)size), 0);
	int fd = create_file();
	AUTO(stream_close) FILE *stream = fdopen(dup(fd), "w");
	assert_non_null(stream);
	AUTO(tar_writer_release) struct tar_writer *tar = tar_writer_create(stream);
	assert_ok(tar_writer_add(tar, name, member));
	tar_writer_finish(tar);
	return fd;
}

TEST(an_archive_that_unpacks_too_far)
{
	AUTO(fd_close) int fd = create_archive("zeros", 300 * MIB);
	cap_memory(64 * MIB);
	int recording_fd = -1;
	assert_fails(archive_read(fd, NULL, NULL, &recording_fd),
		     "it unpacks to far more than an archive of this size does");
}

TEST(a_long_name_in_an_archive)
{
	AUTO(mem_free) char *name = memset(mem_alloc(65536 + 1, 1), 'x', 65536);
	AUTO(fd_close) int fd = create_archive(name, 0);
	cap_memory(64 * MIB);
	int recording_fd = -1;
	assert_fails(archive_read(fd, NULL, NULL, &recording_fd), "longer than the limit of 65536");
}

RUN_TESTS(CAPPED_TEST(depth), CAPPED_TEST(inlined_calls),
	  CAPPED_TEST(a_long_name_is_cut_and_marked), CAPPED_TEST(a_long_name_in_a_file_is_refused),
	  CAPPED_TEST(threads), CAPPED_TEST(a_chunk_that_is_too_large),
	  CAPPED_TEST(tables_of_gigabytes_in_a_small_file),
	  CAPPED_TEST(an_archive_that_unpacks_too_far), CAPPED_TEST(a_long_name_in_an_archive))
