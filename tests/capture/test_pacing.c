#include "capture/perf/pacing.h"
#include "capture/perf/ring.h"
#include "tests/unit.h"

#define PID 10
#define FAST_NS (PACING_REST_NS / 5)

struct run {
	struct pacing pacing;
	uint64_t now_ns;
};

static bool rests_after(struct run *run, struct raw_event event, int count, uint64_t step_ns)
{
	while (count--) {
		event.time_ns = run->now_ns += step_ns;
		pacing_observe(&run->pacing, &event);
	}
	return pacing_decide(&run->pacing, run->now_ns);
}

static bool rests_after_threads(struct run *run, int count, uint64_t step_ns)
{
	return rests_after(run, raw_event_at(RAW_FORK, PID, PID + 1, 0), count, step_ns);
}

static bool rests_after_map(struct run *run, struct raw_map map)
{
	struct raw_event event = raw_event_at(RAW_MAP, PID, PID, 0);
	event.map = map;
	return rests_after(run, event, 1, FAST_NS);
}

TEST(the_reader_rests_only_while_records_come_faster_than_its_timer)
{
	struct run run = { 0 };
	assert_false(rests_after_threads(&run, 1000, 2 * PACING_REST_NS));
	assert_false(rests_after_threads(&run, 10, FAST_NS));
	assert_true(rests_after_threads(&run, 100000, FAST_NS));
	assert_false(pacing_decide(&run.pacing, run.now_ns + 20 * PACING_REST_NS));
	assert_false(rests_after(&run, raw_event_at(RAW_SWITCH, PID, PID + 1, 0), 1000, FAST_NS));
}

TEST(a_file_that_is_new_ends_a_rest)
{
	const struct raw_map maps[] = {
		{ .path = "/a.out", .build_id = { 1, { 1 } } },
		{ .path = "/a.out", .build_id = { 1, { 2 } } },
		{ .path = "/b.out", .build_id = { 1, { 2 } } },
		{ .path = "/b.out", .inode = 1 },
		{ .path = "/b.out", .inode = 2 },
	};
	struct run run = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		assert_true(rests_after_threads(&run, 100, FAST_NS));
		assert_false(rests_after_map(&run, maps[i]));
		rests_after_threads(&run, 100, FAST_NS);
		assert_true(rests_after_map(&run, maps[i]));
	}
	pacing_deinit(&run.pacing);
}

TEST(a_new_process_ends_a_rest_where_its_command_line_must_be_read)
{
	for (int reads = 0; reads <= 1; reads++) {
		struct run run = { .pacing.reads_processes = reads };
		assert_true(rests_after_threads(&run, 100, FAST_NS));
		struct raw_event fork = raw_event_at(RAW_FORK, PID + 2, PID + 2, 0);
		assert_int_equal(rests_after(&run, fork, 1, FAST_NS), !reads);
	}
}

struct map_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset, identity[3], flags;
	char path[8];
};

static void note_preview(void *starts, const struct raw_event *event)
{
	assert_int_equal(event->kind, RAW_MAP_SOON);
	assert_string_equal(event->map.path, "/a.out");
	buffer_printf(starts, "%d ", (int)event->map.start);
}

static void write_record(struct perf_ring *ring, uint8_t *data, uint32_t type, uint64_t start)
{
	struct map_record record = { { type, 0, sizeof(record) },
				     .start = start,
				     .path = "/a.out" };
	for (size_t i = 0; i < sizeof(record); i++)
		memcpy(&data[ring->page->data_head++ % ring->size], (const uint8_t *)&record + i,
		       1);
}

TEST(each_waiting_mapping_is_previewed_once_and_stays_in_the_ring)
{
	uint8_t data[256];
	struct perf_event_mmap_page page = { 0 };
	AUTO(perf_decoder_deinit) struct perf_decoder decoder = { 0 };
	perf_decoder_add_layout(&decoder, (struct perf_layout){ 0 });
	struct perf_ring ring = {
		.decoder = &decoder, .page = &page, .data = data, .size = sizeof(data)
	};
	AUTO(vector_deinit) struct buffer starts = { 0 };
	struct raw_sink sink = { note_preview, &starts };

	write_record(&ring, data, PERF_RECORD_MMAP2, 1);
	write_record(&ring, data, PERF_RECORD_FORK, 2);
	perf_ring_preview_maps(&ring, &sink);
	perf_ring_preview_maps(&ring, &sink);
	assert_int_equal(ring.tail, 0);
	/* One is delivered before any preview, and the next wraps around. */
	write_record(&ring, data, PERF_RECORD_MMAP2, 3);
	ring.tail = (size_t)page.data_head;
	write_record(&ring, data, PERF_RECORD_MMAP2, 4);
	perf_ring_preview_maps(&ring, &sink);
	assert_string_equal(buffer_text(&starts), "1 4 ");
	vector_deinit(&ring.joined);
}

RUN_TESTS(cmocka_unit_test(each_waiting_mapping_is_previewed_once_and_stays_in_the_ring),
	  cmocka_unit_test(the_reader_rests_only_while_records_come_faster_than_its_timer),
	  cmocka_unit_test(a_file_that_is_new_ends_a_rest),
	  cmocka_unit_test(a_new_process_ends_a_rest_where_its_command_line_must_be_read))
