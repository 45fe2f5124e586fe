/*
 * gmon.out, for gprof: histograms of addresses, and arcs of the call graph (<sys/gmon_out.h>).
 *
 * The format knows one binary. Time in any other code goes to the place in that binary which led
 * to it. Sampling counts no calls, so an arc's count is that of the samples which saw it: gprof
 * shares a function's time among its callers by these counts, which makes the shares right.
 */
#include "base/clock.h"
#include "output/export/export.h"

#define GMON_VERSION 1
#define TAG_HISTOGRAM 0
#define TAG_ARC 1
#define DIMENSION_SIZE 15
/* gprof's finest resolution, in bytes. */
#define BIN_BYTES 2
#define HISTOGRAM_BINS 1024
#define HISTOGRAM_BYTES (HISTOGRAM_BINS * BIN_BYTES)
#define FASTEST_TICK_NS (100 * NS_PER_US)
/* Bins have 16 bits, and gprof adds up histograms of one range: this bounds their number. */
#define TICKS_MAX (UINT64_C(1) << 28)

struct arc {
	uint64_t from, to;
};

struct histogram {
	uint64_t weights[HISTOGRAM_BINS];
};

DEFINE_MAP(arc_map, struct arc, uint64_t);
DEFINE_MAP(histogram_map, uint64_t, struct histogram);

struct gmon {
	const struct query *query;
	uint32_t object;
	unsigned int word_size;
	struct histogram_map histograms; /* by their first address */
	struct arc_map arcs;
	uint64_t weight; /* in the histograms */
	uint64_t tick, carried; /* the weight of one count, and what is not yet counted */
	struct buffer out;
};

static void gmon_deinit(struct gmon *gmon)
{
	histogram_map_deinit(&gmon->histograms);
	arc_map_deinit(&gmon->arcs);
	vector_deinit(&gmon->out);
}

/* The symbol that holds a frame's code, if the frame lies in a file and has one. */
static const struct profile_function *frame_symbol(const struct profile *profile, uint32_t index)
{
	const struct profile_frame *frame = &profile->frames.items[index];
	if (!frame->location_count || profile->objects.items[frame->object].kind != OBJECT_FILE)
		return NULL;
	uint32_t function = profile->locations.items[frame->first_location].function;
	const struct profile_function *symbol = &profile->functions.items[function];
	return symbol->address ? symbol : NULL;
}

/* The executable, or the one that --dso names, that has the most time in and under it. */
static uint32_t choose_object(const struct query *query, const struct group_list *groups)
{
	const struct profile *profile = query->profile;
	const struct profile_stack *stacks = profile->stacks.items;
	AUTO(mem_free) uint64_t *weights = mem_alloc(profile->objects.count, sizeof(*weights));
	uint32_t best = 0;
	vector_for_each(group, groups) {
		for (uint32_t at = group->stack; at >= STACK_ROOTS; at = stacks[at].parent) {
			uint32_t object = profile->frames.items[stacks[at].frame].object;
			if (!frame_symbol(profile, stacks[at].frame) ||
			    !(query->filter.dsos.count ||
			      profile->objects.items[object].flags & OBJECT_MAIN))
				continue;
			weights[object] += group->weight;
			if (weights[object] > weights[best])
				best = object;
			break;
		}
	}
	return best;
}

static void add_stack(struct gmon *gmon, uint32_t stack, uint64_t weight, uint64_t samples)
{
	const struct profile *profile = gmon->query->profile;
	const struct profile_stack *stacks = profile->stacks.items;
	const struct profile_function *callee = NULL;
	for (; stack >= STACK_ROOTS; stack = stacks[stack].parent) {
		const struct profile_frame *frame = &profile->frames.items[stacks[stack].frame];
		const struct profile_function *symbol = frame_symbol(profile, stacks[stack].frame);
		if (!symbol || frame->object != gmon->object)
			continue;
		uint64_t address =
			symbol->address + (frame->offset - symbol->offset) - !!frame->is_return;
		if (callee) {
			struct arc arc = { address, callee->address };
			*arc_map_insert(&gmon->arcs, arc, NULL) += samples;
		} else {
			uint64_t within = address % HISTOGRAM_BYTES;
			histogram_map_insert(&gmon->histograms, address - within, NULL)
				->weights[within / BIN_BYTES] += weight;
			gmon->weight += weight;
		}
		callee = symbol;
	}
}

