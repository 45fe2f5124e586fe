#include "run/stat/metrics.h"

#include <math.h>

#define WALL_TIME "duration_time"

/*
 * The sums are events parted by spaces, and a leading "-" subtracts one. Where a name has several
 * rows, the first whose events exist is used.
 */
struct formula {
	const char *name, *category;
	const char *dividend, *divisor;
	double factor;
	const char *unit;
	const char *group; /* events that the processor counts only together; or NULL */
};

/* Intel's top-down events, as the kernel names them: from Ice Lake on, and before. */
#define SLOT_KINDS "topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound"
#define SLOT_GROUP "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}"
#define OLD_SLOTS "topdown-total-slots"
#define TOPDOWN(name, dividend, divisor, group)                                       \
	{                                                                             \
		"tma_" name, "TopdownL1", dividend, divisor, 100, "% of slots", group \
	}

static const struct formula formulas[] = {
	{ "IPC", "Summary", "instructions", "cycles", 1, "instructions per cycle" },
	{ "CPI", "Summary", "cycles", "instructions", 1, "cycles per instruction" },
	{ "CPU_Utilization", "Summary", "task-clock", WALL_TIME, 1, "CPUs busy" },
	{ "Average_Frequency", "Summary", "cycles", "task-clock", 1, "GHz" },
	{ "IpBranch", "Branches", "instructions", "branches", 1, "instructions per branch" },
	{ "IpMispredict", "Branches", "instructions", "branch-misses", 1,
	  "instructions per mispredicted branch" },
	{ "branch_misprediction_ratio", "Branches", "branch-misses", "branches", 100,
	  "% of branches" },
	{ "L1MPKI", "Cache", "L1-dcache-load-misses", "instructions", 1000,
	  "misses per 1,000 instructions" },
	{ "L3MPKI", "Cache", "LLC-load-misses", "instructions", 1000,
	  "misses per 1,000 instructions" },
	{ "dtlb_mpki", "TLB", "dTLB-load-misses", "instructions", 1000,
	  "misses per 1,000 instructions" },
	{ "itlb_mpki", "TLB", "iTLB-load-misses", "instructions", 1000,
	  "misses per 1,000 instructions" },
	{ "frontend_cycles_idle", "Stalls", "stalled-cycles-frontend", "cycles", 100,
	  "% of cycles" },
	{ "backend_cycles_idle", "Stalls", "stalled-cycles-backend", "cycles", 100, "% of cycles" },
	{ "page_faults_per_second", "System", "page-faults", "task-clock", 1e9, "per CPU second" },
	{ "cs_per_second", "System", "context-switches", "task-clock", 1e9, "per CPU second" },
	TOPDOWN("retiring", "topdown-retiring", SLOT_KINDS, SLOT_GROUP),
	TOPDOWN("retiring", "topdown-slots-retired", OLD_SLOTS, NULL),
	TOPDOWN("bad_speculation", "topdown-bad-spec", SLOT_KINDS, SLOT_GROUP),
	TOPDOWN("bad_speculation",
		"topdown-slots-issued -topdown-slots-retired topdown-recovery-bubbles", OLD_SLOTS,
		NULL),
	TOPDOWN("frontend_bound", "topdown-fe-bound", SLOT_KINDS, SLOT_GROUP),
	TOPDOWN("frontend_bound", "topdown-fetch-bubbles", OLD_SLOTS, NULL),
	TOPDOWN("backend_bound", "topdown-be-bound", SLOT_KINDS, SLOT_GROUP),
	TOPDOWN("backend_bound",
		OLD_SLOTS " -topdown-fetch-bubbles -topdown-slots-issued -topdown-recovery-bubbles",
		OLD_SLOTS, NULL),
};

#define FORMULAS_END (formulas + ARRAY_SIZE(formulas))

static bool is_listed(const struct event_list *events, const char *name)
{
	vector_for_each(event, events)
		if (text_equal(event->name, name))
			return true;
	return false;
}

