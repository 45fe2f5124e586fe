#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/random.h"
#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/profile.h"
#include "profile/writer.h"
#include "tests/unit.h"

DEFINE_VECTOR(sample_list, struct sample);

static void random_sample(struct random *random, uint32_t stack, struct sample *sample)
{
	memset(sample, 0, sizeof(*sample));
	sample->time_ns = random_next(random);
	sample->duration_ns = random_next(random) >> random_below(random, 64);
	sample->weight = random_next(random) >> random_below(random, 64);
	sample->cpu = random_below(random, 2) ? CPU_UNKNOWN : 3;
	sample->thread = sample->holder = sample->lock = 1;
	sample->stack = stack;
	sample->state = (uint8_t)random_below(random, STATE_COUNT);
	sample->reason = (uint8_t)random_below(random, REASON_COUNT);
}

/* A file with a row in every table, flushed after each `batch` samples. */
static int write_file(size_t count, size_t batch, struct sample_list *written)
{
	int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	AUTO(profile_writer_release) struct profile_writer *w = profile_writer_create(fd);
	struct random random = { count };
	profile_add_event(w, &(struct profile_event){ .name = profile_intern_string(w, "clock") });
	profile_add_note(w, "id", "text");
	uint32_t object = profile_add_object(w, &(struct profile_object){ .kind = OBJECT_JIT });
	profile_add_code(w,
			 &(struct profile_code){ object, 2, 8, 16, (const uint8_t *)"\x90\xc3" });
	uint32_t thread = profile_add_thread(w, &(struct profile_thread){ .pid = 7 });
	profile_add_rename(w, &(struct profile_rename){ .thread = thread });
	profile_add_interval(w, &(struct profile_interval){ .thread = thread, .end_ns = 5 });
	profile_add_lock(w, &(struct profile_lock){ .address = UINT64_MAX, .process = thread });

	for (size_t i = 0; i < count; i++) {
		uint32_t frame =
			profile_intern_label(w, format_count(random_below(&random, 40)).text);
		uint32_t stack = profile_intern_stack(w, STACK_WHOLE, frame);
		vector_resize(written, i + 1);
		random_sample(&random, profile_intern_stack(w, stack, frame), vector_last(written));
		profile_add_sample(w, vector_last(written));
		if ((i + 1) % batch == 0)
			assert_ok(profile_writer_flush(w));
	}
	profile_update_thread(w, thread, &(struct profile_thread){ .pid = 8, .process = thread });
	profile_writer_recording(w)->flags = RECORDING_FINISHED;
	assert_ok(profile_writer_flush(w));
	return fd;
}

/* Returns how many samples the profile has, having checked that they begin `written`. */
static size_t check_samples(const struct profile *profile, const struct sample_list *written)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	size_t count = 0;
	for (const struct sample *sample; (sample = sample_reader_next(&reader)); count++) {
		assert_true(count < written->count);
		assert_memory_equal(sample, &written->items[count], sizeof(*sample));
		assert_int_equal(profile->stacks.items[sample->stack].depth, 2);
		assert_int_equal(profile->stacks.items[sample->stack].end, STACK_WHOLE);
	}
	assert_int_equal(count, profile->sample_count);
	return count;
}

TEST(what_is_written_reads_back)
{
	AUTO(vector_deinit) struct sample_list written = { 0 };
	AUTO(fd_close) int fd = write_file(30000, 20000, &written);
	AUTO(profile_release) struct profile *profile = NULL;
	assert_ok(profile_open(fd, &profile));
	assert_null(profile->damage);
	assert_int_equal(check_samples(profile, &written), 30000);
	assert_int_equal(profile->threads.items[1].pid, 8);
	assert_true(profile->locks.items[1].address == UINT64_MAX);
	assert_memory_equal(profile->code.items[0].bytes, "\x90\xc3", 2);
	assert_string_equal(profile_string(profile, profile->notes.items[0].text), "text");
	assert_int_equal(profile->recording.flags, RECORDING_FINISHED);
}

TEST(every_prefix_opens)
{
	AUTO(vector_deinit) struct sample_list written = { 0 };
	AUTO(fd_close) int fd = write_file(12, 4, &written);
	size_t most = written.count;
	for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= FILE_HEADER_SIZE; size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(fd, &profile));
		size_t count = check_samples(profile, &written);
		assert_true(count <= most && count % 4 == 0);
		assert_false(profile->recording.flags & RECORDING_FINISHED);
		most = count;
	}
	assert_int_equal(most, 0);
}

