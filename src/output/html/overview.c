/* What a page says of the recording as a whole: its totals, findings, calls and filter. */
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "output/calls/calls.h"
#include "output/html/page.h"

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
			json_push(facts, export_json_name(profile_string(profile, texts[i])));
	return facts;
}

/* A parent that waits for its children, or an idle thread, would only crowd out what runs. */
static enum view first_view(const struct page *page, const struct query_filter *asked,
			    const struct summary *summary)
{
	if (asked->view_chosen || page->query->filter.view != VIEW_WALL)
		return asked->view;
	uint64_t running_ns = summary->totals.ns[STATE_RUNNING];
	return summary->blocked[WAIT_MATTERS].ns > running_ns / 4 ? VIEW_WALL : VIEW_CPU;
}

static void append_texts(struct buffer *out, const char *option, const struct text_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(out, "%s%s%s%s", i ? "," : " --", i ? "" : option, i ? "" : " ",
			      list->items[i]);
}

static void append_ids(struct buffer *out, const char *option, const struct id_list *list)
{
	AUTO(text_list_deinit) struct text_list texts = { 0 };
	vector_for_each(id, list)
		vector_push(&texts, string_format("%" PRIu32, *id));
	append_texts(out, option, &texts);
}

/* As options, or "". */
static json_t *describe_filter(const struct query *query)
{
	const struct query_filter *filter = &query->filter;
	AUTO(vector_deinit) struct buffer text = { 0 };
	append_texts(&text, "symbol", &filter->symbols);
	append_texts(&text, "dso", &filter->dsos);
	append_texts(&text, "comm", &filter->comms);
	for (enum label_key key = LABEL_FIELD + 1; key < LABEL_KEY_COUNT; key++)
		append_texts(&text, label_info(key)->name, &filter->labels[key]);
	append_ids(&text, "pid", &filter->pids);
	append_ids(&text, "tid", &filter->tids);
	append_ids(&text, "cpu", &filter->cpus);
	if (filter->call)
		buffer_printf(&text, " --call %s", filter->call);
	if (filter->slower_than_ns)
		buffer_printf(&text, " --slower-than %s",
			      format_duration(filter->slower_than_ns).text);
	struct time_range span = export_span(query);
	if (filter->time.from_ns || filter->time.to_ns)
		buffer_printf(&text, " --time %.9g,%.9g", (double)span.from_ns / NS_PER_S,
			      (double)span.to_ns / NS_PER_S);
	return export_json_name(text_trim(buffer_text(&text)));
}

/* As `calls --json`, and each cause with the place that the text gives it. */
static json_t *describe_calls(const struct call_reports *reports)
{
	json_t *sets = calls_json(reports);
	for (size_t set = 0; set < reports->count; set++) {
		const struct explanation *slow = &reports->items[set].slow;
		json_t *causes = json_object_get(json_array_get(sets, set), "causes");
		for (size_t i = 0; i < slow->causes.count; i++) {
			AUTO(vector_deinit) struct buffer place = { 0 };
			call_cause_append_place(&place, &reports->query->functions,
						&slow->causes.items[i]);
			json_put(json_array_get(causes, i), "place",
				 json_text(buffer_text(&place)));
		}
	}
	return document_printable(sets);
}

struct error *page_add_overview(struct page *page, const struct query_filter *asked)
{
	const struct profile *profile = page->query->profile;
	AUTO(summary_release) struct summary *summary = NULL;
	TRY(summary_create(page->query->functions.recorded, &page->query->filter, &summary));
	const struct totals *totals = &summary->totals;

	json_t *out = page->part.description;
	json_put(out, "view", json_text(view_names[first_view(page, asked, summary)]));
	json_put(out, "command", export_json_name(export_title(profile)));
	json_put(out, "filter", describe_filter(page->query));
	json_put(out, "facts", describe_facts(profile));
	json_put(out, "wallNs", json_count(totals->wall_ns));
	json_put(out, "samples", json_count(summary->samples));
	json_put(out, "threadCount", json_count(totals->threads));
	json_put(out, "processCount", json_count(totals->processes));
	json_t *states = json_put(out, "stateNs", json_array());
	for (unsigned int state = 0; state < STATE_COUNT; state++)
		json_push(states, json_count_if(state == STATE_RUNNING ? totals->has_running :
									 totals->has_waits,
						totals->ns[state]));
	json_t *findings = json_put(out, "findings", json_array());
	vector_for_each(finding, &summary->findings)
		if (!finding->minor)
			json_push(findings, json_pack("{ss so}", "id", finding->id, "text",
						      export_json_name(finding->text)));
	json_t *deadlock = json_put(out, "deadlockTids", json_array());
	vector_for_each(index, &summary->hangs.deadlock)
		json_push(
			deadlock,
			json_count(profile->threads.items[summary->hangs.stuck.items[*index].thread]
					   .tid));

	AUTO(call_reports_deinit) struct call_reports calls = { 0 };
	TRY(calls_find(page->query, &calls));
	json_put(out, "calls", describe_calls(&calls));
	return NULL;
}
