/* The page of a recording. */
#include "output/html/page.h"

struct error *html_write(const struct query *query, const struct export_options *options,
			 FILE *stream)
{
	AUTO(query_release) struct query *wide = NULL;
	TRY(query_widen(query, &wide));
	AUTO(page_deinit) struct page page = { 0 };
	TRY(page_init(&page, wide, options));
	TRY(page_add_overview(&page, &query->filter));

	document_begin(stream);
	TRY(document_print_part(stream, "", &page.part));
	document_end(stream);
	return NULL;
}
