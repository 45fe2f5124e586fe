/*
 * The page of a recording. It has a part for each query that no sum of another's samples can give:
 * each view of the heap, and each choice of frames where there is a language.
 */
#include "analysis/heap/plot.h"
#include "analysis/query/heap.h"
#include "output/html/page.h"

#define HEAP_COLUMNS 2000

/* The view of the first part: the wall view where there is one, and never one of the heap. */
static struct error *query_for_time(const struct query *asked, struct query **out)
{
	if (!asked->heap)
		return query_widen(asked, out);
	struct query_filter filter = asked->filter;
	filter.view = VIEW_CPU;
	AUTO(query_release) struct query *running = NULL;
	TRY(query_create(asked->profile, &filter, &running));
	return query_widen(running, out);
}

static bool offers_frames(const struct query *query, enum frame_choice frames)
{
	vector_for_each(object, &query->profile->objects)
		if (object->kind == OBJECT_LANGUAGE)
			return true;
	return frames == query->filter.frames;
}

/* Says whether the heap's views can be shown: an unfinished recording has none. */
static bool add_heap_plot(struct page *first)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("heap", struct heap_column, heap_bytes) },
		{ DOCUMENT_COLUMN("resident", struct heap_column, resident_bytes) },
		{ 0 },
	};
	struct query_filter filter = first->query->filter;
	filter.view = VIEW_PEAK;
	AUTO(query_release) struct query *peak = NULL;
	if (!(first->query->profile->recording.flags & RECORDING_HEAP) ||
	    error_discard(query_create(first->query->profile, &filter, &peak)))
		return false;
	AUTO(mem_free) struct heap_column *plot = mem_alloc(HEAP_COLUMNS, sizeof(*plot));
	heap_plot(peak, HEAP_COLUMNS, plot);
	document_add_table(&first->part, "heapPlot", plot, HEAP_COLUMNS, sizeof(*plot), columns);
	json_put(first->part.description, "peakNs", json_count(heap_view_peak_ns(peak->heap)));
	return true;
}

/* Lists the views and the choices of frames that the page offers. */
static void add_choices(struct page *first, bool has_heap)
{
	const struct query_filter *filter = &first->query->filter;
	json_t *out = first->part.description;
	json_t *views = json_put(out, "views", json_array());
	for (enum view view = 0; view < VIEW_COUNT; view++)
		if (view_is_heap(view) ? has_heap :
					 filter->view == VIEW_WALL || filter->view == view)
			json_push(views, json_text(view_names[view]));
	json_put(out, "frames", json_text(frame_choice_names[filter->frames]));
	json_t *choices = json_put(out, "frameChoices", json_array());
	for (enum frame_choice frames = 0; frames < FRAME_CHOICE_COUNT; frames++)
		if (offers_frames(first->query, frames))
			json_push(choices, json_text(frame_choice_names[frames]));
}

/* Named as page/parts.js asks for it. */
static struct error *print_part(FILE *stream, const struct page *first, enum view view,
				enum frame_choice frames)
{
	struct query_filter filter = first->query->filter;
	filter.view = view;
	filter.frames = frames;
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(first->query->functions.recorded, &filter, &query));
	AUTO(page_deinit) struct page page = { 0 };
	TRY(page_init(&page, query, first->options));
	AUTO(mem_free) char *name =
		string_format("%s-%s", view_is_heap(view) ? view_names[view] : "time",
			      frame_choice_names[frames]);
	AUTO(mem_free) char *details = string_format("%s-details", name);
	TRY(document_print_part(stream, name, &page.part));
	return document_print_part(stream, details, &page.details);
}

struct error *html_write(const struct query *query, const struct export_options *options,
			 FILE *stream)
{
	AUTO(query_release) struct query *time = NULL;
	TRY(query_for_time(query, &time));
	AUTO(page_deinit) struct page first = { 0 };
	TRY(page_init(&first, time, options));
	TRY(page_add_overview(&first, &query->filter));
	bool has_heap = add_heap_plot(&first);
	add_choices(&first, has_heap);

	TRY(document_begin(stream, &first.part));
	TRY(document_print_part(stream, "details", &first.details));
	for (enum frame_choice frames = 0; frames < FRAME_CHOICE_COUNT; frames++) {
		if (!offers_frames(time, frames))
			continue;
		if (frames != time->filter.frames)
			TRY(print_part(stream, &first, time->filter.view, frames));
		for (enum view view = VIEW_ALLOCATED; has_heap && view < VIEW_COUNT; view++)
			TRY(print_part(stream, &first, view, frames));
	}
	document_end(stream);
	return NULL;
}
