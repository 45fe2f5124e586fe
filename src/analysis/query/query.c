#include "analysis/query/query.h"

#include "analysis/calls/slow_calls.h"
#include "analysis/query/core_kinds.h"
#include "analysis/query/dimension.h"
#include "analysis/query/heap.h"
#include "analysis/query/reason.h"
#include "profile/sharing.h"

const char *const view_names[VIEW_COUNT + 1] = { "cpu",	      "wait", "wall",
						 "allocated", "peak", "leaked" };

enum { MATCH_LEAF = 1 << 0, MATCH_ANYWHERE = 1 << 1 };

/* What is worked out once, so that testing a sample is a few look-ups. */
struct query_index {
	bool *threads;
	bool *events; /* NULL unless the query's event is joined by those of other kinds of core */
	char *joined_name;
	bool *functions; /* NULL without --dso and --symbol */
	uint8_t *stacks; /* likewise; MATCH_ flags */
	struct id_list comms;
	struct call_spans calls; /* those that the filter asks for */
	struct reason_hint *hints; /* NULL in the cpu view */
	bool tests_labels;
	bool by_period; /* the query's event counts for itself, not for time */
};

void query_filter_deinit(struct query_filter *filter)
{
	text_list_deinit(&filter->comms);
	for (int key = 0; key < LABEL_KEY_COUNT; key++)
		text_list_deinit(&filter->labels[key]);
	text_list_deinit(&filter->dsos);
	text_list_deinit(&filter->symbols);
	vector_deinit(&filter->pids);
	vector_deinit(&filter->tids);
	vector_deinit(&filter->cpus);
}

bool query_filter_tests_labels(const struct query_filter *filter)
{
	for (int key = 0; key < LABEL_KEY_COUNT; key++)
		if (filter->labels[key].count)
			return true;
	return false;
}

bool query_filter_splits_threads(const struct query_filter *filter)
{
	return filter->comms.count || filter->cpus.count || filter->dsos.count ||
	       filter->symbols.count || query_filter_tests_labels(filter) ||
	       query_filter_tests_calls(filter);
}

static bool ids_pass(const struct id_list *list, uint32_t id)
{
	vector_for_each(each, list)
		if (*each == id)
			return true;
	return !list->count;
}

static bool texts_pass(const struct text_list *list, const char *text)
{
	vector_for_each(each, list)
		if (text_equal(*each, text))
			return true;
	return !list->count;
}

static bool symbols_pass(const struct text_list *list, const struct function *function)
{
	vector_for_each(each, list)
		if (function_answers_to(function, *each))
			return true;
	return !function->named ? texts_pass(list, "[unknown]") : !list->count;
}

static bool parts_pass(const struct text_list *list, const char *value, const char *separators)
{
	vector_for_each(each, list)
		for (const char *at = value; *at && (at = strstr(at, *each)); at++)
			if ((at == value || strchr(separators, at[-1])) &&
			    strchr(separators, at[strlen(*each)]))
				return true;
	return false;
}

static const char *event_name(const struct profile *profile, size_t event)
{
	return profile_string(profile, profile->events.items[event].name);
}

/* "cycles" also stands for "cycles:u", and "sched_switch" for "sched:sched_switch". */
static bool event_resembles(const char *name, const char *wanted)
{
	const char *at = strstr(name, wanted);
	return at && (at == name || strchr(":/", at[-1])) && strchr(":/", at[strlen(wanted)]);
}

static struct error *find_event(const struct profile *profile, const char *wanted, uint32_t *out)
{
	for (*out = 0; *out < profile->events.count; ++*out)
		if (text_equal(event_name(profile, *out), wanted))
			return NULL;
	AUTO(vector_deinit) struct buffer names = { 0 };
	for (*out = 0; *out < profile->events.count; ++*out) {
		if (event_resembles(event_name(profile, *out), wanted))
			return NULL;
		buffer_printf(&names, "%s%s", *out ? ", " : "", event_name(profile, *out));
	}
	return error_advise(error_create("the recording has no event named %s", wanted),
			    "it has: %s", names.count ? buffer_text(&names) : "none");
}

