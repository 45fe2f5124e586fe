/* The `format` files of tracepoints (Documentation/trace/events.rst), and decoding by them. */
#include "event/tracepoint.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cursor.h"

enum field_place {
	FIELD_INLINE,
	/* __data_loc: a length and an offset from the record's start, 16 bits each. */
	FIELD_DYNAMIC,
	FIELD_RELATIVE, /* __rel_loc: the same, from the field's end */
};

struct field {
	char *name;
	uint32_t offset, size;
	uint32_t item_size; /* for an array, else 0 */
	enum field_place place;
	bool is_signed, is_text, is_hex;
};

struct tracepoint_format {
	char *name;
	uint64_t id;
	bool big_endian;
	VECTOR(struct field) fields;
};

void tracepoint_format_destroy(struct tracepoint_format *format)
{
	if (!format)
		return;
	vector_for_each(field, &format->fields)
		free(field->name);
	vector_deinit(&format->fields);
	free(format->name);
	free(format);
}

const char *tracepoint_format_name(const struct tracepoint_format *format)
{
	return format->name;
}

uint64_t tracepoint_format_id(const struct tracepoint_format *format)
{
	return format->id;
}

const char *tracepoint_format_field(const struct tracepoint_format *format, size_t index)
{
	return index < format->fields.count ? format->fields.items[index].name : NULL;
}

static bool is_name_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static bool read_property(const char *text, const char *key, uint32_t *value)
{
	const char *found = strstr(text, key);
	if (found)
		*value = (uint32_t)strtoul(found + strlen(key), NULL, 10);
	return found;
}

/* Such as "char comm[16];\toffset:8;\tsize:16;\tsigned:0;". Cuts it up. */
static bool parse_field(char *properties, struct field *field)
{
	char *declaration = strsep(&properties, ";");
	uint32_t is_signed = 0;
	if (!properties || !read_property(properties, "offset:", &field->offset) ||
	    !read_property(properties, "size:", &field->size))
		return false;
	read_property(properties, "signed:", &is_signed);
	field->is_signed = is_signed;
	field->is_hex = strchr(declaration, '*');
	field->place = strstr(declaration, "__data_loc") ? FIELD_DYNAMIC :
		       strstr(declaration, "__rel_loc")	 ? FIELD_RELATIVE :
							   FIELD_INLINE;

	char *bracket = strchr(declaration, '[');
	if (bracket || field->place != FIELD_INLINE) {
		unsigned long count = bracket ? strtoul(bracket + 1, NULL, 10) : 0;
		uint32_t each = count && field->size % count == 0 ? field->size / count : 1;
		field->item_size = each == 2 || each == 4 || each == 8 ? each : 1;
		field->is_text = strstr(declaration, "char") && !strstr(declaration, "unsigned") &&
				 !field->is_hex;
	}
	if (bracket && field->place == FIELD_INLINE)
		*bracket = '\0';

	const char *name = declaration + strlen(declaration);
	while (name > declaration && is_name_character(name[-1]))
		name--;
	if (*name)
		field->name = string_copy(name);
	return *name;
}

/* The end of the C expression at `text`: the next comma outside brackets and quotes. */
static const char *skip_argument(const char *text)
{
	bool quoted = false;
	for (int depth = 0; *text && (quoted || depth || *text != ','); text++) {
		if (*text == '\\' && text[1])
			text++;
		else if (*text == '"')
			quoted = !quoted;
		else if (!quoted)
			depth += (*text == '(' || *text == '{') - (*text == ')' || *text == '}');
	}
	return text;
}

/* Shows in hexadecimal the fields that the kernel's own "print fmt" shows that way. */
static void find_hex_fields(struct tracepoint_format *format, const char *print)
{
	const char *end = skip_argument(print), *argument = end;
	for (const char *c = print; c < end && *argument; c++) {
		if (*c != '%' || *++c == '%')
			continue;
		c += strspn(c, "#0123456789.-+ hlLzt");
		if (*c == '*')
			return; /* takes an argument of its own */
		const char *start = argument + 1;
		argument = skip_argument(start);
		AUTO(mem_free) char *expression = string_copy_n(start, (size_t)(argument - start));
		const char *member = strstr(expression, "REC->");
		if (!member || (*c != 'x' && *c != 'X' && *c != 'p'))
			continue;
		vector_for_each(field, &format->fields)
			field->is_hex |= text_equal(member + strlen("REC->"), field->name);
	}
}

