#include "analysis/calls/source.h"

#define RESOLUTION_LEAST_NS 1024

static uint64_t name_key(const struct profile_call *row)
{
	return key_pair(row->kind, row->name);
}

/* The probes' part of a duration varies from call to call, and only its median is taken out. */
static uint64_t resolution_of(uint32_t bias_ns)
{
	uint64_t ns = bias_ns ? RESOLUTION_LEAST_NS : 0;
	while (ns < bias_ns / 4)
		ns *= 2;
	return ns;
}

static void add_recorded_sets(struct call_source *source, const struct profile *profile)
{
	vector_for_each(row, &profile->calls) {
		bool added;
		uint32_t *index = index_map_insert(&source->set_by_name, name_key(row), &added);
		if (added) {
			*index = (uint32_t)source->sets.count;
			vector_push(&source->sets,
				    { profile_string(profile, row->name), .kind = row->kind });
		}
		struct call_set *set = &source->sets.items[*index];
		set->in_goroutines |= row->flags & CALL_IN_GOROUTINE;
		set->probe_cost_ns = row->cost_ns;
		set->probe_bias_ns = row->bias_ns;
		set->resolution_ns = resolution_of(row->bias_ns);
		if (row->caveat)
			set->caveat = profile_string(profile, row->caveat);
	}
}

bool call_source_wants(const struct call_source *source, const struct call_set *set)
{
	const char *wanted = source->filter.call;
	if (!wanted || text_equal(set->name, wanted))
		return true;
	const char *last = strrchr(set->name, '/');
	return set->kind == TIMED_REGION && last && text_equal(last + 1, wanted);
}

static bool has_wanted_set(const struct call_source *source)
{
	vector_for_each(set, &source->sets)
		if (call_source_wants(source, set))
			return true;
	return false;
}

struct error *call_source_init(struct call_source *source, const struct profile *profile,
			       const struct query_filter *filter, enum call_choice choice)
{
	source->filter = *filter;
	/* A wait that is clipped to a time no longer says when its stretch began. */
	const struct query_filter waits = { .view = VIEW_WAIT,
					    .no_inline = filter->no_inline,
					    .pids = filter->pids,
					    .tids = filter->tids };
	TRY(query_create(profile, &waits, &source->waits));
	if (choice != CALLS_STRETCHES)
		add_recorded_sets(source, profile);
	if (choice != CALLS_BEST || !has_wanted_set(source))
		loops_init(&source->loops, source->waits, &source->sets);
	if (filter->call && !has_wanted_set(source))
		return error_advise(
			error_create("the recording has no calls named '%s'", filter->call),
			"hotwait calls lists them");
	return NULL;
}

void call_source_deinit(struct call_source *source)
{
	loops_deinit(&source->loops);
	index_map_deinit(&source->set_by_name);
	query_destroy(source->waits);
	vector_deinit(&source->sets);
}

struct selection {
	const struct call_source *source;
	call_visitor *visit;
	void *context;
};

static bool thread_passes(const struct call_source *source, uint32_t thread)
{
	const struct profile *profile = source->waits->profile;
	bool is_named = !source->filter.comms.count;
	vector_for_each(comm, &source->filter.comms)
		is_named |= text_equal(
			*comm, profile_string(profile, profile->threads.items[thread].name));
	return is_named && query_has_thread(source->waits, thread);
}

static void offer(void *context, const struct timed_call *call)
{
	const struct selection *selection = context;
	const struct call_source *source = selection->source;
	if (call_source_wants(source, &source->sets.items[call->set]) &&
	    thread_passes(source, call->thread) &&
	    time_range_touches(source->filter.time, call->start_ns, timed_call_end_ns(call)))
		selection->visit(selection->context, call);
}

void call_source_visit(const struct call_source *source, call_visitor *visit, void *context)
{
	struct selection selection = { source, visit, context };
	vector_for_each(row, &source->waits->profile->calls) {
		const uint32_t *set = index_map_find(&source->set_by_name, name_key(row));
		if (set && row->count)
			offer(&selection,
			      &(struct timed_call){ row->start_ns, row->duration_ns, row->count,
						    *set, row->thread, row->flags & CALL_UNTIMED });
	}
	bool has_loops = source->sets.count && vector_last(&source->sets)->kind == TIMED_STRETCH;
	if (has_loops)
		stretches_visit(&source->loops, source->waits, offer, &selection);
}
