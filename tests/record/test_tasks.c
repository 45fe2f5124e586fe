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

/* The weight of a label's fillers in a thread, or for 0 in all, to the nearest microsecond. */
static uint64_t filled_ns(const struct stream *stream, const char *label, uint32_t tid)
{
	const struct profile *profile = stream->profile;
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	uint64_t weight = 0;
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		const struct function *leaf = frame_function(
			&stream->query->functions, profile->stacks.items[sample->stack].frame);
		if (sample->state == STATE_RUNNING && text_equal(leaf->name, label) &&
		    (!tid || profile->threads.items[sample->thread].tid == tid))
			weight += sample->weight;
	}
	return (weight + US / 2) / US * US;
}

static void charge_system_time(struct stream *stream, uint64_t system_ns)
{
	stream_send(stream, 0, 0, (struct raw_event){ RAW_SYSTEM_TIME, .system_ns = system_ns });
}

TEST(missed_time_is_the_kernels_as_far_as_its_accounting_says)
{
	/* The kernel's figure is allowed its own sampling error: 10 ms may be 20. */
	const uint64_t charged_ms[] = { 0, 10, 40, 90 }, kernel_ms[] = { 0, 20, 40, 40 };
	for (size_t i = 0; i < ARRAY_SIZE(charged_ms); i++) {
		AUTO(stream_deinit) struct stream stream;
		stream_init(&stream,
			    (struct raw_source){ .switches = true, .kernel_hidden = true });
		for (uint64_t ms = 1; ms <= 60; ms++)
			stream_sample(&stream, 1, ms * MS, CODE_START);
		charge_system_time(&stream, charged_ms[i] * MS);
		stream_finish(&stream, 100 * MS);
		assert_int_equal(stream.profile->events.items[0].samples, 60);
		assert_int_equal(filled_ns(&stream, "[kernel]", 0), kernel_ms[i] * MS);
		assert_int_equal(filled_ns(&stream, "[unsampled]", 0), (40 - kernel_ms[i]) * MS);
	}
}

static void send_running_total(struct stream *stream, uint32_t tid, uint64_t time_ns,
			       uint64_t running_ns)
{
	stream_send(stream, tid, time_ns,
		    (struct raw_event){ RAW_TOTALS, .totals = { running_ns } });
}

/* 100 threads of 1.8 ms, each sampled once, after a millisecond. */
static void run_short_threads(struct stream *stream)
{
	for (uint32_t i = 0; i < 100; i++) {
		uint64_t start_ns = 2 * MS * i;
		stream_fork(stream, 1, 100 + i, start_ns);
		stream_sample(stream, 100 + i, start_ns + MS, CODE_START);
		send_running_total(stream, 100 + i, start_ns + 1800 * US, 1800 * US);
		stream_exit(stream, 100 + i, start_ns + 1800 * US);
	}
}

TEST(the_kernels_time_goes_first_to_the_thread_whose_samples_were_due)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .kernel_hidden = true });
	run_short_threads(&stream);
	send_running_total(&stream, 1, 200 * MS, 60 * MS);
	charge_system_time(&stream, 40 * MS);
	stream_finish(&stream, 200 * MS);
	assert_int_equal(filled_ns(&stream, "[kernel]", 1), 60 * MS);
	assert_int_equal(filled_ns(&stream, "[unsampled]", 0), 80 * MS);
}

TEST(samples_that_fall_alike_in_every_thread_give_no_tight_interval)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .clock_per_thread = true });
	run_short_threads(&stream);
	stream_finish(&stream, 200 * MS);
	AUTO(vector_deinit) struct group_list groups;
	query_gather(stream.query, (struct grouping){ 0 }, &groups);
	/* The one address has 56%, and may truly have had next to nothing. */
	assert_true(sampled_share_margin(1 / 1.8, 100, &groups.quality) > 0.55);
}

TEST(a_few_heavy_samples_count_for_no_more_than_a_few)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ 0 });
	uint64_t pc = CODE_START;
	for (uint64_t i = 0; i < 1000; i++) {
		struct raw_sample sample = { .period = i < 10 ? 100 * MS : US,
					     .stack = { .user_chain = &pc, .user_depth = 1 } };
		stream_send(&stream, 1, i * MS, (struct raw_event){ RAW_SAMPLE, .sample = sample });
	}
	stream_finish(&stream, 1001 * MS);
	AUTO(vector_deinit) struct group_list groups;
	query_gather(stream.query, (struct grouping){ 0 }, &groups);
	assert_float_equal(sampled_share_margin(0.5, 1000, &groups.quality), share_margin(0.5, 10),
			   1e-6);
}

TEST(a_main_thread_that_has_exited_stays_so_when_another_calls_exec)
{
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ .switches = true });
	stream_fork(&stream, 1, 100, 10 * MS);
	stream_switch(&stream, 100, 10 * MS, STATE_RUNNING);
	stream_exit(&stream, 1, 10 * MS);
	stream_send(&stream, 1, 60 * MS, (struct raw_event){ RAW_NAME, .name = { "next", true } });
	stream_finish(&stream, 100 * MS);
	assert_int_equal(stream_counted(&stream, STATE_RUNNING), 100 * MS);
}

TEST(a_program_that_recording_may_have_slowed_is_told_so)
{
	const uint64_t lengths_ns[] = { 200 * MS, 20000 * MS };
	for (size_t i = 0; i < ARRAY_SIZE(lengths_ns); i++) {
		AUTO(stream_deinit) struct stream stream;
		stream_init(&stream, (struct raw_source){ 0 });
		for (uint32_t n = 0; n < 1000; n++)
			stream_fork(&stream, 1, 100 + n, n * 100 * US);
		stream_finish(&stream, lengths_ns[i]);
		assert_int_equal(stream.profile->notes.count, i == 0);
		assert_int_equal(stream.profile->recording.target_cost_ns, 0);
	}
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
	  cmocka_unit_test(missed_time_is_the_kernels_as_far_as_its_accounting_says),
	  cmocka_unit_test(the_kernels_time_goes_first_to_the_thread_whose_samples_were_due),
	  cmocka_unit_test(samples_that_fall_alike_in_every_thread_give_no_tight_interval),
	  cmocka_unit_test(a_few_heavy_samples_count_for_no_more_than_a_few),
	  cmocka_unit_test(a_main_thread_that_has_exited_stays_so_when_another_calls_exec),
	  cmocka_unit_test(a_program_that_recording_may_have_slowed_is_told_so),
	  cmocka_unit_test(short_threads_that_are_sampled_fairly_leave_no_gap))