static struct error *choose_event(struct query *query)
{
	const struct profile *profile = query->profile;
	const struct query_filter *filter = &query->filter;
	if (filter->event)
		TRY(find_event(profile, filter->event, &query->event));
	if (view_is_heap(filter->view))
		query->unit = UNIT_BYTES;
	if (filter->view == VIEW_WAIT || view_is_heap(filter->view) || !profile->events.count)
		return NULL;

	if (filter->view == VIEW_CPU || filter->all_events) {
		query->index->by_period = filter->event &&
					  profile->events.items[query->event].unit == UNIT_NS &&
					  !strstr(query_event_name(query), "clock");
		query->unit = query_event_unit(query, query->event);
		return NULL;
	}
	while (!filter->event && query->event + 1 < profile->events.count &&
	       profile->events.items[query->event].unit != UNIT_NS)
		query->event++;
	if (profile->events.items[query->event].unit == UNIT_NS)
		return NULL;
	return error_advise(error_create("the wall view adds up time, and %s is a count",
					 query_event_name(query)),
			    "use --view cpu or --view wait, or record without -e");
}

/* Unless the user named one kind of core. */
static void join_core_kinds(struct query *query)
{
	const struct profile *profile = query->profile;
	const char *name = query_event_name(query), *wanted = query->filter.event;
	AUTO(mem_free) char *common = core_kinds_common_name(name);
	if (wanted && !event_resembles(common, wanted))
		return;
	AUTO(mem_free) bool *events = mem_alloc(profile->events.count, sizeof(*events));
	size_t count = 0;
	for (size_t i = 0; i < profile->events.count; i++) {
		events[i] = core_kinds_same_event(name, event_name(profile, i));
		count += events[i];
	}
	if (count < 2)
		return;
	query->index->events = TAKE(events);
	query->index->joined_name = TAKE(common);
}

static void index_threads(struct query *query)
{
	const struct profile *profile = query->profile;
	const struct query_filter *filter = &query->filter;
	query->index->threads = mem_alloc(profile->threads.count, sizeof(bool));
	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		query->index->threads[i] = ids_pass(&filter->pids, thread->pid) &&
					   ids_pass(&filter->tids, thread->tid) &&
					   !(filter->no_idle && (thread->flags & THREAD_IDLE));
	}
	/* A name that no thread had must match nothing, not the threads without a name. */
	vector_for_each(comm, &filter->comms) {
		uint32_t id = string_lookup(&profile->strings, *comm);
		vector_push(&query->index->comms, id ? id : UINT32_MAX);
	}
}

static void index_code(struct query *query)
{
	const struct profile *profile = query->profile;
	const struct query_filter *filter = &query->filter;
	struct query_index *index = query->index;
	index->functions = mem_alloc(query->functions.count, sizeof(bool));
	for (size_t i = 0; i < query->functions.count; i++) {
		const struct function *function = &query->functions.items[i];
		const char *path =
			profile_string(profile, profile->objects.items[function->object].path);
		index->functions[i] = symbols_pass(&filter->symbols, function) &&
				      (texts_pass(&filter->dsos, function->dso) ||
				       texts_pass(&filter->dsos, path));
	}

	index->stacks = mem_alloc(profile->stacks.count, sizeof(*index->stacks));
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		if (i >= STACK_ROOTS && stack->parent >= STACK_ROOTS)
			index->stacks[i] = index->stacks[stack->parent] & MATCH_ANYWHERE;
		size_t count;
		const struct call *calls = frame_calls(&query->functions, stack->frame, &count);
		while (count--)
			if (index->functions[calls[count].function])
				index->stacks[i] = MATCH_LEAF | MATCH_ANYWHERE;
	}
}

struct error *query_create(const struct profile *profile, const struct query_filter *filter,
			   struct query **out)
{
	AUTO(query_release) struct query *query = NEW(struct query);
	query->profile = profile;
	query->filter = *filter;
	query->index = NEW(struct query_index);
	TRY(choose_event(query));
	join_core_kinds(query);

