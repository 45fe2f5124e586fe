/*
 * What holds for any recording, tried on seeded random ones. Rows start as random bytes, so a field
 * that is added to the model and not to the file fails here.
 */
#include "base/file.h"
#include "base/random.h"
#include "profile/chunk.h"
#include "profile/profile.h"
#include "profile/writer.h"
#include "tests/unit.h"

#define SEEDS 30

/* A file, and what it should read back as. */
struct trial {
	struct random random;
	int fd;
	struct profile_writer *writer;
	struct profile expected;
	VECTOR(struct sample) samples;
	VECTOR(struct flush {
		uint64_t file_size;
		size_t samples;
	}) flushes;
};

static uint32_t below(struct trial *trial, size_t bound)
{
	return (uint32_t)random_below(&trial->random, bound);
}

#define ANY(table) below(trial, trial->expected.table.count)

/* Zeros and ones come often, so that numbers have every length, and steps between them too. */
static void scramble(struct trial *trial, void *row, size_t size)
{
	for (uint8_t *byte = row; size--; byte++) {
		uint32_t kind = below(trial, 4);
		*byte = kind < 2 ? 0 : kind == 2 ? 0xff : (uint8_t)below(trial, 256);
	}
}

#define RANDOM_ROW(type, row) \
	struct type row;      \
	scramble(trial, &row, sizeof(row))

/* Clears the padding that brings what follows `field` into line. */
#define CLEAR_PADDING(row, field)                                                 \
	({                                                                        \
		size_t end_ = offsetof(typeof(row), field) + sizeof((row).field); \
		memset((char *)&(row) + end_, 0, -end_ % _Alignof(typeof(row)));  \
	})

static uint32_t any_string(struct trial *trial)
{
	struct string_table *strings = &trial->expected.strings;
	if (below(trial, 4))
		return below(trial, string_count(strings));
	char text[40] = { 0 };
	for (size_t length = below(trial, sizeof(text)); length--;)
		text[length] = (char)(1 + below(trial, 255));
	uint32_t id = profile_intern_string(trial->writer, text);
	assert_int_equal(id, string_intern(strings, text));
	return id;
}

/* Adds a row to a keyed table, or replaces one. */
#define PUT_KEYED(table, noun, row)                                           \
	({                                                                    \
		uint32_t index_ = below(trial, 3) ? 0 : ANY(table);           \
		if (index_)                                                   \
			profile_update_##noun(trial->writer, index_, &(row)); \
		else                                                          \
			index_ = profile_add_##noun(trial->writer, &(row));   \
		KEEP(table, index_, row);                                     \
	})

#define KEEP(table, index, row)                                                                   \
	({                                                                                        \
		size_t at_ = (index);                                                             \
		assert_true(at_ <= trial->expected.table.count);                                  \
		vector_resize(&trial->expected.table, MAX(trial->expected.table.count, at_ + 1)); \
		memcpy(&trial->expected.table.items[at_], &(row), sizeof(row));                   \
	})

static void put_note(struct trial *trial)
{
	struct profile_note row = { any_string(trial), any_string(trial) };
	profile_add_note(trial->writer, profile_string(&trial->expected, row.id),
			 profile_string(&trial->expected, row.text));
	KEEP(notes, trial->expected.notes.count, row);
}

static void put_event(struct trial *trial)
{
	RANDOM_ROW(profile_event, row);
	row.name = any_string(trial);
	row.unit %= UNIT_KINDS;
	row.samples = 0;
	KEEP(events, profile_add_event(trial->writer, &row), row);
}

static void put_object(struct trial *trial)
{
	RANDOM_ROW(profile_object, row);
	CLEAR_PADDING(row, flags);
	uint32_t *strings[] = { &row.path, &row.name, &row.build_id, &row.debug_path };
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		*strings[i] = any_string(trial);
	row.kind %= OBJECT_LABEL + 1;
	row.arch %= ARCH_COUNT;
	PUT_KEYED(objects, object, row);
}

