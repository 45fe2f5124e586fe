/* The part of the page's data that is JSON: names, the summary, locks and lines. */
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "output/html/excerpt.h"

#define EXCERPTS_MAX 200
#define HOLDERS_MAX 12

struct describer {
	struct page *page;
	const struct profile *profile;
	struct numbering files, objects;
};

static void describer_deinit(struct describer *describer)
{
	numbering_deinit(&describer->files);
	numbering_deinit(&describer->objects);
}

static json_t *json_string_id(const struct profile *profile, uint32_t id)
{
	return export_json_name(profile_string(profile, id));
}

static json_t *describe_facts(const struct profile *profile)
{
	const struct recording *recording = &profile->recording;
	json_t *facts = json_array();
	time_t start = (time_t)(recording->epoch_start_ns / NS_PER_S);
	struct tm parts;
	char date[64];
	if (start && gmtime_r(&start, &parts) && strftime(date, sizeof(date), "%F %R UTC", &parts))
		json_push(facts, json_text(date));
	if (recording->runs > 1)
		json_push(facts, json_sprintf("%" PRIu32 " runs", recording->runs));
	const uint32_t texts[] = { recording->cpu_model, recording->kernel_release,
				   recording->capture, recording->writer };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i])
			json_push(facts, json_string_id(profile, texts[i]));
	return facts;
}

/* A parent that waits for its children, or an idle thread, would only crowd out what runs. */
static enum view first_view(const struct page *page, const struct query_filter *asked,
			    const struct summary *summary)
{
	if (asked->view_chosen || page->query->filter.view == VIEW_CPU)
		return asked->view;
	uint64_t running_ns = summary->totals.ns[STATE_RUNNING];
	return summary->blocked[WAIT_MATTERS].ns > running_ns / 4 ? VIEW_WALL : VIEW_CPU;
}

static void describe_summary(const struct page *page, const struct query_filter *asked, json_t *out)
{
	const struct profile *profile = page->query->profile;
	const struct summary *summary = page->summary;
	const struct totals *totals = &summary->totals;

	json_put(out, "view", json_text(view_names[first_view(page, asked, summary)]));
	json_put(out, "command", export_json_name(export_title(profile)));
	json_put(out, "facts", describe_facts(profile));
	json_put(out, "wallNs", json_count(totals->wall_ns));
	json_put(out, "samples", json_count(summary->samples));
	json_t *states = json_put(out, "stateNs", json_array());
	for (unsigned int state = 0; state < STATE_COUNT; state++)
		json_push(states, json_count_if(state == STATE_RUNNING ? totals->has_running :
									 totals->has_waits,
						totals->ns[state]));
	json_t *findings = json_put(out, "findings", json_array());
	vector_for_each(finding, &summary->findings)
		if (!finding->minor)
			json_push(findings, export_json_name(finding->text));
}

static json_t *describe_holder(struct page *page, const struct lock_stack *holder)
{
	json_t *out = json_object();
	json_t *line = json_null();
	if (holder->stack != STACK_NOT_WALKED)
		line = json_count(
			page_line_number(page, stack_site(&page->query->functions, holder->stack)));
	json_put(out, "line", line);
	json_put(out, "reason", json_count(holder->reason));
	json_put(out, "unknown", json_boolean(holder->unknown));
	json_put(out, "ns", json_count(holder->ns));
	return out;
}

static json_t *describe_locks(struct page *page)
{
	json_t *locks = json_pack("[n]");
	vector_for_each(lock, page->locks) {
		json_t *out = json_push(locks, json_object());
		json_put(out, "name", export_json_name(lock->name));
		json_put(out, "kind", json_count(lock->kind));
		json_put(out, "hasHolder", json_boolean(wait_reason_is_lock(lock->kind)));
		json_put(out, "threads", json_count(lock->threads));
		json_put(out, "waitNs", json_count(lock->wait_ns));
		json_put(out, "longestNs", json_count(lock->longest_ns));
		json_t *holders = json_put(out, "holders", json_array());
		for (size_t i = 0; i < MIN(lock->holders.count, HOLDERS_MAX); i++)
			json_push(holders, describe_holder(page, &lock->holders.items[i]));
	}
	return locks;
}

static int compare_line_weights(const void *left, const void *right, void *context)
{
	const uint64_t *weights = context;
	return COMPARE(weights[*(const uint32_t *)right], weights[*(const uint32_t *)left]);
}

