#include "analysis/query/heap.h"

#include <math.h>

#include "base/clock.h"

/* No allocator hands blocks out faster than one in this time. */
#define ALLOCATION_NS 10
/* Only the samples of a site that churns stand for more than this, unless their blocks are larger.
 */
#define THINNED_WEIGHT (512 << 10)
#define BRIEF_NS NS_PER_S
#define SURE_DEVIATIONS 3
/* Every process has about this much outside its heap: its variables and its stack. */
#define OUTSIDE_BYTES_MIN (1 << 20)

DEFINE_MAP(bytes_map, uint64_t, uint64_t);

struct heap_view {
	const struct query *query;
	double critical; /* how many standard deviations an interval spans each way */
	uint64_t peak_ns;
	struct bytes_map live; /* of each process, at the peak */
	bool *is_runtimes; /* by stack, in the leaked view */
};

/* A block's birth or death. */
struct step {
	uint64_t time_ns;
	double bytes, variance, resident;
	bool is_doubtful; /* heavy and brief, so that a few such may be live together by chance */
};

static int compare_steps(const void *a, const void *b)
{
	return COMPARE(((const struct step *)a)->time_ns, ((const struct step *)b)->time_ns);
}

static bool is_wanted(const struct profile *profile, const struct query_filter *filter,
		      const struct sample *sample)
{
	if (!(sample->flags & SAMPLE_HEAP))
		return false;
	vector_for_each(pid, &filter->pids)
		if (*pid == profile->threads.items[sample->thread].pid)
			return true;
	return !filter->pids.count;
}

/*
 * A sample that is freed sooner than the blocks that it stands for could be allocated does not
 * show that they were live together. It would only be a spike, and draw the peak to itself.
 */
static struct step birth_of(const struct sample *sample)
{
	struct step step = { sample->time_ns };
	double weight = (double)sample->weight, variance = heap_sample_variance(sample);
	if (sample->flags & SAMPLE_FILLER) {
		step.resident = weight;
		step.bytes = sample->flags & SAMPLE_UNPLACED ? weight : 0;
	} else if (variance == 0 || (sample->flags & SAMPLE_NEVER_FREED) ||
		   (double)sample->duration_ns >= ALLOCATION_NS * heap_sample_blocks(sample)) {
		step.bytes = weight;
		step.variance = variance;
		step.is_doubtful = variance > 0 && sample->weight > THINNED_WEIGHT &&
				   sample->duration_ns < BRIEF_NS &&
				   !(sample->flags & SAMPLE_NEVER_FREED);
	}
	return step;
}

DEFINE_VECTOR(step_list, struct step);

static void read_steps(const struct profile *profile, const struct query_filter *filter,
		       struct time_range window, struct step_list *out)
{
	out->count = 0;
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	reader.wanted = window;
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		struct step birth =
			is_wanted(profile, filter, sample) ? birth_of(sample) : (struct step){ 0 };
		if (birth.bytes == 0 && birth.resident == 0)
			continue;
		uint64_t end_ns = sample_end_ns(sample);
		if (time_range_touches(window, birth.time_ns, birth.time_ns))
			vector_push(out, birth);
		if (time_range_touches(window, end_ns, end_ns))
			vector_push(out, { end_ns, -birth.bytes, -birth.variance, -birth.resident,
					   birth.is_doubtful });
	}
	vector_sort(out, compare_steps);
}

void heap_visit_levels(const struct profile *profile, const struct query_filter *filter,
		       void (*visit)(void *context, const struct heap_level *level), void *context)
{
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	AUTO(vector_deinit) struct step_list steps = { 0 };
	profile_windows(profile, &windows);
	struct heap_level level = { filter->time.from_ns };
	double doubtful_bytes = 0, doubtful_variance = 0;
	vector_for_each(window, &windows) {
		read_steps(profile, filter, *window, &steps);
		vector_for_each(step, &steps) {
			level.to_ns = MIN(step->time_ns, filter->time.to_ns ?: UINT64_MAX);
			if (level.to_ns > level.from_ns) {
				visit(context, &level);
				level.from_ns = level.to_ns;
			}
			level.bytes += step->bytes;
			level.variance = fmax(level.variance + step->variance, 0);
			level.resident += step->resident;
			if (!step->is_doubtful)
				continue;
			doubtful_bytes += step->bytes;
			doubtful_variance = fmax(doubtful_variance + step->variance, 0);
			level.doubt =
				fmin(doubtful_bytes, SURE_DEVIATIONS * sqrt(doubtful_variance));
		}
	}
}

struct peak_search {
	struct heap_level best;
	double variance_born, last_variance;
};

static void consider_level(void *context, const struct heap_level *level)
{
	struct peak_search *search = context;
	search->variance_born += fmax(level->variance - search->last_variance, 0);
	search->last_variance = level->variance;
	if (level->bytes - level->doubt > search->best.bytes - search->best.doubt)
		search->best = *level;
}

static uint64_t process_key(const struct profile *profile, const struct sample *sample)
{
	const struct profile_thread *thread = &profile->threads.items[sample->thread];
	return key_pair(thread->run, thread->pid);
}

static bool is_live_at(const struct sample *sample, uint64_t time_ns)
{
	return sample->time_ns <= time_ns && time_ns < sample_end_ns(sample);
}