static void put_function(struct trial *trial)
{
	RANDOM_ROW(profile_function, row);
	row.name = any_string(trial);
	row.file = any_string(trial);
	row.parameters = any_string(trial);
	row.origin = any_string(trial);
	row.folded_names = any_string(trial);
	row.mangled = any_string(trial);
	row.unused = 0;
	row.object = ANY(objects);
	KEEP(functions, profile_intern_function(trial->writer, &row), row);
}

static void put_frame(struct trial *trial)
{
	struct profile_frame row = { random_next(&trial->random), ANY(objects), below(trial, 2),
				     (uint32_t)trial->expected.locations.count, below(trial, 4) };
	uint32_t frame =
		profile_intern_frame(trial->writer, row.object, row.offset, row.is_return, NULL);
	for (uint32_t i = 0; i < row.location_count; i++) {
		RANDOM_ROW(profile_location, location);
		location.function = ANY(functions);
		location.file = any_string(trial);
		vector_push(&trial->expected.locations, location);
	}
	if (row.location_count)
		profile_name_frame(trial->writer, frame,
				   trial->expected.locations.items + row.first_location,
				   row.location_count);
	else
		row.first_location = 0;
	KEEP(frames, frame, row);
}

static void put_stack(struct trial *trial)
{
	struct profile_stack row = { ANY(stacks), ANY(frames) };
	KEEP(stacks, profile_intern_stack(trial->writer, row.parent, row.frame), row);
}

static void put_thread(struct trial *trial)
{
	RANDOM_ROW(profile_thread, row);
	CLEAR_PADDING(row, flags);
	row.process = ANY(threads) ?: 1;
	row.parent = ANY(threads);
	row.name = any_string(trial);
	row.command = any_string(trial);
	row.public_command = any_string(trial);
	row.flags |= THREAD_EXITED; /* or the reader makes up its end */
	PUT_KEYED(threads, thread, row);
}

static void put_rename(struct trial *trial)
{
	RANDOM_ROW(profile_rename, row);
	row.thread = ANY(threads);
	row.name = any_string(trial);
	row.command = any_string(trial);
	row.public_command = any_string(trial);
	profile_add_rename(trial->writer, &row);
	KEEP(renames, trial->expected.renames.count, row);
}

static void put_interval(struct trial *trial)
{
	RANDOM_ROW(profile_interval, row);
	row.thread = ANY(threads);
	profile_add_interval(trial->writer, &row);
	KEEP(intervals, trial->expected.intervals.count, row);
}

static void put_lock(struct trial *trial)
{
	RANDOM_ROW(profile_lock, row);
	row.object = ANY(objects);
	row.process = ANY(threads);
	row.name = any_string(trial);
	row.memory %= MEMORY_KERNEL + 1;
	PUT_KEYED(locks, lock, row);
}

static void put_code(struct trial *trial)
{
	RANDOM_ROW(profile_code, row);
	row.object = ANY(objects);
	row.bytes = (const uint8_t *)profile_string(&trial->expected, any_string(trial));
	row.size = (uint32_t)strlen((const char *)row.bytes) + 1;
	profile_add_code(trial->writer, &row);
	vector_push(&trial->expected.code, row);
}

static void put_sample(struct trial *trial)
{
	RANDOM_ROW(sample, row);
	CLEAR_PADDING(row, reason);
	row.thread = ANY(threads);
	row.waker = ANY(threads);
	row.holder = ANY(threads);
	row.comm = any_string(trial);
	row.labels = 0;
	row.stack = ANY(stacks);
	row.lock = ANY(locks);
	row.event = (uint16_t)ANY(events);
	row.state %= STATE_COUNT;
	row.reason %= REASON_COUNT;
	profile_add_sample(trial->writer, &row);
	vector_resize(&trial->samples, trial->samples.count + 1);
	memcpy(vector_last(&trial->samples), &row, sizeof(row));
	if (row.state == STATE_RUNNING && !(row.flags & (SAMPLE_FILLER | SAMPLE_HEAP)))
		trial->expected.events.items[row.event].samples++;
}