	function_table_init(&query->functions, profile, !filter->no_inline, filter->frames);
	query->profile = query->functions.profile;
	index_threads(query);
	query->index->tests_labels = query_filter_tests_labels(filter);
	if (filter->dsos.count || filter->symbols.count)
		index_code(query);
	if (query_filter_tests_calls(filter))
		TRY(slow_calls_find(query, &query->index->calls));
	if (view_has_waits(filter->view))
		query->index->hints = reason_hints_create(&query->functions);
	if (view_is_heap(filter->view))
		TRY(heap_view_create(query, &query->heap));
	*out = TAKE(query);
	return NULL;
}

void query_destroy(struct query *query)
{
	if (!query)
		return;
	function_table_deinit(&query->functions);
	heap_view_destroy(query->heap);
	free(query->index->threads);
	free(query->index->events);
	free(query->index->joined_name);
	free(query->index->functions);
	free(query->index->stacks);
	vector_deinit(&query->index->comms);
	vector_deinit(&query->index->calls);
	free(query->index->hints);
	free(query->index);
	free(query);
}

struct error *query_widen(const struct query *query, struct query **out)
{
	const struct profile *profile = query->profile;
	bool is_time = query->unit == UNIT_NS &&
		       (!profile->events.count || query_event_unit(query, query->event) == UNIT_NS);
	struct query_filter filter = query->filter;
	if (is_time && (profile->recording.flags & RECORDING_WAITS))
		filter.view = VIEW_WALL;
	return query_create(profile, &filter, out);
}

const char *query_event_name(const struct query *query)
{
	if (query->heap)
		return view_names[query->filter.view];
	if (query->index->joined_name)
		return query->index->joined_name;
	return query->profile->events.count ? event_name(query->profile, query->event) : "";
}

bool query_has_event(const struct query *query, uint32_t event)
{
	return event == query->event || (query->index->events && query->index->events[event]);
}

enum weight_unit query_event_unit(const struct query *query, uint32_t event)
{
	if (query->heap)
		return UNIT_BYTES;
	if (query->index->by_period && event == query->event)
		return UNIT_COUNT;
	return query->profile->events.items[event].unit;
}

bool query_has_thread(const struct query *query, uint32_t thread)
{
	return query->index->threads[thread];
}

bool query_has_function(const struct query *query, uint32_t function)
{
	return !query->index->functions || query->index->functions[function];
}

void query_reader_init(struct query_reader *reader, const struct query *query)
{
	*reader = (struct query_reader){ .query = query };
	sample_reader_init(&reader->samples, query->profile);
	reader->samples.wanted = query->filter.time;
}

void query_reader_init_window(struct query_reader *reader, const struct query *query,
			      struct time_range window)
{
	query_reader_init(reader, query);
	struct time_range *wanted = &reader->samples.wanted;
	wanted->from_ns = MAX(wanted->from_ns, window.from_ns);
	if (window.to_ns)
		wanted->to_ns = MIN(wanted->to_ns ?: UINT64_MAX, window.to_ns);
}

void query_reader_deinit(struct query_reader *reader)
{
	sample_reader_deinit(&reader->samples);
	index_map_deinit(&reader->label_verdicts);
}

static bool group_labels_pass(const struct query *query, const struct group *group)
{
	AUTO(vector_deinit) struct buffer value = { 0 };
	for (enum label_key key = 0; key < LABEL_KEY_COUNT; key++) {
		const struct text_list *wanted = &query->filter.labels[key];
		if (wanted->count &&
		    (!group_label(query, group, key, &value) ||
		     !parts_pass(wanted, buffer_text(&value), key == LABEL_REGION ? "/" : "/ ")))
			return false;
	}
	return true;
}

static bool labels_pass(struct query_reader *reader, const struct sample *sample)
{
	struct group group = { .labels = sample->labels,
			       .lock = sample->state == STATE_BLOCKED ? sample->lock : 0,
			       .state = sample->state };
	bool added;
	uint32_t *passes = index_map_insert(&reader->label_verdicts,
					    key_pair(group.labels, group.lock), &added);
	if (added)
		*passes = group_labels_pass(reader->query, &group);
	return *passes;
}

