#include <math.h>

#include "output/counts/stat.h"

/* An integer wherever it is one. */
static json_t *number(double value)
{
	return value >= 0 && value < 0x1p63 && value == floor(value) ? json_count((uint64_t)value) :
								       json_measure(value);
}

static json_t *mean_of(const struct moments *runs)
{
	return runs->count ? number(round(runs->mean)) : json_null();
}

static json_t *count_json(const struct stat_event *event, const struct stat_count *count)
{
	bool known = stat_count_is_known(count);
	bool is_whole = event->is_clock || (!event->unit && count->runs.count == 1);
	json_t *object = json_object();
	json_put(object, "event", json_text(event->name));
	double value = is_whole ? round(count->runs.mean) : count->runs.mean;
	json_put(object, "value", number(known ? value : NAN));
	json_put(object, "running_share", json_measure(known ? count->share : NAN));
	if (!known) {
		json_put(object, "reason", json_text(count->reason));
		return object;
	}
	if (event->unit)
		json_put(object, "unit", json_text(event->unit));
	json_put(object, "user_only", json_boolean(event->user_only));
	if (event->from_rusage)
		json_put(object, "source", json_text("rusage"));
	if (count->runs.count > 1)
		json_put(object, "standard_error", json_measure(moments_error(&count->runs)));
	if (count->metric_unit) {
		json_put(object, "metric", json_measure(count->metric));
		json_put(object, "metric_unit", json_text(count->metric_unit));
	}
	return object;
}

static json_t *put_counters(json_t *object, const struct stat_table *table,
			    const struct stat_row *row)
{
	json_t *counters = json_put(object, "counters", json_array());
	for (size_t i = 0; i < table->events.count; i++)
		json_push(counters, count_json(&table->events.items[i], &row->counts[i]));
	return counters;
}

static void put_metrics(json_t *document, const struct stat_metrics *metrics)
{
	json_t *list = json_put(document, "metrics", json_array());
	vector_for_each(metric, metrics) {
		json_t *object = json_push(list, json_object());
		json_put(object, "name", json_text(metric->name));
		json_put(object, "value", json_measure(metric->value));
		json_put(object, "unit", json_text(metric->unit));
		if (metric->reason)
			json_put(object, "reason", json_text(metric->reason));
	}
}

static void put_totals(json_t *document, const struct stat_result *result)
{
	const struct stat_table *table = &result->counters;
	json_put(document, "wall_ns", mean_of(&result->wall_ns));
	put_counters(document, table, &table->whole);
	if (result->metrics.count)
		put_metrics(document, &result->metrics);
	if (!result->split)
		return;
	bool by_cpu = result->split == SPLIT_BY_CPU;
	json_t *parts = json_put(document, by_cpu ? "cpus" : "threads", json_array());
	vector_for_each(row, &table->rows) {
		json_t *part = json_push(parts, json_object());
		json_put(part, by_cpu ? "cpu" : "tid", json_count(row->id));
		if (!by_cpu)
			json_put(part, "comm", json_text(row->name));
		put_counters(part, table, row);
	}
}

static void put_calls(json_t *document, const char *key, const struct stat_table *table)
{
	json_t *rows = json_put(document, key, json_array());
	vector_for_each(row, &table->rows) {
		json_t *object = json_push(rows, json_object());
		json_put(object, "name", json_text(row->name));
		json_put(object, "calls", number(row->calls));
		json_put(object, "time_ns", number(round(row->time_ns)));
		json_t *counters = put_counters(object, table, row);
		for (size_t i = 0; i < table->events.count; i++) {
			if (!stat_count_is_known(&row->counts[i]))
				continue;
			json_t *counter = json_array_get(counters, i);
			json_put(counter, "per_call",
				 json_measure(row->counts[i].runs.mean / row->calls));
			if (!table->whole.counts)
				continue;
			json_put(counter, "baseline",
				 json_measure(table->whole.counts[i].runs.mean));
			json_put(counter, "baseline_subtracted",
				 json_boolean(table->events.items[i].cost_subtracted));
		}
	}
}

json_t *stat_json(const struct stat_result *result)
{
	json_t *document = json_document();
	json_put(document, "command", json_text(result->subject));
	json_put(document, "runs", json_count(result->wall_ns.count));
	json_put(document, "user_ns", mean_of(&result->user_ns));
	json_put(document, "system_ns", mean_of(&result->system_ns));
	if (result->wall_ns.count > 1)
		json_put(document, "wall_standard_error_ns",
			 json_measure(moments_error(&result->wall_ns)));
	if (result->run_wall_ns.count) {
		json_t *runs = json_put(document, "run_wall_ns", json_array());
		vector_for_each(ns, &result->run_wall_ns)
			json_push(runs, json_count(*ns));
	}
	put_totals(document, result);
	if (result->regions.rows.count)
		put_calls(document, "regions", &result->regions);
	if (result->syscalls.events.count) {
		put_calls(document, "syscalls", &result->syscalls);
		json_put(document, "syscall_baseline_ns",
			 number(round(result->syscalls.whole.time_ns)));
	}
	return document;
}

json_t *stat_interval_json(const struct stat_result *interval)
{
	json_t *object = json_object();
	json_put(object, "end_ns", json_count(interval->elapsed_ns));
	put_totals(object, interval);
	return object;
}