static uint64_t written_size(const struct trial *trial)
{
	return (uint64_t)lseek(trial->fd, 0, SEEK_END);
}

static void flush(struct trial *trial)
{
	RANDOM_ROW(recording, row);
	CLEAR_PADDING(row, exit_status);
	uint32_t *strings[] = { &row.capture,	     &row.command,   &row.hostname,
				&row.kernel_release, &row.cpu_model, &row.writer,
				&row.public_command };
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		*strings[i] = any_string(trial);
	row.arch %= ARCH_COUNT;
	memcpy(&trial->expected.recording, &row, sizeof(row));
	trial->expected.threads.items[0].end_ns = row.end_ns; /* "none" never exits */
	*profile_writer_recording(trial->writer) = row;
	assert_ok(profile_writer_flush(trial->writer));
	vector_push(&trial->flushes, { written_size(trial), trial->samples.count });
}

static void trial_init(struct trial *trial, uint64_t seed, size_t rows, size_t flushes)
{
	static void (*const puts[])(struct trial *) = {
		put_note,  put_event,  put_object, put_function, put_frame,
		put_stack, put_thread, put_rename, put_interval, put_lock,
		put_code,  put_sample, put_sample, put_sample,
	};
	*trial = (struct trial){ { seed }, -1 };
	assert_ok(file_create_anonymous(&trial->fd));
	trial->writer = profile_writer_create(trial->fd);
	struct profile *expected = &trial->expected;
	vector_resize(&expected->objects, 1);
	vector_resize(&expected->functions, 1);
	vector_resize(&expected->frames, 1);
	vector_resize(&expected->threads, 1);
	vector_resize(&expected->locks, 1);
	vector_resize(&expected->stacks, STACK_ROOTS);
	put_event(trial);
	for (size_t i = 0; i < rows; i++) {
		puts[below(trial, ARRAY_SIZE(puts))](trial);
		if (below(trial, rows) < flushes)
			flush(trial);
	}
	flush(trial);
}

static void trial_deinit(struct trial *trial)
{
	struct profile *expected = &trial->expected;
	void *const vectors[] = {
		&trial->samples,      &trial->flushes,	    &expected->notes,	  &expected->events,
		&expected->objects,   &expected->functions, &expected->locations, &expected->frames,
		&expected->stacks,    &expected->threads,   &expected->renames,	  &expected->locks,
		&expected->intervals, &expected->code,
	};
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		vector_deinit(vectors[i]);
	string_table_deinit(&expected->strings);
	profile_writer_destroy(trial->writer);
	fd_close(&trial->fd);
}

#define assert_same_table(table)                                                         \
	({                                                                               \
		assert_int_equal(profile->table.count, expected->table.count);           \
		if (expected->table.count)                                               \
			assert_memory_equal(profile->table.items, expected->table.items, \
					    expected->table.count *                      \
						    sizeof(*expected->table.items));     \
	})

static void assert_same_tables(struct profile *profile, const struct profile *expected)
{
	CLEAR_PADDING(profile->recording, exit_status);
	vector_for_each(thread, &profile->threads)
		CLEAR_PADDING(*thread, flags);
	assert_memory_equal(&profile->recording, &expected->recording, sizeof(struct recording));
	assert_same_table(notes);
	assert_same_table(events);
	assert_same_table(objects);
	assert_same_table(functions);
	assert_same_table(locations);
	assert_same_table(frames);
	assert_same_table(threads);
	assert_same_table(renames);
	assert_same_table(intervals);
	assert_same_table(locks);

	assert_int_equal(string_count(&profile->strings), string_count(&expected->strings));
	for (uint32_t id = 0; id < string_count(&expected->strings); id++)
		assert_string_equal(profile_string(profile, id), profile_string(expected, id));
	assert_int_equal(profile->stacks.count, expected->stacks.count);
	for (size_t i = STACK_ROOTS; i < expected->stacks.count; i++)
		assert_memory_equal(&profile->stacks.items[i], &expected->stacks.items[i],
				    offsetof(struct profile_stack, depth));
	assert_int_equal(profile->code.count, expected->code.count);
	for (size_t i = 0; i < expected->code.count; i++) {
		const struct profile_code *read = &profile->code.items[i];
		assert_memory_equal(read, &expected->code.items[i],
				    offsetof(struct profile_code, bytes));
		assert_memory_equal(read->bytes, expected->code.items[i].bytes, read->size);
	}
}

