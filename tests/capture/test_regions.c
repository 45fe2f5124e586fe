/* The library's writer against the tagger, through their shared memory. */
#include "base/clock.h"
#include "capture/region/tagger.h"
#include "lib/region_writer.h"
#include "tests/unit.h"

#define TID 5

struct bench {
	struct raw_sink sink;
	struct region_tagger *tagger;
	struct region_area *area;
	bool dropping;
	struct buffer heard;
};

static void listen_in(void *context, const struct raw_event *event)
{
	struct buffer *heard = context;
	if (event->kind == RAW_REGION)
		buffer_printf(heard, "(%s)", event->region.path);
	else if (event->kind != RAW_CALL)
		buffer_append_text(heard, event->kind == RAW_NOTE ? "!" : ".");
}

static void bench_init(struct bench *bench)
{
	bench->sink = (struct raw_sink){ listen_in, &bench->heard };
	bench->tagger = region_tagger_create(&bench->sink);
	setenv(REGION_VARIABLE, strchr(region_tagger_environment(bench->tagger)[0], '=') + 1, 1);
	bench->area = region_area_attach();
	assert_non_null(bench->area);
}

static void bench_deinit(struct bench *bench)
{
	region_tagger_destroy(bench->tagger);
	vector_deinit(&bench->heard);
}

static uint32_t row_of(struct bench *bench, uint32_t parent, const char *name)
{
	return region_area_intern(bench->area, parent, name, region_hash(name));
}

/* Returns a time at which the thread is there, and which precedes its next change. */
static uint64_t enter(struct bench *bench, uint32_t row)
{
	region_area_publish(bench->area, TID, row, &bench->dropping);
	uint64_t time_ns = clock_now_ns();
	while (clock_now_ns() == time_ns)
		continue;
	return time_ns;
}

static void sample(struct bench *bench, uint32_t tid, uint64_t time_ns)
{
	raw_deliver(region_tagger_sink(bench->tagger),
		    &(struct raw_event){ RAW_SAMPLE, TID, tid, 0, time_ns });
}

TEST(a_sample_gets_the_region_of_its_own_time)
{
	AUTO(bench_deinit) struct bench bench = { 0 };
	bench_init(&bench);
	uint32_t outer = row_of(&bench, 0, "outer"), inner = row_of(&bench, outer, "inner");
	assert_int_equal(row_of(&bench, outer, "inner"), inner);
	assert_int_not_equal(row_of(&bench, 0, "inner"), inner);

	enter(&bench, outer);
	uint64_t in_inner = enter(&bench, inner);
	enter(&bench, outer);
	uint64_t in_inner_again = enter(&bench, inner), outside = enter(&bench, 0);
	sample(&bench, TID + 1, in_inner);
	sample(&bench, TID, in_inner);
	sample(&bench, TID, in_inner_again);
	sample(&bench, TID, outside);
	assert_string_equal(buffer_text(&bench.heard), ".(outer/inner)..().");
}

TEST(a_full_ring_is_told_and_never_mistaken)
{
	AUTO(bench_deinit) struct bench bench = { 0 };
	bench_init(&bench);
	uint32_t first = row_of(&bench, 0, "first"), second = row_of(&bench, 0, "second");
	for (int i = 0; i < REGION_RING_SIZE; i++)
		region_area_publish(bench.area, TID, first, &bench.dropping);
	sample(&bench, TID, enter(&bench, second));
	sample(&bench, TID, enter(&bench, second));
	assert_string_equal(buffer_text(&bench.heard), "([lost])!.(second).");
}

TEST(a_program_that_scribbles_does_no_harm)
{
	AUTO(bench_deinit) struct bench bench = { 0 };
	bench_init(&bench);
	uint32_t row = row_of(&bench, 0, "x");
	bench.area->rows[row].parent = row;
	memset(bench.area->rows[row].name, 'x', REGION_NAME_SIZE);
	sample(&bench, TID, enter(&bench, row));
	assert_in_range(bench.heard.count, 1, REGION_DEPTH_MAX * (REGION_NAME_SIZE + 1) + 2);

	bench.heard.count = 0;
	sample(&bench, TID, enter(&bench, REGION_ROWS));
	bench.area->head = UINT64_MAX;
	sample(&bench, TID, clock_now_ns());
	assert_string_equal(buffer_text(&bench.heard), "()..");
}

RUN_TESTS(cmocka_unit_test(a_sample_gets_the_region_of_its_own_time),
	  cmocka_unit_test(a_full_ring_is_told_and_never_mistaken),
	  cmocka_unit_test(a_program_that_scribbles_does_no_harm))
