#include "output/json/json.h"

#include <math.h>

#include "output/comparison/comparison.h"

static json_t *json_whole(double value)
{
	return json_count((uint64_t)fmin(value + 0.5, 0x1p62));
}

static void put_change(json_t *out, const struct comparison *comparison,
		       const struct change *change)
{
	struct relative_change relative = change_relative(change);
	json_put(out, "verdict",
		 json_text(comparison->no_verdict ? NULL : verdict_name(change->verdict)));
	json_put(out, "change", json_measure(relative.change));
	json_t *interval = json_put(out, "interval", json_array());
	json_push(interval, json_measure(relative.low));
	json_push(interval, json_measure(relative.high));
}

static json_t *measure_json(const struct comparison *comparison, const struct measure *measure)
{
	static const char *const units[] = { "ns", "bytes", "count" };
	json_t *out = json_object();
	json_put(out, "name", json_text(measure->id));
	json_put(out, "unit", json_text(units[measure->unit]));
	if (measure->absence) {
		json_object_update_new(out, json_pack("{sn sn sn sn sn}", "old", "new", "verdict",
						      "change", "interval"));
		json_put(out, "reason", json_text(measure->absence));
		return out;
	}
	json_put(out, "old", json_whole(measure->change.value[SIDE_OLD]));
	json_put(out, "new", json_whole(measure->change.value[SIDE_NEW]));
	put_change(out, comparison, &measure->change);
	return out;
}

static json_t *row_json(const struct comparison *comparison, const struct comparison_row *row)
{
	const struct matched_function *function = row->function;
	json_t *out = json_object();
	json_put(out, "symbol", json_text(function->name));
	json_put(out, "old_ns", json_whole(row->change.value[SIDE_OLD]));
	json_put(out, "new_ns", json_whole(row->change.value[SIDE_NEW]));
	put_change(out, comparison, &row->change);
	json_put(out, "kernel", json_boolean(function->in_kernel));
	json_put(out, "waiting_share", json_measure(function->waiting / function->all.sum));
	json_put(out, "caller", json_text(function->caller));
	return out;
}

json_t *comparison_json(const struct comparison *comparison, char *const titles[SIDE_COUNT])
{
	static const char *const side_names[] = { "old", "new" };
	json_t *document = json_document();
	put_change(document, comparison, comparison_outcome(comparison));
	json_put(document, "reason", json_text(comparison->no_verdict));
	json_put(document, "measure", json_text(comparison->measures.items[0].id));
	json_put(document, "confidence", json_measure(1 - FALSE_ALARM_RATE));
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		json_t *out = json_put(document, side_names[side], json_object());
		json_put(out, "name", json_text(titles[side]));
		json_put(out, "runs", json_count(comparison->runs[side]));
		json_put(out, "recorded_runs", json_count(comparison->costs.runs[side]));
	}
	json_t *measures = json_put(document, "measures", json_array());
	vector_for_each(measure, &comparison->measures)
		json_push(measures, measure_json(comparison, measure));
	json_put(document, "row_unit", json_unit(comparison->costs.unit));
	json_t *rows = json_put(document, "rows", json_array());
	vector_for_each(row, &comparison->rows)
		json_push(rows, row_json(comparison, row));
	json_t *notes = json_put(document, "notes", json_array());
	vector_for_each(note, &comparison->notes)
		json_push(notes, json_text(*note));
	return document;
}

struct error *comparison_print_json(FILE *stream, const struct comparison *comparison)
{
	json_auto_t *document = comparison_json(comparison, comparison->titles);
	return json_print(stream, document);
}
