/*
 * One page that needs no other file. Its data is gzipped and in base64, so no byte that came from
 * the profiled program is ever read by the browser's HTML parser.
 */
#include "output/export/gzip.h"
#include "output/html/page.h"
#include "src/output/html/page_files.h"

static void print_base64(FILE *stream, const struct buffer *bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < bytes->count; at += 3) {
		size_t count = MIN(bytes->count - at, 3);
		uint32_t bits = 0;
		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)bytes->items[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= count ? digits[bits >> (18 - 6 * i) & 0x3f] : '=',
				      stream);
	}
}

static struct error *print_block(FILE *stream, const char *id, const struct buffer *plain)
{
	AUTO(vector_deinit) struct buffer packed = { 0 };
	TRY(gzip_append(plain, &packed));
	fprintf(stream, "<script id=\"%s\" type=\"application/octet-stream\">", id);
	print_base64(stream, &packed);
	fputs("</script>\n", stream);
	return NULL;
}

static int append_json(const char *text, size_t size, void *buffer)
{
	buffer_append(buffer, text, size);
	return 0;
}

struct error *html_write(const struct query *query, const struct export_options *options,
			 FILE *stream)
{
	AUTO(query_release) struct query *wide = NULL;
	TRY(query_widen(query, &wide));
	AUTO(page_deinit) struct page page = { 0 };
	TRY(page_init(&page, wide, options));

	AUTO(vector_deinit) struct buffer numbers = { 0 };
	page_append_numbers(&page, &numbers);
	json_auto_t *description = json_object();
	page_describe(&page, &query->filter, description);
	AUTO(vector_deinit) struct buffer text = { 0 };
	json_dump_callback(description, append_json, &text, JSON_COMPACT);

	fputs(page_before_data, stream);
	TRY(print_block(stream, "description", &text));
	TRY(print_block(stream, "numbers", &numbers));
	fputs(page_after_data, stream);
	return NULL;
}
