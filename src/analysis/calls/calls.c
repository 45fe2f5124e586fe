#include "analysis/calls/calls.h"

#include "analysis/calls/spans.h"
#include "base/clock.h"

/* Enough to show what typical calls do. They are taken evenly from the middle half. */
#define TYPICAL_CALLS 20000

/* A percentile is known if untimed calls can move it by no more than this share. */
#define PERCENTILE_DOUBT_MOST 0.1

/* Stalls are few among many. */
#define STALL_STRETCHES_LEAST 20
#define STALL_SHARE_MOST 0.1
/* Many that take nearly all the time are the job itself, as in a stage of a pipeline. */
#define JOB_COUNT_LEAST 20
#define JOB_SHARE_LEAST 0.9
#define STALL_CANDIDATES_MOST 100000
/* A wait is measured. Running time is sampled, and includes what a hypervisor took. */
#define STALL_BLOCKED_NS (4 * NS_PER_MS)
#define STALL_RUNNING_NS (10 * NS_PER_MS)
#define STALL_RUNNING_FACTOR 5

/* What to keep of one set's calls. */
struct choice {
	struct distribution durations;
	uint64_t untimed;
	uint64_t slow_from_ns, typical_from_ns, typical_to_ns;
	uint64_t typical_stride, typical_seen;
	struct timed_calls slow, typical;
	struct explanation explanation; /* of stalls */
};

DEFINE_VECTOR(choices, struct choice);

static void choices_deinit(struct choices *choices)
{
	vector_for_each(choice, choices) {
		distribution_deinit(&choice->durations);
		vector_deinit(&choice->slow);
		vector_deinit(&choice->typical);
		explanation_deinit(&choice->explanation);
	}
	vector_deinit(choices);
}

static void measure_call(void *context, const struct timed_call *call)
{
	struct choice *choice = &((struct choices *)context)->items[call->set];
	if (call->is_untimed)
		choice->untimed += whole_part(call->count);
	else
		distribution_add(&choice->durations, call->duration_ns, call->count);
}

/* Leaves `slow_from_ns` to the caller. */
static void measure(const struct call_source *source, struct choices *choices)
{
	vector_resize(choices, source->sets.count);
	call_source_visit(source, measure_call, choices);
	vector_for_each(choice, choices) {
		choice->typical_from_ns = distribution_percentile(&choice->durations, 0.25);
		choice->typical_to_ns = distribution_percentile(&choice->durations, 0.75);
		choice->typical_stride = 1 + choice->durations.observed / 2 / TYPICAL_CALLS;
	}
}

static void choose_call(void *context, const struct timed_call *call)
{
	struct choice *choice = &((struct choices *)context)->items[call->set];
	if (call->is_untimed)
		return;
	if (call->duration_ns >= choice->slow_from_ns)
		vector_push(&choice->slow, *call);
	else if (call->duration_ns >= choice->typical_from_ns &&
		 call->duration_ns <= choice->typical_to_ns &&
		 choice->typical_seen++ % choice->typical_stride == 0)
		vector_push(&choice->typical, *call);
}

