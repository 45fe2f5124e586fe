#include "output/json/report.h"

#include "analysis/query/heap.h"

json_t *recording_json(const struct summary *summary)
{
	const struct profile *profile = summary->query->profile;
	const struct recording *recording = &profile->recording;
	const struct totals *totals = &summary->totals;
	json_t *object = json_object();
	json_put(
		object, "command",
		json_text(recording->command ? profile_string(profile, recording->command) : NULL));
	json_put(object, "capture", json_text(profile_string(profile, recording->capture)));
	json_put(object, "arch", json_text(arch_info(recording->arch)->name));
	json_put(object, "runs", json_count(MAX(recording->runs, 1)));
	json_put(object, "start_ns", json_count(recording->clock_start_ns));
	json_put(object, "wall_ns", json_count(totals->wall_ns));
	json_put(object, "running_ns",
		 json_count_if(totals->has_running, totals->ns[STATE_RUNNING]));
	json_put(object, "runnable_ns",
		 json_count_if(totals->has_waits, totals->ns[STATE_RUNNABLE]));
	json_put(object, "blocked_ns", json_count_if(totals->has_waits, totals->ns[STATE_BLOCKED]));
	json_put(object, "samples", json_count(summary->samples));
	json_put(object, "peak_rss_bytes",
		 json_count_if(recording->peak_rss_bytes, recording->peak_rss_bytes));
	json_put(object, "lost", json_count(recording->lost_samples));
	json_put(object, "truncated",
		 json_count_if(recording->flags & RECORDING_STACKS, summary->truncated.all));
	return object;
}

static json_t *row_json(const struct table *table, const struct row *row)
{
	json_t *object = json_object();
	for (size_t i = 0; i < table->keys.count; i++) {
		const struct sort_key *key = &table->keys.items[i];
		uint32_t number = table_number(table, row, i);
		json_put(object, key->name,
			 sort_kind_is_number(key->kind) ?
				 json_count_if(number != CPU_UNKNOWN, number) :
				 json_text(table_text(table, row, i)));
	}
	json_put(object, "samples", json_count(row->self.samples));
	json_put(object, "self", json_count(cost_weight(row->self)));
	json_put(object, "total", json_count(cost_weight(row->total)));
	if (table->query->filter.view == VIEW_WAIT) {
		json_put(object, "count", json_count(wait_count_total(row->waits)));
		json_put(object, "longest_ns", json_count(row->waits.longest_ns));
	}
	if (table->query->heap)
		json_put(object, "margin",
			 json_count(whole_part(heap_view_margin(table->query->heap,
								(double)cost_weight(row->self),
								row->variance))));
	return object;
}

json_t *findings_json(const struct summary *summary)
{
	json_t *findings = json_array();
	vector_for_each(finding, &summary->findings) {
		json_t *object = json_push(findings, json_object());
		json_put(object, "id", json_text(finding->id));
		json_put(object, "text", json_text(finding->text));
	}
	return findings;
}

json_t *report_json(const struct table *table, const struct summary *summary)
{
	const struct query *query = table->query;
	json_t *document = json_document();
	json_put(document, "recording", recording_json(summary));
	json_put(document, "view", json_text(view_names[query->filter.view]));
	json_put(document, "unit", json_unit(query->unit));

	json_t *events = json_put(document, "events", json_array());
	for (uint32_t i = 0; i < query->profile->events.count; i++) {
		const struct profile_event *event = &query->profile->events.items[i];
		json_t *object = json_push(events, json_object());
		json_put(object, "name", json_text(profile_string(query->profile, event->name)));
		json_put(object, "samples", json_count(event->samples));
		json_put(object, "unit", json_unit(query_event_unit(query, i)));
	}

	json_t *rows = json_put(document, "rows", json_array());
	vector_for_each(row, table)
		json_push(rows, row_json(table, row));

	json_put(document, "findings", findings_json(summary));
	return document;
}
