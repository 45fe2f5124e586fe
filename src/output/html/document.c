#include "output/html/document.h"

#include "output/export/export.h"
#include "output/export/gzip.h"
#include "src/output/html/page_files.h"

void document_part_init(struct document_part *part)
{
	*part = (struct document_part){ json_pack("{s[]}", "tables") };
}

void document_part_deinit(struct document_part *part)
{
	json_decref(part->description);
	vector_deinit(&part->numbers);
}

static uint64_t value_at(const void *rows, size_t offset, size_t size)
{
	const void *member = (const char *)rows + offset;
	return size == sizeof(uint64_t) ? *(const uint64_t *)member : *(const uint32_t *)member;
}

void document_add_table(struct document_part *part, const char *name, const void *rows,
			size_t count, size_t row_size, const struct document_column *columns)
{
	json_t *table = json_push(json_object_get(part->description, "tables"), json_object());
	json_put(table, "name", json_text(name));
	json_put(table, "count", json_count(count));
	json_t *layout = json_put(table, "columns", json_array());
	for (const struct document_column *column = columns; column->name; column++) {
		size_t start = part->numbers.count;
		uint64_t largest = 0, before = 0;
		for (size_t i = 0; i < count; i++) {
			uint64_t value =
				value_at(rows, i * row_size + column->offset, column->size);
			buffer_append_uleb(&part->numbers, value - before);
			largest = MAX(largest, value);
			before = column->is_delta ? value : 0;
		}
		if (!largest)
			part->numbers.count = start;
		json_push(layout, json_pack("{ss sI sb sb}", "name", column->name, "bytes",
					    (json_int_t)(part->numbers.count - start), "isWide",
					    largest > INT32_MAX, "isDelta", column->is_delta));
	}
}

json_t *document_printable(json_t *value)
{
	if (json_is_string(value)) {
		json_auto_t *text = export_json_name(json_string_value(value));
		json_string_set(value, json_string_value(text));
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		document_printable(json_array_get(value, i));
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		document_printable(json_object_iter_value(at));
	return value;
}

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

static struct error *print_block(FILE *stream, const char *kind, const char *name,
				 const struct buffer *plain)
{
	AUTO(vector_deinit) struct buffer packed = { 0 };
	TRY(gzip_append(plain, &packed));
	fprintf(stream, "<script id=\"%s%s%s\" type=\"application/octet-stream\">", kind,
		*name ? "-" : "", name);
	print_base64(stream, &packed);
	fputs("</script>\n", stream);
	return NULL;
}

static int append_json(const char *text, size_t size, void *buffer)
{
	buffer_append(buffer, text, size);
	return 0;
}

struct error *document_print_part(FILE *stream, const char *name, const struct document_part *part)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	json_dump_callback(part->description, append_json, &text, JSON_COMPACT);
	TRY(print_block(stream, "description", name, &text));
	return print_block(stream, "numbers", name, &part->numbers);
}

struct error *document_begin(FILE *stream, const struct document_part *first)
{
	fputs(page_before_data, stream);
	TRY(document_print_part(stream, "", first));
	fputs(page_after_data, stream);
	return NULL;
}

void document_end(FILE *stream)
{
	fputs("</body>\n</html>\n", stream);
}