static int compare_durations(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;
	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

/* Keeps the slow and the typical calls. Gives states to all, or else to the slowest of each set. */
static void choose(const struct call_source *source, const struct query *everything,
		   struct choices *choices, bool all)
{
	call_source_visit(source, choose_call, choices);
	AUTO(vector_deinit) VECTOR(struct timed_call *) calls = { 0 };
	vector_for_each(choice, choices) {
		vector_sort(&choice->slow, compare_durations);
		for (size_t i = 0; i < choice->slow.count && (all || i < SLOWEST_CALLS); i++)
			vector_push(&calls, &choice->slow.items[i]);
		for (size_t i = 0; all && i < choice->typical.count; i++)
			vector_push(&calls, &choice->typical.items[i]);
	}
	timed_calls_add_states(everything, calls.items, calls.count);
}

static uint64_t slow_threshold(const struct distribution *durations)
{
	uint64_t far_ns = MAX(3 * distribution_percentile(durations, 0.5),
			      distribution_percentile(durations, 0.9));
	uint64_t above_ns = MIN(far_ns, distribution_percentile(durations, 0.99));
	return MIN(above_ns + 1, distribution_max(durations));
}

static double total_excess(const struct explanation *explanation)
{
	return explanation->count * (double)explanation->excess_ns;
}

static int compare_reports(const void *left, const void *right)
{
	const struct call_report *a = left, *b = right;
	if (a->set.kind != b->set.kind)
		return COMPARE(a->set.kind, b->set.kind);
	if (a->set.kind != TIMED_STRETCH)
		return COMPARE(b->durations.total_ns, a->durations.total_ns);
	if (a->slow.is_runtimes != b->slow.is_runtimes)
		return COMPARE(a->slow.is_runtimes, b->slow.is_runtimes);
	return COMPARE(total_excess(&b->slow), total_excess(&a->slow));
}

static struct error *query_all(const struct call_source *source, struct query **everything)
{
	const struct query *query = source->waits;
	/* A call that a time range touches is explained as a whole. */
	const struct query_filter all = { .view = VIEW_WALL, .no_inline = query->filter.no_inline };
	if (!error_discard(query_create(query->profile, &all, everything)))
		return NULL;
	/* The running samples are of a count, such as page faults, and say nothing of time. */
	return query_create(query->profile, &query->filter, everything);
}

/* The summary sends its reader here, and longer waits for a CPU must not crowd the stalls out. */
static void include_stalls(const struct query *query, const struct call_sets *sets,
			   struct choices *choices)
{
	AUTO(stalls_deinit) struct stalls stalls = { 0 };
	if (error_discard(stalls_find(query, &stalls)) || !stalls.calls.count)
		return;
	for (size_t i = 0; i < sets->count; i++) {
		const struct call_set *set = &sets->items[i];
		uint64_t *from_ns = &choices->items[i].slow_from_ns;
		if (set->kind == TIMED_STRETCH && text_equal(set->name, stalls.set.name) &&
		    text_equal(set->waits_in, stalls.set.waits_in))
			*from_ns = MIN(*from_ns, vector_last(&stalls.calls)->duration_ns);
	}
}

struct error *calls_find(const struct query *query, struct call_reports *out)
{
	struct call_source *source = &out->source;
	TRY(call_source_init(source, query->profile, &query->filter, CALLS_ALL));
	TRY(query_all(source, &out->query));
	AUTO(choices_deinit) struct choices choices = { 0 };
	measure(source, &choices);
	uint64_t slower_than_ns = query->filter.slower_than_ns;
	for (size_t i = 0; i < choices.count; i++) {
		struct choice *choice = &choices.items[i];
		choice->slow_from_ns = slower_than_ns ? slower_than_ns + 1 :
							MAX(slow_threshold(&choice->durations),
							    source->sets.items[i].resolution_ns);
	}
	if (!slower_than_ns)
		include_stalls(query, &source->sets, &choices);
	choose(source, out->query, &choices, false);

	AUTO(vector_deinit) VECTOR(struct contrast) contrasts = { 0 };
	vector_reserve(out, choices.count);
	for (size_t i = 0; i < choices.count; i++) {
		struct choice *choice = &choices.items[i];
		const struct call_set *set = &source->sets.items[i];
		if (!call_source_wants(source, set) ||
		    (set->kind == TIMED_STRETCH && !choice->durations.observed))
			continue;
		struct call_report *report = vector_push(
			out, { *set, choice->durations, choice->untimed, choice->slow_from_ns });
		choice->durations = (struct distribution){ 0 };
		for (size_t k = 0; k < MIN(choice->slow.count, SLOWEST_CALLS); k++)
			vector_push(&report->slowest, choice->slow.items[k]);
		vector_push(&contrasts, { set, choice->slow, choice->typical, &report->slow });
	}
	contrasts_explain(out->query, contrasts.items, contrasts.count);
	vector_sort(out, compare_reports);
	return NULL;
}

static uint64_t resolved_percentile(const struct call_report *report, double share)
{
	return MAX(share < 1 ? distribution_percentile(&report->durations, share) :
			       distribution_max(&report->durations),
		   report->set.resolution_ns);
}

bool call_report_percentile(const struct call_report *report, double share, uint64_t *out)
{
	*out = resolved_percentile(report, share);
	if (!report->durations.observed || !report->untimed)
		return report->durations.observed;
	/* The bounds: all the untimed calls were shorter than the others, or all were longer. */
	double timed = report->durations.count, untimed = (double)report->untimed;
	double rank = share * (timed + untimed);
	return rank > untimed && rank <= timed &&
	       (double)resolved_percentile(report, rank / timed) <=
		       (1 + PERCENTILE_DOUBT_MOST) *
			       (double)resolved_percentile(report, (rank - untimed) / timed);
}

void call_reports_deinit(struct call_reports *reports)
{
	vector_for_each(report, reports) {
		distribution_deinit(&report->durations);
		explanation_deinit(&report->slow);
		vector_deinit(&report->slowest);
	}
	vector_deinit(reports);
	query_destroy(TAKE(reports->query));
	call_source_deinit(&reports->source);
}

/* Drops the slow calls that are no stalls. Says whether a few are left. */
static bool keep_stalls(struct choice *choice)
{
	uint64_t median_ns = distribution_percentile(&choice->durations, 0.5);
	/* On a busy machine, much of a typical stretch is a wait for a CPU. */
	uint64_t running_ns = STALL_RUNNING_NS;
	vector_for_each(call, &choice->typical)
		running_ns = MAX(running_ns, STALL_RUNNING_FACTOR * call->state_ns[STATE_RUNNING]);
	double count = 0, total_ns = 0;
	size_t kept = 0;
	vector_for_each(call, &choice->slow) {
		if (call->state_ns[STATE_RUNNING] < running_ns &&
		    call->state_ns[STATE_BLOCKED] < MAX(STALL_BLOCKED_NS, median_ns / 2))
			continue;
		count += call->count;
		total_ns += call->count * (double)call->duration_ns;
		choice->slow.items[kept++] = *call;
	}
	choice->slow.count = kept;
	bool is_the_job = count >= JOB_COUNT_LEAST &&
			  total_ns >= JOB_SHARE_LEAST * choice->durations.total_ns;
	return kept && !is_the_job && count <= STALL_SHARE_MOST * choice->durations.count;
}

/* A runtime's own threads have jobs of all sizes, for which no request waits. */
static void choose_worst(struct choices *choices, struct stalls *out)
{
	const struct call_set *sets = out->source.sets.items;
	AUTO(vector_deinit) VECTOR(struct contrast) contrasts = { 0 };
	vector_for_each(choice, choices)
		if (keep_stalls(choice))
			vector_push(&contrasts, { &sets[choice - choices->items], choice->slow,
						  choice->typical, &choice->explanation });
	contrasts_explain(out->query, contrasts.items, contrasts.count);

	struct choice *worst = NULL;
	vector_for_each(choice, choices)
		if (!choice->explanation.is_runtimes &&
		    total_excess(&choice->explanation) >
			    (worst ? total_excess(&worst->explanation) : 0))
			worst = choice;
	if (!worst)
		return;
	out->set = sets[worst - choices->items];
	out->median_ns = distribution_percentile(&worst->durations, 0.5);
	out->calls = worst->slow;
	out->explanation = worst->explanation;
	worst->slow = (struct timed_calls){ 0 };
	worst->explanation = (struct explanation){ 0 };
}

struct error *stalls_find(const struct query *query, struct stalls *out)
{
	TRY(call_source_init(&out->source, query->profile, &query->filter, CALLS_STRETCHES));
	AUTO(choices_deinit) struct choices choices = { 0 };
	measure(&out->source, &choices);
	bool may_stall = false;
	vector_for_each(choice, &choices) {
		const struct distribution *durations = &choice->durations;
		double unexamined = 1 - STALL_CANDIDATES_MOST / MAX(durations->count, 1);
		choice->slow_from_ns =
			MAX(distribution_percentile(durations, 0.5) + STALL_BLOCKED_NS / 2,
			    distribution_percentile(durations, unexamined));
		if (durations->count < STALL_STRETCHES_LEAST)
			choice->slow_from_ns = UINT64_MAX;
		may_stall |= distribution_max(durations) >= choice->slow_from_ns;
	}
	if (!may_stall)
		return NULL;
	TRY(query_all(&out->source, &out->query));
	choose(&out->source, out->query, &choices, true);
	choose_worst(&choices, out);
	return NULL;
}

void stalls_deinit(struct stalls *stalls)
{
	explanation_deinit(&stalls->explanation);
	vector_deinit(&stalls->calls);
	query_destroy(TAKE(stalls->query));
	call_source_deinit(&stalls->source);
}
