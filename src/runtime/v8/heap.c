#include "runtime/v8/heap.h"

#define MAP_TYPE_OFFSET 12
#define ARRAY_LENGTH_OFFSET 8
#define ARRAY_BYTES_MAX (4 << 20)
#define NAME_LENGTH_MAX 4096

/* A string's instance type is a set of flags. */
enum {
	STRING_SEQUENTIAL = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_FORM_MASK = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16, /* only a virtual function knows where the characters are */
	STRING_TYPES_END = 128,
};

/* What follows a string's map. */
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
#define STRING_PIECES_MAX 4096

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_object(object) ?
		       runtime_read_number(heap->process, object - 1 + (uint64_t)offset, 8) :
		       0;
}

int32_t v8_map_type(struct v8_heap *heap, uint64_t map)
{
	const uint32_t *known = index_map_find(&heap->types, map);
	if (known)
		return (int32_t)*known;
	/* A map's own map is its own map. */
	uint64_t meta_map = v8_field(heap, map, 0);
	if (!v8_is_object(meta_map) || v8_field(heap, meta_map, 0) != meta_map)
		return V8_NOT_AN_OBJECT;
	uint16_t type;
	if (!runtime_read(heap->process, map - 1 + MAP_TYPE_OFFSET, sizeof(type), &type))
		return V8_NOT_AN_OBJECT;
	/* The maps of V8's own objects never move. Those of JavaScript's, from 1024 on, do. */
	if (type < 1024) {
		*index_map_insert(&heap->types, map, NULL) = type;
		heap->kept_bytes += sizeof(struct index_map_entry);
	}
	return type;
}

int32_t v8_type(struct v8_heap *heap, uint64_t object)
{
	return v8_map_type(heap, v8_field(heap, object, 0));
}

static int32_t array_length(const struct v8_heap *heap, uint64_t array)
{
	uint64_t length = v8_field(heap, array, ARRAY_LENGTH_OFFSET);
	return v8_is_integer(length) ? v8_integer(length) : 0;
}

uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, int64_t index)
{
	enum { WEAK = 2 };
	if (index < 0 || index >= array_length(heap, array))
		return 0;
	uint64_t item = v8_field(heap, array, V8_ARRAY_DATA + 8 * index);
	return item & 1 ? item & ~(uint64_t)WEAK : item;
}

void v8_read_bytes(const struct v8_heap *heap, uint64_t array, int32_t offset, struct buffer *out)
{
	int32_t length = array_length(heap, array);
	out->count = 0;
	if (length <= 0 || length > ARRAY_BYTES_MAX)
		return;
	vector_reserve(out, (size_t)length);
	if (runtime_read(heap->process, array - 1 + (uint64_t)offset, (size_t)length, out->items))
		out->count = (size_t)length;
}

/* Part of a string that is yet to be appended. */
struct piece {
	uint64_t string;
	uint32_t from, count;
};

DEFINE_VECTOR(piece_stack, struct piece);

static uint32_t string_length(const struct v8_heap *heap, uint64_t string)
{
	return (uint32_t)runtime_read_number(heap->process, string - 1 + STRING_LENGTH, 4);
}

static bool append_characters(const struct v8_heap *heap, uint64_t address, bool one_byte,
			      struct piece piece, struct v8_text *out)
{
	size_t width = one_byte ? 1 : 2;
	vector_reserve(out, out->count + piece.count);
	uint16_t *units = out->items + out->count;
	if (!runtime_read(heap->process, address + (uint64_t)piece.from * width,
			  piece.count * width, units))
		return false;
	for (size_t i = one_byte ? piece.count : 0; i-- > 0;)
		units[i] = ((const uint8_t *)units)[i];
	out->count += piece.count;
	return true;
}

/* Appends the piece, or pushes those that it is made of. */
static bool open_piece(struct v8_heap *heap, struct piece piece, struct piece_stack *rest,
		       struct v8_text *out)
{
	int32_t type = v8_type(heap, piece.string);
	if (type < 0 || type >= STRING_TYPES_END ||
	    (uint64_t)piece.from + piece.count > string_length(heap, piece.string))
		return false;
	if ((type & STRING_FORM_MASK) == STRING_SEQUENTIAL)
		return append_characters(heap, piece.string - 1 + STRING_FIRST,
					 type & STRING_ONE_BYTE, piece, out);
	uint64_t first = v8_field(heap, piece.string, STRING_FIRST);
	uint64_t second = v8_field(heap, piece.string, STRING_SECOND);
	switch (type & STRING_FORM_MASK) {
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) &&
		       append_characters(heap, second, type & STRING_ONE_BYTE, piece, out);
	case STRING_SLICED:
		vector_push(rest,
			    { first, piece.from + (uint32_t)v8_integer(second), piece.count });
		return true;
	case STRING_THIN:
		vector_push(rest, { first, piece.from, piece.count });
		return true;
	case STRING_CONS: {
		uint32_t split = string_length(heap, first), skipped = MIN(piece.from, split);
		uint32_t in_first = MIN(piece.count, split - skipped);
		vector_push(rest, { second, piece.from - skipped, piece.count - in_first });
		vector_push(rest, { first, skipped, in_first });
		return true;
	}
	default:
		return false;
	}
}

bool v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t limit, struct v8_text *out)
{
	AUTO(vector_deinit) struct piece_stack rest = { 0 };
	out->count = 0;
	bool good = vector_push(&rest, { string, 0, string_length(heap, string) })->count <= limit;
	for (int pieces = 0; good && rest.count; pieces++)
		good = pieces < STRING_PIECES_MAX &&
		       open_piece(heap, rest.items[--rest.count], &rest, out);
	if (!good)
		out->count = 0;
	return good;
}

char *v8_text_to_utf8(const uint16_t *units, size_t count)
{
	struct buffer text = { 0 };
	for (size_t i = 0; i < count; i++) {
		uint32_t point = units[i];
		if (point >> 10 == 0xd800 >> 10 && i + 1 < count &&
		    units[i + 1] >> 10 == 0xdc00 >> 10)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ffU));
		else if (point >> 11 == 0xd800 >> 11)
			point = 0xfffd;
		int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
		vector_push(&text, (uint8_t)((more ? 0xff80U >> more : 0) | point >> 6 * more));
		while (more--)
			vector_push(&text, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
	}
	return buffer_take_text(&text);
}

char *v8_read_name(struct v8_heap *heap, uint64_t string)
{
	AUTO(vector_deinit) struct v8_text text = { 0 };
	v8_read_string(heap, string, NAME_LENGTH_MAX, &text);
	return v8_text_to_utf8(text.items, text.count);
}
