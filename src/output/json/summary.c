#include "output/json/report.h"

static json_t *function_json(const struct summary *summary, uint32_t function)
{
	return json_text(function ? summary->query->functions.items[function].name : NULL);
}

static void push_running(json_t *array, const struct summary *summary,
			 const struct running_rows *rows)
{
	vector_for_each(row, rows) {
		json_t *object = json_push(array, json_object());
		if (row->cause)
			json_put(object, "cause", json_text(row->cause));
		json_put(object, "symbol", function_json(summary, row->hottest.function));
		json_put(object, "caller", function_json(summary, row->caller));
		json_put(object, "samples", json_count(row->self.samples));
		json_put(object, "self", json_count(row->self.weight));
		json_put(object, "total", json_count(row->total));
	}
}

static json_t *blocked_json(const struct summary *summary, const struct blocked_row *row)
{
	json_t *object = json_object();
	json_put(object, "reason", json_text(wait_reason_name(row->reason)));
	json_put(object, "syscall", json_text(row->syscall));
	json_put(object, "resource",
		 json_text(row->resource			    ?:
				   row->lock && !row->several_locks ? row->lock->name :
								      NULL));
	json_put(object, "peer", json_text(row->peer));
	json_put(object, "symbol", function_json(summary, row->site.function));
	json_t *callers = json_put(object, "callers", json_array());
	for (int i = 0; i < DISTINCT_CALLERS && row->callers.functions[i]; i++)
		json_push(callers, function_json(summary, row->callers.functions[i]));
	json_put(object, "blocked_ns", json_count(row->ns));
	json_put(object, "count", json_count(wait_count_total(row->waits)));
	json_put(object, "longest_ns", json_count(row->waits.longest_ns));
	json_put(object, "threads", json_count(row->threads));
	return object;
}

json_t *summary_json(const struct summary *summary)
{
	static const char *const kinds[WAIT_KIND_COUNT] = { "blocked", "idle",
							    "waiting_for_others" };
	json_t *document = json_document();
	json_put(document, "recording", recording_json(summary));
	json_t *commands = json_put(document, "commands", json_array());
	vector_for_each(row, &summary->commands) {
		json_t *object = json_push(commands, json_object());
		json_put(object, "command",
			 json_text(profile_string(summary->query->profile, row->name)));
		json_put(object, "processes", json_count(row->processes));
		json_put(object, "running_ns", json_count(row->running_ns));
		json_put(object, "longest_ns", json_count(row->longest_ns));
		json_put(object, "peak_rss_bytes", json_count_if(row->peak_bytes, row->peak_bytes));
	}
	push_running(json_put(document, "running", json_array()), summary, &summary->functions);
	push_running(json_put(document, "kernel", json_array()), summary, &summary->causes);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		json_t *rows = json_put(document, kinds[kind], json_array());
		vector_for_each(row, &summary->blocked[kind])
			json_push(rows, blocked_json(summary, row));
	}
	json_put(document, "findings", findings_json(summary));
	return document;
}
