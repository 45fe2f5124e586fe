#include "base/random.h"
#include "record/space.h"
#include "tests/record/stream.h"

TEST(mappings_agree_with_a_page_table)
{
	struct object objects[8] = { 0 };
	struct {
		struct object *object;
		uint64_t offset;
	} pages[64] = { 0 };
	AUTO(space_deinit) struct space space = { 0 };
	struct random random = { 3 };
	for (int step = 0; step < 2000; step++) {
		struct raw_map map = { .start = random_below(&random, 56),
				       .size = random_below(&random, 9),
				       .file_offset = random_below(&random, 1000) };
		struct object *object = &objects[random_below(&random, ARRAY_SIZE(objects))];
		space_add(&space, &map, object);
		for (uint64_t i = 0; i < map.size; i++) {
			pages[map.start + i].object = object;
			pages[map.start + i].offset = map.file_offset + i;
		}
		for (uint64_t page = 0; page < ARRAY_SIZE(pages); page++) {
			const struct mapping *found = space_find(&space, page);
			assert_ptr_equal(found ? found->object : NULL, pages[page].object);
			if (found)
				assert_int_equal(page - found->start + found->file_offset,
						 pages[page].offset);
		}
	}
}

/* "comm:object" of each sample. */
static void assert_samples(const struct stream *stream, const char *expected)
{
	const struct profile *profile = stream->profile;
	AUTO(vector_deinit) struct buffer text = { 0 };
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		uint32_t object =
			profile->frames.items[profile->stacks.items[sample->stack].frame].object;
		buffer_printf(&text, "%s:%s ", profile_string(profile, sample->comm),
			      profile_string(profile, profile->objects.items[object].name));
	}
	assert_string_equal(buffer_text(&text), expected);
}

TEST(a_child_has_its_parents_code_until_exec)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ 0 });
	stream_fork(&stream, 1, 2, 1 * MS);
	stream_sample(&stream, 2, 2 * MS, CODE_START);
	stream_send(&stream, 2, 3 * MS, (struct raw_event){ RAW_NAME, .name = { "child", true } });
	stream_sample(&stream, 2, 4 * MS, CODE_START);
	stream_send(&stream, 2, 5 * MS,
		    (struct raw_event){ RAW_MAP, .map = { CODE_START, 16, 0, "/new" } });
	stream_sample(&stream, 2, 6 * MS, CODE_START);
	stream_sample(&stream, 1, 7 * MS, CODE_START);
	stream_finish(&stream, 8 * MS);
	assert_samples(&stream, "main:code child: child:new main:code ");
}

TEST(a_reused_pid_is_another_thread)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ 0 });
	stream_fork(&stream, 1, 2, 1 * MS);
	stream_send(&stream, 2, 1 * MS,
		    (struct raw_event){ RAW_COMMAND, .command = { "a\0b c\0", 6 } });
	stream_exit(&stream, 2, 2 * MS);
	stream_fork(&stream, 1, 2, 3 * MS);
	stream_finish(&stream, 4 * MS);

	const struct profile_thread *threads = stream.profile->threads.items;
	assert_int_equal(stream.profile->threads.count, 4);
	assert_int_equal(threads[1].flags, THREAD_LAUNCHED);
	assert_string_equal(profile_string(stream.profile, threads[2].command), "a 'b c'");
	assert_int_equal(threads[2].end_ns, 2 * MS);
	assert_int_equal(threads[3].process, 3);
	assert_int_equal(threads[3].command, 0);
	assert_int_equal(threads[3].end_ns, 4 * MS);
}

TEST(time_without_samples_becomes_a_row_of_its_own)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true, .kernel_hidden = true });
	for (uint64_t i = 1; i <= 60; i++)
		stream_sample(&stream, 1, i * MS, CODE_START);
	stream_finish(&stream, 100 * MS);
	assert_int_equal(stream.profile->events.items[0].samples, 60);
	assert_int_equal(stream_weight(&stream, STATE_RUNNING, 0), 100 * MS);
	assert_int_not_equal(string_lookup(&stream.profile->strings, "[kernel]"), 0);
}

TEST(short_threads_that_are_sampled_fairly_leave_no_gap)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .waits = true });
	for (uint32_t i = 0; i < 400; i++) {
		uint64_t start_ns = i * MS / 4;
		stream_fork(&stream, 1, 100 + i, start_ns);
		if (i % 4 == 0)
			stream_sample(&stream, 100 + i, start_ns + 1, CODE_START);
		stream_send(&stream, 100 + i, start_ns + MS / 4,
			    (struct raw_event){ RAW_TOTALS, .totals = { MS / 4 } });
		stream_exit(&stream, 100 + i, start_ns + MS / 4);
	}
	stream_finish(&stream, 100 * MS);
	assert_int_equal(stream_counted(&stream, STATE_RUNNING), 100 * MS);
	assert_int_equal(stream_weight(&stream, STATE_RUNNING, 0), 100 * MS);
	assert_int_equal(stream.profile->sample_count, 100);
}

RUN_TESTS(cmocka_unit_test(mappings_agree_with_a_page_table),
	  cmocka_unit_test(a_child_has_its_parents_code_until_exec),
	  cmocka_unit_test(a_reused_pid_is_another_thread),
	  cmocka_unit_test(time_without_samples_becomes_a_row_of_its_own),
	  cmocka_unit_test(short_threads_that_are_sampled_fairly_leave_no_gap))
