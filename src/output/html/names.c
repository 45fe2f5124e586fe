/* The names behind the page's numbers: lines, functions, threads, files and other texts. */
#include "output/html/excerpt.h"

#define EXCERPTS_MAX 200

struct namer {
	struct page *page;
	const struct profile *profile;
	struct numbering files, objects;
};

static void namer_deinit(struct namer *namer)
{
	numbering_deinit(&namer->files);
	numbering_deinit(&namer->objects);
}

static json_t *json_string_id(const struct profile *profile, uint32_t id)
{
	return export_json_name(profile_string(profile, id));
}

static int compare_line_weights(const void *left, const void *right, void *context)
{
	const uint64_t *weights = context;
	return COMPARE(weights[*(const uint32_t *)right], weights[*(const uint32_t *)left]);
}

/* By the number of their line. */
static json_t *describe_excerpts(const struct page *page)
{
	json_t *excerpts = json_object();
	AUTO(vector_deinit) struct id_list hottest = { 0 };
	for (uint32_t i = 0; i < page->lines.count && !page->options->no_source; i++)
		if (page->lines.items[i].line && page->line_weights.items[i])
			vector_push(&hottest, i);
	if (hottest.count)
		qsort_r(hottest.items, hottest.count, sizeof(*hottest.items), compare_line_weights,
			page->line_weights.items);
	for (size_t i = 0; i < MIN(hottest.count, EXCERPTS_MAX); i++) {
		AUTO(mem_free) char *key = string_format("%u", hottest.items[i]);
		excerpt_add(page->query, &page->lines.items[hottest.items[i]],
			    json_put(excerpts, key, json_object()));
	}
	return excerpts;
}

static void add_lines(struct namer *namer)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("func", struct page_line, function) },
		{ DOCUMENT_COLUMN("inlined", struct page_line, inlined) },
		{ DOCUMENT_COLUMN("file", struct page_line, file) },
		{ DOCUMENT_COLUMN("line", struct page_line, line) },
		{ 0 },
	};
	struct page *page = namer->page;
	AUTO(vector_deinit) VECTOR(struct page_line) rows = { 0 };
	vector_for_each(line, &page->lines) {
		uint32_t function = numbering_add(&page->functions, line->function);
		vector_push(&rows, { function, numbering_add(&page->functions, line->inlined),
				     numbering_add(&namer->files, line->file), line->line });
	}
	DOCUMENT_ADD_VECTOR(&page->part, "lines", &rows, columns);
}

static json_t *describe_functions(struct namer *namer)
{
	const struct query *query = namer->page->query;
	json_t *functions = json_array();
	vector_for_each(index, &namer->page->functions.originals) {
		const struct function *function = &query->functions.items[*index];
		const struct profile_function *declared = export_declaration(query, *index);
		json_t *out = json_push(functions, json_object());
		json_put(out, "name", export_json_name(function->name));
		json_put(out, "kind", json_count(function->code));
		json_put(out, "object",
			 json_count(numbering_add(&namer->objects, function->object)));
		json_put(out, "file", json_count(numbering_add(&namer->files, declared->file)));
		json_put(out, "line", json_count(declared->line));
		if (!function->called)
			json_put(out, "isInlined", json_true());
	}
	return functions;
}

static json_t *describe_threads(const struct namer *namer)
{
	const struct profile *profile = namer->profile;
	json_t *threads = json_array();
	vector_for_each(index, &namer->page->threads.originals) {
		const struct profile_thread *thread = &profile->threads.items[*index];
		json_t *out = json_push(threads, json_object());
		json_put(out, "name", json_string_id(profile, thread->name));
		json_put(out, "command", export_json_name(export_process_name(profile, *index)));
		json_put(out, "process", json_count(thread->process ?: *index));
		json_put(out, "pid", json_count(thread->pid));
		json_put(out, "tid", json_count(thread->tid));
		json_put(out, "startNs", json_count(thread->start_ns));
		json_put(out, "endNs",
			 json_count(thread->flags & THREAD_EXITED ? thread->end_ns :
								    profile->recording.end_ns));
	}
	return threads;
}

static void describe_measure(const struct page *page, json_t *out)
{
	const struct query *query = page->query;
	struct time_range span = export_span(query);
	json_put(out, "hasWaits", json_boolean(view_has_waits(query->filter.view)));
	json_put(out, "isOneMoment", json_boolean(query->filter.view == VIEW_PEAK));
	json_put(out, "unit", json_unit(export_unit(query, page->options)));
	json_put(out, "event", export_json_name(export_measure(query, page->options)));
	json_put(out, "startNs", json_count(span.from_ns));
	json_put(out, "endNs", json_count(span.to_ns + 1));
	json_t *reasons = json_put(out, "reasons", json_array());
	for (unsigned int reason = 0; reason < REASON_COUNT; reason++)
		json_push(reasons, json_text(wait_reason_name(reason)));
}

/* In this order, since lines number functions, and both number files. */
void page_add_names(struct page *page)
{
	const struct profile *profile = page->query->profile;
	json_t *out = page->part.description;
	AUTO(namer_deinit) struct namer namer = { page, profile };
	add_lines(&namer);
	json_put(out, "excerpts", describe_excerpts(page));
	json_put(out, "functions", describe_functions(&namer));
	json_put(out, "threads", describe_threads(&namer));
	describe_measure(page, out);

	json_t *files = json_put(out, "files", json_array());
	vector_for_each(file, &namer.files.originals)
		json_push(files, json_string_id(profile, *file));
	json_t *objects = json_put(out, "objects", json_array());
	vector_for_each(object, &namer.objects.originals)
		json_push(objects, json_string_id(profile, profile->objects.items[*object].name));
	json_t *texts = json_put(out, "texts", json_array());
	for (uint32_t id = 0; id < string_count(&page->texts); id++)
		json_push(texts, export_json_name(string_text(&page->texts, id)));
}