TEST(every_damaged_byte_is_noticed)
{
	AUTO(vector_deinit) struct sample_list written = { 0 };
	AUTO(fd_close) int fd = write_file(8, 4, &written);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	for (size_t at = FILE_HEADER_SIZE; at < size; at++) {
		bytes[at] ^= 0x10;
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(fd, &profile));
		assert_non_null(profile->damage);
		check_samples(profile, &written);
		bytes[at] ^= 0x10;
	}
	struct profile *refused = NULL;
	bytes[PROFILE_MAGIC_SIZE] = FORMAT_VERSION + 1;
	assert_fails(profile_open(fd, &refused), "needs a reader of format");
	bytes[0] = 'x';
	assert_fails(profile_open(fd, &refused), "not a hotwait recording");
	munmap(bytes, size);
}

static void append_chunk(int fd, uint32_t kind, const char *bytes, size_t size)
{
	AUTO(vector_deinit) struct buffer payload = { 0 };
	AUTO(vector_deinit) struct buffer out = { 0 };
	buffer_append(&payload, bytes, size);
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	chunk_encode(compressor, kind, &payload, &out);
	ZSTD_freeCCtx(compressor);
	assert_ok(fd_write_all(fd, out.items, out.count));
}

TEST(what_a_later_release_adds_is_skipped)
{
	AUTO(vector_deinit) struct sample_list written = { 0 };
	AUTO(fd_close) int fd = write_file(1, 1, &written);
	AUTO(profile_release) struct profile *profile = NULL;
	assert_ok(profile_open(fd, &profile));
	append_chunk(fd, 999, "anything", 8);
	/* One lock: its key, a column 99 in an encoding 7, and a kind of memory numbered 100. */
	append_chunk(fd, TABLE_LOCKS,
		     "\1"
		     "\0\0\1\2"
		     "\143\7\2xy"
		     "\4\0\1\144",
		     14);
	assert_true(profile_refresh(profile));
	assert_null(profile->damage);
	assert_int_equal(profile->locks.count, 3);
	assert_int_equal(profile->locks.items[2].memory, MEMORY_UNKNOWN);
}

TEST(well_formed_nonsense_is_refused)
{
	static const struct {
		uint32_t kind;
		int repeats;
		const char *bytes;
		size_t size;
		const char *complaint;
	} cases[] = {
		{ TABLE_SAMPLES, 1, "\1\6\0\1\77", 5, "past the end of the threads" },
		{ TABLE_STACKS, 1, "\1\1\0\1\177", 5, "before its parent" },
		{ TABLE_THREADS, 1, "\1\0\0\1\11", 5, "out of order" },
		{ TABLE_FRAMES, 1, "\xff\xff\xff\x7f", 4, "rows" },
		{ TABLE_STRINGS, 1, "a\0a", 4, "repeated" },
		{ TABLE_INTERVALS, 100, "\x80\x80\x04", 3, "far more" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(vector_deinit) struct sample_list written = { 0 };
		AUTO(fd_close) int fd = write_file(1, 1, &written);
		for (int n = 0; n < cases[i].repeats; n++)
			append_chunk(fd, cases[i].kind, cases[i].bytes, cases[i].size);
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(fd, &profile));
		assert_fails(error_create("%s", profile->damage ?: ""), cases[i].complaint);
		assert_int_equal(check_samples(profile, &written), 1);
	}
}

TEST(a_small_file_cannot_claim_endless_samples)
{
	AUTO(vector_deinit) struct sample_list written = { 0 };
	AUTO(fd_close) int fd = write_file(1, 1, &written);
	for (int n = 0; n < 1000; n++)
		append_chunk(fd, TABLE_SAMPLES, "\x80\x80\x04", 3);
	AUTO(profile_release) struct profile *profile = NULL;
	assert_ok(profile_open(fd, &profile));
	assert_fails(error_create("%s", profile->damage ?: ""), "far more samples");
	assert_in_range(profile->sample_count, 1, 5 << 20);
}

TEST(a_failed_write_is_reported_by_every_later_flush)
{
	AUTO(fd_close) int fd = open("/dev/full", O_WRONLY);
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	assert_fails(profile_writer_flush(writer), "No space left");
	assert_fails(profile_writer_flush(writer), "No space left");
}

RUN_TESTS(cmocka_unit_test(what_is_written_reads_back), cmocka_unit_test(every_prefix_opens),
	  cmocka_unit_test(every_damaged_byte_is_noticed),
	  cmocka_unit_test(what_a_later_release_adds_is_skipped),
	  cmocka_unit_test(well_formed_nonsense_is_refused),
	  cmocka_unit_test(a_small_file_cannot_claim_endless_samples),
	  cmocka_unit_test(a_failed_write_is_reported_by_every_later_flush))