/* Takes as many ticks as fit out of each bin. Returns whether any are left. */
static bool append_histogram(struct gmon *gmon, uint64_t start, uint64_t *ticks, bool is_time)
{
	char dimension[DIMENSION_SIZE + 1] = { 0 };
	strcpy(dimension, is_time ? "seconds" : "samples");
	dimension[DIMENSION_SIZE] = 's';

	vector_push(&gmon->out, TAG_HISTOGRAM);
	buffer_append_le(&gmon->out, start, gmon->word_size);
	buffer_append_le(&gmon->out, start + HISTOGRAM_BYTES, gmon->word_size);
	buffer_append_le(&gmon->out, HISTOGRAM_BINS, 4);
	buffer_append_le(&gmon->out, is_time ? NS_PER_S / gmon->tick : 1, 4);
	buffer_append(&gmon->out, dimension, sizeof(dimension));
	bool more = false;
	for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++) {
		uint64_t count = MIN(ticks[bin], UINT16_MAX);
		buffer_append_le(&gmon->out, count, 2);
		ticks[bin] -= count;
		more |= ticks[bin] > 0;
	}
	return more;
}

static void append_histograms(struct gmon *gmon, bool is_time)
{
	gmon->carried = gmon->tick / 2;
	map_for_each(histogram_map, entry, &gmon->histograms) {
		uint64_t *bins = entry->value.weights;
		for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++) {
			gmon->carried += bins[bin];
			bins[bin] = MIN(gmon->carried / gmon->tick, TICKS_MAX);
			gmon->carried %= gmon->tick;
		}
		while (append_histogram(gmon, entry->key, bins, is_time))
			;
	}
}

static void append_arcs(struct gmon *gmon)
{
	map_for_each(arc_map, entry, &gmon->arcs) {
		vector_push(&gmon->out, TAG_ARC);
		buffer_append_le(&gmon->out, entry->key.from, gmon->word_size);
		buffer_append_le(&gmon->out, entry->key.to, gmon->word_size);
		buffer_append_le(&gmon->out, MIN(entry->value, INT32_MAX), 4);
	}
}

struct error *gmon_write(const struct query *query, const struct export_options *options,
			 FILE *stream)
{
	const struct profile *profile = query->profile;
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(query, (struct grouping){ 0 }, &groups);
	AUTO(gmon_deinit) struct gmon gmon = { query, choose_object(query, &groups) };
	if (!gmon.object)
		return error_advise(
			error_create("no sample lies in an executable that has symbols"),
			"record one that is not stripped, or name a library with --dso");
	const struct profile_object *object = &profile->objects.items[gmon.object];
	gmon.word_size =
		arch_info(object->arch ? object->arch : profile->recording.arch)->word_size;

	/* The counts of an event would overflow gprof's, so they go by samples. */
	bool is_time = export_unit(query, options) == UNIT_NS;
	vector_for_each(group, &groups)
		add_stack(&gmon, group->stack, is_time ? group->weight : group->samples,
			  group->samples);
	gmon.tick = is_time ? FASTEST_TICK_NS : 1;
	while (is_time && gmon.tick < NS_PER_S && gmon.weight / gmon.tick > TICKS_MAX)
		gmon.tick *= 10;

	double share =
		(double)gmon.weight / (double)MAX(is_time ? groups.weight : groups.samples, 1);
	if (share < 0.95)
		notify_warn(
			options->notifier,
			"gprof knows one binary: this file has the %.0f%% that ran in or under %s",
			100 * share, profile_string(profile, object->path));

	static const uint8_t spare[12];
	buffer_append_text(&gmon.out, "gmon");
	buffer_append_le(&gmon.out, GMON_VERSION, 4);
	buffer_append(&gmon.out, spare, sizeof(spare));
	append_histograms(&gmon, is_time);
	append_arcs(&gmon);
	fwrite(gmon.out.items, 1, gmon.out.count, stream);
	return NULL;
}