static struct error *parse_line(struct tracepoint_format *format, char *line)
{
	line += strspn(line, " \t");
	if (text_starts_with(line, "name: ") && !format->name) {
		format->name = string_copy(line + strlen("name: "));
	} else if (text_starts_with(line, "ID: ")) {
		format->id = strtoull(line + strlen("ID: "), NULL, 10);
	} else if (text_starts_with(line, "print fmt: ")) {
		find_hex_fields(format, line + strlen("print fmt: "));
	} else if (text_starts_with(line, "field:")) {
		struct field field = { 0 };
		if (!parse_field(line + strlen("field:"), &field))
			return error_create("a tracepoint's format has a malformed field");
		if (text_starts_with(field.name, "common_"))
			free(field.name);
		else
			vector_push(&format->fields, field);
	}
	return NULL;
}

struct error *tracepoint_format_parse(const char *text, size_t size, bool big_endian,
				      struct tracepoint_format **out)
{
	AUTO(tracepoint_format_release) struct tracepoint_format *format =
		NEW(struct tracepoint_format);
	format->big_endian = big_endian;
	AUTO(mem_free) char *copy = string_copy_n(size ? text : "", size);
	for (char *rest = copy; rest;)
		TRY(parse_line(format, strsep(&rest, "\n")));
	if (!format->name)
		return error_create("a tracepoint's format has no name");
	*out = TAKE(format);
	return NULL;
}

struct error *tracepoint_format_read(int tracefs, const char *name, struct tracepoint_format **out)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	TRY(tracepoint_read_file(tracefs, name, "format", &text));
	return tracepoint_format_parse((const char *)text.items, text.count,
				       BYTE_ORDER == BIG_ENDIAN, out);
}

struct error *tracepoint_format_load(const char *name, struct tracepoint_format **out)
{
	AUTO(fd_close) int tracefs = -1;
	TRY(tracefs_open(&tracefs));
	return tracepoint_format_read(tracefs, name, out);
}

static void append_number(struct buffer *out, struct cursor *bytes, uint32_t size, bool is_signed,
			  bool is_hex)
{
	uint64_t value = size == 1 ? cursor_u8(bytes) :
			 size == 2 ? cursor_u16(bytes) :
				     cursor_word(bytes, size);
	uint64_t sign = UINT64_C(1) << (8 * size - 1);
	if (is_hex)
		buffer_printf(out, "0x%" PRIx64, value);
	else if (is_signed)
		buffer_printf(out, "%" PRId64, (int64_t)((value ^ sign) - sign));
	else
		buffer_printf(out, "%" PRIu64, value);
}

static void append_value(struct buffer *out, const struct field *field, struct cursor bytes)
{
	size_t size = bytes.size;
	if (field->is_text) {
		for (uint8_t c; (c = cursor_u8(&bytes));)
			vector_push(out, c == '\t' ? ' ' : c);
	} else if (!field->item_size && (size == 1 || size == 2 || size == 4 || size == 8)) {
		append_number(out, &bytes, (uint32_t)size, field->is_signed, field->is_hex);
	} else {
		uint32_t item_size = MAX(field->item_size, 1);
		buffer_append_text(out, "[");
		while (cursor_left(&bytes) >= item_size) {
			buffer_append_text(out, bytes.pos ? "," : "");
			append_number(out, &bytes, item_size, field->is_signed, !field->is_signed);
		}
		buffer_append_text(out, "]");
	}
}

static struct cursor field_bytes(const struct field *field, struct cursor record)
{
	cursor_seek(&record, field->offset);
	if (field->place == FIELD_INLINE) /* an array without a size takes the rest */
		return cursor_slice(&record, field->size ?: cursor_left(&record));
	uint32_t location = cursor_u32(&record);
	cursor_seek(&record,
		    (field->place == FIELD_RELATIVE ? record.pos : 0) + (location & 0xffff));
	return cursor_slice(&record, location >> 16);
}

void tracepoint_decode(const struct tracepoint_format *format, const void *payload, size_t size,
		       struct buffer *texts, struct label_list *out)
{
	struct cursor record = cursor_over(payload, size);
	record.big_endian = format->big_endian;
	size_t first = out->count;
	texts->count = 0;
	vector_for_each(field, &format->fields) {
		struct cursor bytes = field_bytes(field, record);
		if (bytes.failed)
			continue;
		append_value(texts, field, bytes);
		vector_push(texts, '\0');
		vector_push(out, { LABEL_FIELD, .field_name = field->name });
	}
	/* Only now has the buffer stopped moving. */
	const char *text = (const char *)texts->items;
	for (size_t i = first; i < out->count; i++, text += strlen(text) + 1)
		out->items[i].text = text;
}