static json_t *describe_lines(struct describer *describer)
{
	struct page *page = describer->page;
	json_t *lines = json_array();
	AUTO(vector_deinit) struct id_list hottest = { 0 };
	for (uint32_t i = 0; i < page->lines.count; i++) {
		const struct page_line *line = &page->lines.items[i];
		json_t *out = json_push(lines, json_object());
		json_put(out, "func", json_count(numbering_add(&page->functions, line->function)));
		json_put(out, "file", json_count(numbering_add(&describer->files, line->file)));
		json_put(out, "line", json_count(line->line));
		if (line->line && page->line_weights.items[i] && !page->options->no_source)
			vector_push(&hottest, i);
	}
	if (hottest.count)
		qsort_r(hottest.items, hottest.count, sizeof(*hottest.items), compare_line_weights,
			page->line_weights.items);
	for (size_t i = 0; i < MIN(hottest.count, EXCERPTS_MAX); i++)
		excerpt_add(page->query, &page->lines.items[hottest.items[i]],
			    json_array_get(lines, hottest.items[i]));
	return lines;
}

static json_t *describe_functions(struct describer *describer)
{
	const struct query *query = describer->page->query;
	json_t *functions = json_array();
	vector_for_each(index, &describer->page->functions.originals) {
		const struct function *function = &query->functions.items[*index];
		const struct profile_function *declared = export_declaration(query, *index);
		json_t *out = json_push(functions, json_object());
		json_put(out, "name", export_json_name(function->name));
		json_put(out, "kind", json_count(function->code));
		json_put(out, "object",
			 json_count(numbering_add(&describer->objects, function->object)));
		json_put(out, "file", json_count(numbering_add(&describer->files, declared->file)));
		json_put(out, "line", json_count(declared->line));
	}
	return functions;
}

static json_t *describe_threads(const struct describer *describer)
{
	json_t *threads = json_array();
	vector_for_each(index, &describer->page->threads.originals) {
		const struct profile_thread *thread = &describer->profile->threads.items[*index];
		json_t *out = json_push(threads, json_object());
		json_put(out, "name", json_string_id(describer->profile, thread->name));
		json_put(out, "command",
			 export_json_name(export_process_name(describer->profile, *index)));
		json_put(out, "tid", json_count(thread->tid));
		json_put(out, "startNs", json_count(thread->start_ns));
	}
	return threads;
}

/* In this order, since each of the first three numbers things that a later one lists. */
static void describe_tables(struct page *page, json_t *out)
{
	const struct profile *profile = page->query->profile;
	AUTO(describer_deinit) struct describer describer = { page, profile };
	json_put(out, "locks", describe_locks(page));
	json_put(out, "lines", describe_lines(&describer));
	json_put(out, "functions", describe_functions(&describer));
	json_put(out, "threads", describe_threads(&describer));

	json_t *files = json_put(out, "files", json_array());
	vector_for_each(file, &describer.files.originals)
		json_push(files, json_string_id(profile, *file));
	json_t *objects = json_put(out, "objects", json_array());
	vector_for_each(object, &describer.objects.originals)
		json_push(objects, json_string_id(profile, profile->objects.items[*object].name));
	json_t *reasons = json_put(out, "reasons", json_array());
	for (unsigned int reason = 0; reason < REASON_COUNT; reason++)
		json_push(reasons, json_text(wait_reason_name(reason)));
}

void page_describe(struct page *page, const struct query_filter *asked, json_t *out)
{
	const struct query *query = page->query;
	describe_summary(page, asked, out);
	describe_tables(page, out);

	json_put(out, "hasWaits", json_boolean(query->filter.view != VIEW_CPU));
	json_put(out, "unit", json_unit(export_unit(query, page->options)));
	json_put(out, "event", export_json_name(export_measure(query, page->options)));
	json_put(out, "startNs", json_count(page->start_ns));
	json_put(out, "sliceNs", json_count(page->slice_ns));
	json_put(out, "sliceCount", json_count(page->slice_count));
	uint64_t period_ns = page->running_weight / MAX(page->running_samples, 1);
	json_put(out, "periodNs", json_count(query->unit == UNIT_NS ? period_ns : 0));
	json_put(out, "nodeCount", json_count(page->tree.count));
	json_put(out, "cellCount", json_count(page->cells.count));
}
