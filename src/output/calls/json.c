#include "output/calls/calls.h"

static json_t *histogram_json(const struct call_report *report)
{
	AUTO(vector_deinit) struct histogram bars = { 0 };
	distribution_histogram(&report->durations, report->set.resolution_ns, &bars);
	json_t *list = json_array();
	vector_for_each(bar, &bars) {
		json_t *entry = json_push(list, json_object());
		json_put(entry, "from_ns", json_count(bar->from_ns));
		json_put(entry, "to_ns", json_count(bar->to_ns));
		json_put(entry, "count", json_count(whole_part(bar->count + 0.5)));
	}
	return list;
}

static json_t *slowest_json(const struct profile *profile, const struct timed_calls *calls)
{
	json_t *list = json_array();
	vector_for_each(call, calls) {
		const struct profile_thread *thread = &profile->threads.items[call->thread];
		json_t *entry = json_push(list, json_object());
		json_put(entry, "pid", json_count_if(call->thread, thread->pid));
		json_put(entry, "tid", json_count_if(call->thread, thread->tid));
		json_put(entry, "start_ns", json_count(call->start_ns));
		json_put(entry, "duration_ns", json_count(call->duration_ns));
	}
	return list;
}

static json_t *cause_json(const struct function_table *functions, const struct call_cause *cause)
{
	json_t *entry = json_object(), *stack = json_put(entry, "stack", json_array());
	vector_for_each(function, &cause->stack)
		json_push(stack, json_text(functions->items[*function].name));
	json_put(entry, "state", json_text(thread_state_name(cause->state)));
	json_put(entry, "reason", json_text(wait_reason_name(cause->reason)));
	json_put(entry, "resource", json_text(cause->resource));
	AUTO(vector_deinit) struct buffer holder = { 0 };
	if (blame_is_known(&cause->holders))
		blame_append_names(&holder, functions, &cause->holders);
	json_put(entry, "holder", json_text(holder.count ? buffer_text(&holder) : NULL));
	json_put(entry, "excess_ns", json_count(cause->excess_ns));
	json_put(entry, "samples", json_count(cause->samples));
	return entry;
}

static json_t *report_json(const struct query *query, const struct call_report *report)
{
	static const char *const kinds[] = { "function", "region", "stretch" };
	static const struct {
		const char *key;
		double share;
	} percentiles[] = {
		{ "p50_ns", 0.5 }, { "p90_ns", 0.9 }, { "p99_ns", 0.99 }, { "max_ns", 1 }
	};
	const struct call_set *set = &report->set;
	json_t *entry = json_object();
	json_put(entry, "name", json_text(set->name));
	json_put(entry, "kind", json_text(kinds[set->kind]));
	json_put(entry, "waits_in", json_text(set->waits_in));
	json_put(entry, "count", json_count(call_report_count(report)));
	json_put(entry, "untimed", json_count(report->untimed));
	json_put(entry, "caveat", json_text(set->caveat));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
		uint64_t ns;
		bool is_known = call_report_percentile(report, percentiles[i].share, &ns);
		json_put(entry, percentiles[i].key, json_count_if(is_known, ns));
	}
	json_put(entry, "resolution_ns", json_count_if(set->resolution_ns, set->resolution_ns));
	json_put(entry, "probe_cost_ns", json_count_if(set->probe_cost_ns, set->probe_cost_ns));
	json_put(entry, "histogram", histogram_json(report));
	json_put(entry, "slowest", slowest_json(query->profile, &report->slowest));
	json_put(entry, "slow_count", json_count(whole_part(report->slow.count + 0.5)));
	json_put(entry, "excess_ns", json_count(report->slow.excess_ns));
	json_put(entry, "unknown_ns", json_count(report->slow.unknown_ns));
	json_put(entry, "too_few_samples", json_boolean(report->slow.too_few_samples));
	json_t *causes = json_put(entry, "causes", json_array());
	vector_for_each(cause, &report->slow.causes)
		json_push(causes, cause_json(&query->functions, cause));
	return entry;
}

json_t *calls_json(const struct call_reports *reports)
{
	json_t *list = json_array();
	vector_for_each(report, reports)
		json_push(list, report_json(reports->query, report));
	return list;
}