static struct error *add_events(const struct formula *formula, struct event_list *events)
{
	if (formula->group)
		return is_listed(events, formula->dividend) ?
			       NULL :
			       event_list_parse(events, formula->group);
	AUTO(text_list_deinit) struct text_list terms = { 0 };
	text_list_split(&terms, formula->dividend, " ");
	text_list_split(&terms, formula->divisor, " ");
	vector_for_each(term, &terms) {
		const char *name = *term + (**term == '-');
		if (!text_equal(name, WALL_TIME) && !is_listed(events, name))
			TRY(event_list_parse(events, name));
	}
	return NULL;
}

static void add_metric(const struct formula *formula, struct event_list *events,
		       struct stat_metrics *metrics)
{
	struct stat_metric *metric = NULL;
	vector_for_each(each, metrics)
		if (text_equal(each->name, formula->name))
			metric = each;
	metric = metric ?: vector_push(metrics, { formula->name, formula->unit, NAN });
	if (metric->formula)
		return;
	if (!error_discard(add_events(formula, events))) {
		metric->formula = formula;
		free(TAKE(metric->reason));
	} else if (!metric->reason) {
		metric->reason = string_format("it needs the event %s, which this processor lacks",
					       formula->dividend);
	}
}

static struct error *unknown_metric(const char *name)
{
	AUTO(vector_deinit) struct buffer list = { 0 };
	for (const struct formula *each = formulas; each < FORMULAS_END; each++) {
		if (each == formulas || !text_equal(each->category, each[-1].category))
			buffer_printf(&list, "%s%s: %s", list.count ? "; " : "", each->category,
				      each->name);
		else if (!text_equal(each->name, each[-1].name))
			buffer_printf(&list, ", %s", each->name);
	}
	return error_advise(error_usage("-M: there is no metric '%s'", name),
			    "the groups and their metrics are %s", buffer_text(&list));
}

struct error *metrics_plan(const struct text_list *names, struct event_list *events,
			   struct stat_metrics *metrics)
{
	vector_for_each(name, names) {
		bool found = false;
		for (const struct formula *each = formulas; each < FORMULAS_END; each++) {
			if (strcasecmp(*name, each->name) != 0 &&
			    strcasecmp(*name, each->category) != 0)
				continue;
			found = true;
			add_metric(each, events, metrics);
		}
		if (!found)
			return unknown_metric(*name);
	}
	return NULL;
}

/* NAN where a count is not known, and then `metric` has the reason. */
static double add_up(const char *text, const struct stat_table *table, double wall_ns,
		     struct stat_metric *metric)
{
	double sum = text_equal(text, WALL_TIME) ? wall_ns : 0;
	AUTO(text_list_deinit) struct text_list terms = { 0 };
	text_list_split(&terms, text, " ");
	vector_for_each(term, &terms) {
		const char *name = *term + (**term == '-');
		size_t i = 0;
		while (i < table->events.count && !text_equal(table->events.items[i].name, name))
			i++;
		if (i == table->events.count)
			continue;
		const struct stat_count *count = &table->whole.counts[i];
		if (!stat_count_is_known(count)) {
			metric->reason =
				metric->reason ?:
					string_format("it needs %s: %s", name, count->reason);
			return NAN;
		}
		sum += **term == '-' ? -count->runs.mean : count->runs.mean;
	}
	return sum;
}

void metrics_compute(struct stat_metrics *metrics, const struct stat_table *table, double wall_ns)
{
	vector_for_each(metric, metrics) {
		const struct formula *formula = metric->formula;
		if (!formula)
			continue;
		free(TAKE(metric->reason));
		double dividend = add_up(formula->dividend, table, wall_ns, metric);
		double divisor = add_up(formula->divisor, table, wall_ns, metric);
		if (!metric->reason && divisor <= 0)
			metric->reason = string_format("%s counted nothing", formula->divisor);
		metric->value =
			metric->reason ? NAN : formula->factor * fmax(dividend, 0) / divisor;
	}
}

void metrics_deinit(struct stat_metrics *metrics)
{
	vector_for_each(metric, metrics)
		free(metric->reason);
	vector_deinit(metrics);
}
