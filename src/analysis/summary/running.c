/* The summary's account of running time, and of how good the samples are. */
#include "analysis/query/ballot.h"
#include "analysis/summary/parts.h"

/* Everything that could become a row: a function, or a cause of kernel work. */
struct candidate {
	struct tally self;
	uint32_t function;
	uint32_t id;
	struct activity activity;
};

struct survey {
	struct summary *summary;
	const struct function_table *functions;
	const struct profile_stack *stacks;
	struct activity *activities;
	VECTOR(struct candidate) candidates;
	struct index_map known;
	uint32_t *candidate_of; /* for each group, one more than the id; 0 if it does not count */
	struct ballot unnamed, unnamed_jit, truncated;
};

static void tally_add(struct tally *tally, const struct group *group)
{
	tally->weight += group->weight;
	tally->samples += group->samples;
}

static uint32_t outermost_object(const struct survey *survey, uint32_t stack)
{
	while (survey->stacks[stack].parent >= STACK_ROOTS)
		stack = survey->stacks[stack].parent;
	return frame_function(survey->functions, survey->stacks[stack].frame)->object;
}

static void survey_names(struct survey *survey, const struct group *group,
			 const struct function *leaf)
{
	struct summary *summary = survey->summary;
	if (group->filler && text_equal(leaf->name, "[kernel]"))
		summary->hidden_kernel_ns += group->weight;
	else if (group->filler)
		summary->unsampled_ns += group->weight;
	if (leaf->named && !leaf->stripped)
		return;
	enum object_kind kind = survey->functions->profile->objects.items[leaf->object].kind;
	if (kind == OBJECT_JIT)
		ballot_vote(&survey->unnamed_jit, leaf->object, group->weight);
	else if (kind != OBJECT_VDSO)
		ballot_vote(&survey->unnamed, leaf->object, group->weight);
}

static uint32_t survey_group(struct survey *survey, const struct group *group)
{
	struct summary *summary = survey->summary;
	const struct profile_stack *stack = &survey->stacks[group->stack];
	summary->samples += group->samples;
	if (stack_end_is_truncated(stack->end))
		ballot_vote(&survey->truncated,
			    key_pair(stack->end, outermost_object(survey, group->stack)),
			    group->samples);
	if (!query_has_event(summary->query, group->event))
		return 0;
	tally_add(group->idle ? &summary->idle : &summary->running, group);
	if (group->idle)
		return 0;

	const struct function *leaf = frame_function(survey->functions, stack->frame);
	struct activity activity = survey->activities[group->stack];
	survey_names(survey, group, leaf);
	tally_add(&summary->phases[activity.phase], group);
	if (activity.cause)
		tally_add(&summary->kernel, group);

	uint32_t function =
		activity.cause ? activity.call : (uint32_t)(leaf - survey->functions->items);
	bool added;
	uint32_t *id = index_map_insert(&survey->known, key_pair(activity.cause, function), &added);
	if (added) {
		*id = (uint32_t)survey->candidates.count;
		vector_push(&survey->candidates,
			    { .function = function, .id = *id, .activity = activity });
	}
	tally_add(&survey->candidates.items[*id].self, group);
	return *id + 1;
}

static uint64_t total_under(const struct survey *survey, const struct group_list *groups,
			    uint32_t function)
{
	AUTO(mem_free) bool *under = stacks_under(survey->functions, function);
	uint64_t total = 0;
	for (size_t i = 0; i < groups->count; i++)
		if (survey->candidate_of[i] && under[groups->items[i].stack])
			total += groups->items[i].weight;
	return total;
}

static struct running_row make_row(const struct survey *survey, const struct group_list *groups,
				   const struct candidate *candidate)
{
	struct running_row row = { .self = candidate->self, .total = candidate->self.weight };
	bool in_kernel = candidate->activity.cause;
	AUTO(ballot_deinit) struct ballot places = { 0 };
	AUTO(ballot_deinit) struct ballot callers = { 0 };
	for (size_t i = 0; i < groups->count; i++) {
		if (survey->candidate_of[i] != candidate->id + 1)
			continue;
		const struct group *group = &groups->items[i];
		size_t count;
		const struct call *leaf =
			frame_calls(survey->functions, survey->stacks[group->stack].frame, &count);
		if (ballot_vote(&places, key_pair(leaf->function, in_kernel ? 0 : leaf->line),
				group->weight))
			row.hottest = *leaf;
		ballot_vote(&callers, stack_site(survey->functions, group->stack).function,
			    group->weight);
	}
	const struct function *caller = &survey->functions->items[callers.winner];
	if (callers.most > callers.all / 2 && caller->named && !caller->stripped &&
	    !function_is_runtime(caller) && candidate->activity.cause != CAUSE_INTERRUPT &&
	    (in_kernel || survey->functions->items[candidate->function].stripped ||
	     caller->object != survey->functions->items[candidate->function].object))
		row.caller = (uint32_t)callers.winner;
	if (in_kernel)
		row.cause = activity_cause_text(survey->functions, candidate->activity);
	else
		row.total = total_under(survey, groups, candidate->function);
	return row;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = COMPARE(b->self.weight, a->self.weight);
	return order ? order : COMPARE(a->id, b->id);
}

static struct largest_part take_largest(struct ballot *ballot)
{
	ballot_deinit(ballot);
	return (struct largest_part){ ballot->all, ballot->most, (uint32_t)ballot->winner };
}

void summary_add_running(struct summary *summary, const struct group_list *groups)
{
	const struct query *query = summary->query;
	struct survey survey = {
		.summary = summary,
		.functions = &query->functions,
		.stacks = query->profile->stacks.items,
		.activities = activities_create(&query->functions),
		.candidate_of = mem_alloc(groups->count, sizeof(*survey.candidate_of)),
	};
	for (size_t i = 0; i < groups->count; i++)
		if (groups->items[i].state == STATE_RUNNING)
			survey.candidate_of[i] = survey_group(&survey, &groups->items[i]);

	vector_sort(&survey.candidates, compare_candidates);
	vector_for_each(candidate, &survey.candidates) {
		struct running_rows *rows =
			candidate->activity.cause ? &summary->causes : &summary->functions;
		if (rows->count < SUMMARY_ROWS)
			vector_push(rows, make_row(&survey, groups, candidate));
	}
	summary->quality = groups->quality;
	summary->exact = query->unit == UNIT_COUNT && summary->running.samples &&
			 summary->running.weight == summary->running.samples;
	summary->unnamed = take_largest(&survey.unnamed);
	summary->unnamed_jit = take_largest(&survey.unnamed_jit);
	summary->truncated = take_largest(&survey.truncated);
	summary->truncation = (enum stack_end)(survey.truncated.winner >> 32);

	free(survey.activities);
	free(survey.candidate_of);
	vector_deinit(&survey.candidates);
	index_map_deinit(&survey.known);
}