static bool sample_passes(struct query_reader *reader, const struct sample *sample)
{
	const struct query *query = reader->query;
	const struct query_filter *filter = &query->filter;
	const struct query_index *index = query->index;
	bool running = sample->state == STATE_RUNNING;
	if (filter->view == (running ? VIEW_WAIT : VIEW_CPU) ||
	    !(sample->flags & SAMPLE_HEAP) != !query->heap)
		return false;
	if (running && !query_has_event(query, sample->event) && !filter->all_events &&
	    !query->heap)
		return false;
	if (index->stacks && !reader->any_code &&
	    !(index->stacks[sample->stack] &
	      (running && !filter->with_callees ? MATCH_LEAF : MATCH_ANYWHERE)))
		return false;
	return index->threads[sample->thread] && ids_pass(&index->comms, sample->comm) &&
	       ids_pass(&filter->cpus, sample->cpu) &&
	       (!index->tests_labels || labels_pass(reader, sample));
}

/* Returns whether any of the sample lies in the range. */
static bool clip(struct sample *sample, struct time_range range)
{
	uint64_t start = MAX(sample->time_ns, range.from_ns);
	uint64_t end = sample->time_ns + sample->duration_ns;
	if (range.to_ns && start >= range.to_ns)
		return false;
	if (!sample->duration_ns)
		return start == sample->time_ns;
	if (range.to_ns)
		end = MIN(end, range.to_ns);
	if (end <= start)
		return false;
	if (end - start == sample->duration_ns)
		return true;
	double kept = (double)(end - start) / (double)sample->duration_ns;
	sample->weight = (uint64_t)MIN((double)sample->weight * kept + 0.5, (double)INT64_MAX);
	sample->time_ns = start;
	sample->duration_ns = end - start;
	return true;
}

/* A page fault may find a lock's address in the register that futex(2) would have it in. */
static bool works_on_lock(const struct query *query, const struct sample *running)
{
	return query->profile->locks.items[running->lock].memory == MEMORY_KERNEL ||
	       (query->index->hints && query->index->hints[running->stack].kernel == REASON_FUTEX);
}

/* Whether a sample that passes is the query's as it stands. Most are, and need no copy. */
static bool needs_no_change(const struct query *query, const struct sample *sample)
{
	return sample->state == STATE_RUNNING && sample->reason == REASON_NONE && sample->weight &&
	       !sample->duration_ns && !sample->lock && !query->index->by_period &&
	       !query->profile->withheld && !query_filter_tests_calls(&query->filter) &&
	       !query->heap &&
	       time_range_touches(query->filter.time, sample->time_ns, sample->time_ns);
}

const struct sample *query_reader_next(struct query_reader *reader)
{
	const struct query *query = reader->query;
	struct sample *sample = &reader->current;
	for (const struct sample *next; (next = sample_reader_next(&reader->samples));) {
		if (!sample_passes(reader, next))
			continue;
		if (needs_no_change(query, next))
			return next;
		*sample = *next;
		if (query->profile->withheld)
			sample_withhold_arguments(query->profile, sample);
		if (query->heap && !heap_view_take(query->heap, sample))
			continue;
		if (!clip(sample, query->filter.time))
			continue;
		if (query_filter_tests_calls(&query->filter) &&
		    !slow_calls_clip(&query->index->calls, sample))
			continue;
		if (sample->state == STATE_RUNNING) {
			sample->reason = REASON_NONE;
			if (sample->lock && !works_on_lock(query, sample))
				sample->lock = 0;
			if (query->index->by_period && sample->event == query->event)
				sample->weight = sample->period;
			if (!sample->weight && (sample->flags & SAMPLE_FILLER))
				continue;
		} else if (sample->state == STATE_RUNNABLE) {
			sample->reason =
				sample->reason == REASON_THROTTLED ? REASON_THROTTLED : REASON_CPU;
		} else {
			reason_refine(sample, query->index->hints[sample->stack]);
		}
		return sample;
	}
	return NULL;
}