static void find_peak(struct heap_view *view)
{
	const struct query *query = view->query;
	struct peak_search search = { 0 };
	heap_visit_levels(query->profile, &query->filter, consider_level, &search);
	/* Its last moment, at which resident memory has had the most time to follow. */
	view->peak_ns = search.best.to_ns ? search.best.to_ns - 1 : query->filter.time.from_ns;
	/* The largest of many estimates tends to be too high. Each turnover of the heap is one. */
	double turnovers = search.variance_born / fmax(search.best.variance, 1);
	view->critical = student_critical((1 - CONFIDENCE) / fmax(turnovers, 1), INFINITY);

	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, query->profile);
	reader.wanted = (struct time_range){ view->peak_ns, view->peak_ns + 1 };
	for (const struct sample *sample; (sample = sample_reader_next(&reader));)
		if ((sample->flags & (SAMPLE_HEAP | SAMPLE_FILLER)) == SAMPLE_HEAP &&
		    is_live_at(sample, view->peak_ns))
			*bytes_map_insert(&view->live, process_key(query->profile, sample), NULL) +=
				sample->weight;
}

static bool is_loader(const struct function *function)
{
	return text_starts_with(function->dso, "ld-linux");
}

/*
 * What the C and C++ libraries keep until the end is nothing that a program could free: the
 * loader's tables, stdio's buffers, and the reserve for exceptions, which a constructor makes.
 */
static bool is_kept_by_runtime(const struct function_table *functions, uint32_t stack)
{
	const struct profile_stack *stacks = functions->profile->stacks.items;
	const struct function *leaf = frame_function(functions, stacks[stack].frame);
	const struct function *caller =
		frame_function(functions, stacks[stacks[stack].parent].frame);
	return is_loader(leaf) || text_ends_with(leaf->plain_name, "file_doallocate") ||
	       (text_starts_with(leaf->dso, "libstdc++") && is_loader(caller));
}

static struct error *check_recording(const struct query *query)
{
	uint32_t flags = query->profile->recording.flags;
	if (!(flags & RECORDING_HEAP))
		return error_advise(error_create("the heap was not recorded"),
				    "record with --heap for the %s view",
				    view_names[query->filter.view]);
	if (!(flags & (RECORDING_FINISHED | RECORDING_ATTACHED | RECORDING_SYSTEM_WIDE)))
		return error_advise(error_create("the recording was not finished, so it lacks the "
						 "blocks that were still live"),
				    "end the recorder with Ctrl-C, SIGTERM or --duration");
	return NULL;
}

struct error *heap_view_create(const struct query *query, struct heap_view **out)
{
	TRY(check_recording(query));
	struct heap_view *view = *out = NEW(struct heap_view);
	view->query = query;
	view->critical = student_critical(1 - CONFIDENCE, INFINITY);
	if (query->filter.view == VIEW_PEAK)
		find_peak(view);
	if (query->filter.view != VIEW_LEAKED)
		return NULL;
	view->is_runtimes = mem_alloc(query->profile->stacks.count, sizeof(bool));
	for (uint32_t stack = STACK_ROOTS; stack < query->profile->stacks.count; stack++)
		view->is_runtimes[stack] = is_kept_by_runtime(&query->functions, stack);
	return NULL;
}

void heap_view_destroy(struct heap_view *view)
{
	if (!view)
		return;
	bytes_map_deinit(&view->live);
	free(view->is_runtimes);
	free(view);
}

static uint64_t weight_at_peak(const struct heap_view *view, const struct sample *sample)
{
	if (!is_live_at(sample, view->peak_ns))
		return 0;
	if ((sample->flags & (SAMPLE_FILLER | SAMPLE_UNPLACED)) != SAMPLE_FILLER)
		return sample->weight;
	const uint64_t *live =
		bytes_map_find(&view->live, process_key(view->query->profile, sample));
	uint64_t outside = sample->weight - MIN(live ? *live : 0, sample->weight);
	return outside >= OUTSIDE_BYTES_MIN ? outside : 0;
}

static uint64_t weight_in_view(const struct heap_view *view, const struct sample *sample)
{
	const struct query_filter *filter = &view->query->filter;
	if (filter->view == VIEW_PEAK)
		return weight_at_peak(view, sample);
	bool is_filler = sample->flags & SAMPLE_FILLER;
	if (!time_range_touches(filter->time, sample->time_ns, sample->time_ns) ||
	    (is_filler && !(sample->flags & SAMPLE_UNPLACED)))
		return 0;
	if (filter->view == VIEW_ALLOCATED)
		return is_filler ? sample->period : sample->weight;
	bool is_leaked = (sample->flags & SAMPLE_NEVER_FREED) && !view->is_runtimes[sample->stack];
	return is_leaked ? sample->weight : 0;
}

bool heap_view_take(const struct heap_view *view, struct sample *sample)
{
	sample->weight = weight_in_view(view, sample);
	sample->time_ns = MAX(sample->time_ns, view->query->filter.time.from_ns);
	sample->duration_ns = 0;
	sample->state = STATE_RUNNING;
	sample->reason = REASON_NONE;
	sample->event = (uint16_t)view->query->event;
	sample->lock = 0;
	return sample->weight;
}

uint64_t heap_view_peak_ns(const struct heap_view *view)
{
	return view->peak_ns;
}

/* The score interval for a Poisson count, whose upper side holds for a few samples too. */
double heap_view_margin(const struct heap_view *view, double bytes, double variance)
{
	double shift = view->critical * view->critical / 2 * variance / fmax(bytes, 1);
	return shift + sqrt(view->critical * view->critical * variance + shift * shift);
}