/* How many samples it yields, which must be the first that were written. */
static size_t count_samples(const struct profile *profile, const struct trial *trial)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	size_t count = 0;
	for (const struct sample *sample; (sample = sample_reader_next(&reader)); count++) {
		assert_true(count < trial->samples.count);
		assert_memory_equal(sample, &trial->samples.items[count], sizeof(*sample));
	}
	return count;
}

TEST(write_then_read_is_identity)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		/* The first has more than a chunk holds between its flushes. */
		AUTO(trial_deinit) struct trial trial;
		trial_init(&trial, seed, seed ? 4 * seed * seed : 150000, seed % 7);
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(trial.fd, &profile));
		assert_null(profile->damage);
		assert_same_tables(profile, &trial.expected);
		assert_int_equal(count_samples(profile, &trial), trial.samples.count);
		assert_false(profile_was_changed(profile));
	}
}

TEST(any_prefix_opens_with_all_that_was_flushed)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO(trial_deinit) struct trial trial;
		trial_init(&trial, seed, 200, 5);
		for (uint64_t size = written_size(&trial); size >= FILE_HEADER_SIZE;
		     size -= 1 + below(&trial, MIN(size, 500))) {
			while (trial.flushes.count && vector_last(&trial.flushes)->file_size > size)
				trial.flushes.count--;
			assert_int_equal(ftruncate(trial.fd, (off_t)size), 0);
			AUTO(profile_release) struct profile *profile = NULL;
			assert_ok(profile_open(trial.fd, &profile));
			assert_int_equal(count_samples(profile, &trial), profile->sample_count);
			if (trial.flushes.count)
				assert_true(profile->sample_count >=
					    vector_last(&trial.flushes)->samples);
		}
	}
}

TEST(a_file_read_as_it_grows_ends_the_same)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO(trial_deinit) struct trial trial;
		trial_init(&trial, seed, 200, 5);
		size_t size = (size_t)written_size(&trial);
		AUTO(mem_free) uint8_t *bytes = mem_alloc(size, 1);
		assert_ok(fd_read_at(trial.fd, 0, size, bytes));
		AUTO(fd_close) int fd = -1;
		assert_ok(file_create_anonymous(&fd));
		assert_ok(fd_write_all(fd, bytes, FILE_HEADER_SIZE));
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(fd, &profile));
		for (size_t at = FILE_HEADER_SIZE, piece; at < size; at += piece) {
			piece = 1 + below(&trial, MIN(size - at, 500));
			assert_ok(fd_write_all(fd, bytes + at, piece));
			profile_refresh(profile);
		}
		assert_null(profile->damage);
		assert_same_tables(profile, &trial.expected);
		assert_int_equal(count_samples(profile, &trial), trial.samples.count);
	}
}

TEST(samples_cut_from_an_open_file_are_missed)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO(trial_deinit) struct trial trial;
		trial_init(&trial, seed, 200, 5);
		AUTO(profile_release) struct profile *profile = NULL;
		assert_ok(profile_open(trial.fd, &profile));
		assert_int_equal(ftruncate(trial.fd, below(&trial, profile->file_size)), 0);
		bool whole = count_samples(profile, &trial) == trial.samples.count;
		assert_int_equal(profile_was_changed(profile), !whole);
	}
}

RUN_TESTS(cmocka_unit_test(write_then_read_is_identity),
	  cmocka_unit_test(any_prefix_opens_with_all_that_was_flushed),
	  cmocka_unit_test(a_file_read_as_it_grows_ends_the_same),
	  cmocka_unit_test(samples_cut_from_an_open_file_are_missed))
