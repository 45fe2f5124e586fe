/*
 * The page of a recording. It has a part for each query that no sum of another's samples can give:
 * for each choice of frames, where there is a language.
 */
#include "output/html/page.h"

static bool has_language(const struct profile *profile)
{
	vector_for_each(object, &profile->objects)
		if (object->kind == OBJECT_LANGUAGE)
			return true;
	return false;
}

/* Named as page/recording.js asks for it. */
static struct error *print_part(FILE *stream, const struct page *first, const char *measure,
				const struct query_filter *filter)
{
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(first->query->functions.recorded, filter, &query));
	AUTO(page_deinit) struct page page = { 0 };
	TRY(page_init(&page, query, first->options));
	AUTO(mem_free) char *name =
		string_format("%s-%s", measure, frame_choice_names[filter->frames]);
	return document_print_part(stream, name, &page.part);
}

static struct error *print_other_parts(FILE *stream, const struct page *first)
{
	struct query_filter filter = first->query->filter;
	enum frame_choice asked = filter.frames;
	json_t *overview = first->part.description;
	json_put(overview, "frames", json_text(frame_choice_names[asked]));
	json_t *choices = json_put(overview, "frameChoices", json_array());
	for (filter.frames = 0; filter.frames < FRAME_CHOICE_COUNT; filter.frames++) {
		if (filter.frames != asked && !has_language(first->query->profile))
			continue;
		json_push(choices, json_text(frame_choice_names[filter.frames]));
		if (filter.frames != asked)
			TRY(print_part(stream, first, "time", &filter));
	}
	return NULL;
}

struct error *html_write(const struct query *query, const struct export_options *options,
			 FILE *stream)
{
	AUTO(query_release) struct query *wide = NULL;
	TRY(query_widen(query, &wide));
	AUTO(page_deinit) struct page page = { 0 };
	TRY(page_init(&page, wide, options));
	TRY(page_add_overview(&page, &query->filter));

	document_begin(stream);
	TRY(print_other_parts(stream, &page));
	TRY(document_print_part(stream, "", &page.part));
	document_end(stream);
	return NULL;
}
