#include "runtime/python/objects.h"

#include "base/text.h"

#define STR_LENGTH_MAX 4096
#define BYTES_SIZE_MAX (4 << 20)
#define ATTRIBUTES_MAX 256
#define DICT_OFFSET_IN_TYPE 288 /* PyTypeObject.tp_dictoffset, until 3.10 */

static uint64_t pointer_at(const struct python_heap *heap, uint64_t address)
{
	return runtime_read_number(heap->process, address, 8);
}

/* A freed object's count of references is 0, or the allocator's link. */
uint64_t python_type_of(const struct python_heap *heap, uint64_t object)
{
	uint8_t header[32];
	size_t size = heap->layout->free_threaded ? 32 : 16;
	if (!object || object % 8 || !runtime_read(heap->process, object, size, header))
		return 0;
	struct cursor c = cursor_over(header, size);
	bool is_alive;
	if (heap->layout->free_threaded) {
		cursor_take(&c, 12); /* ob_tid, ob_flags, ob_mutex, ob_gc_bits */
		uint32_t local = cursor_u32(&c);
		is_alive = cursor_u64(&c) >> 2 || local;
	} else {
		/* Static and immortal objects have counts of up to 32 bits, and flags above 48. */
		uint64_t count = cursor_u64(&c);
		is_alive = (uint32_t)count && !(uint16_t)(count >> 32);
	}
	return is_alive ? cursor_u64(&c) : 0;
}

bool python_type_is_named(const struct python_heap *heap, uint64_t type, const char *name)
{
	char found[16];
	size_t size = MIN(strlen(name) + 1, sizeof(found));
	uint64_t tp_name = pointer_at(heap, type + heap->layout->object_size + 8);
	return runtime_read(heap->process, tp_name, size, found) && memcmp(found, name, size) == 0;
}

/* An embedding program may hold the types in place of libpython, so they are told by name. */
bool python_object_is(struct python_heap *heap, uint64_t object, enum python_type type)
{
	static const char *const names[PYTHON_TYPE_COUNT] = { "code", "str", "bytes", "dict" };
	uint64_t found = python_type_of(heap, object);
	if (!found || heap->types[type])
		return found && found == heap->types[type];
	if (!python_type_is_named(heap, found, names[type]))
		return false;
	heap->types[type] = found;
	return true;
}

/* Python keeps the bytes of a file name that are not UTF-8 as the surrogates U+DC80 to U+DCFF. */
static void append_character(struct buffer *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	bool is_byte = character < 0x80 || (character >= 0xdc80 && character <= 0xdcff);
	unsigned int more = is_byte ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
	vector_push(out, (uint8_t)(leads[more] | character >> 6 * more));
	while (more--)
		vector_push(out, (uint8_t)(0x80 | (character >> 6 * more & 0x3f)));
}

bool python_read_str(struct python_heap *heap, uint64_t object, struct buffer *out)
{
	const struct python_layout *layout = heap->layout;
	uint64_t fields[3]; /* length, hash, state */
	if (!python_object_is(heap, object, PYTHON_STR) ||
	    !runtime_read(heap->process, object + layout->object_size, sizeof(fields), fields))
		return false;
	/* The state's bits: 2 for `interned`, or 8 where it is atomic; 3 for the kind; then two. */
	uint64_t state =
		le64toh(fields[2]) >> (layout->free_threaded && layout->minor >= 14 ? 8 : 2);
	size_t width = state & 7;
	bool is_compact = state & 8, is_ascii = state & 16;
	if (!is_compact || le64toh(fields[0]) > STR_LENGTH_MAX ||
	    (width != 1 && width != 2 && width != 4))
		return false;

	size_t size = (size_t)le64toh(fields[0]) * width;
	AUTO(mem_free) uint8_t *characters = mem_alloc(size, 1);
	if (!runtime_read(heap->process,
			  object + (is_ascii ? layout->ascii_size : layout->unicode_size), size,
			  characters))
		return false;
	out->count = 0;
	for (struct cursor c = cursor_over(characters, size); cursor_left(&c);)
		append_character(out, width == 1 ? cursor_u8(&c) :
				      width == 2 ? cursor_u16(&c) :
						   cursor_u32(&c));
	return true;
}

bool python_read_bytes(struct python_heap *heap, uint64_t object, struct buffer *out)
{
	uint64_t fields = object + heap->layout->object_size; /* ob_size, ob_shash, ob_sval */
	uint64_t size = pointer_at(heap, fields);
	if (!python_object_is(heap, object, PYTHON_BYTES) || size > BYTES_SIZE_MAX)
		return false;
	vector_resize(out, (size_t)size);
	return runtime_read(heap->process, fields + 16, out->count, out->items);
}

/* A dictionary's PyDictKeysObject, and the array of its values unless the keys hold them. */
struct attributes {
	uint64_t keys, values;
};

static struct attributes attributes_of_dict(struct python_heap *heap, uint64_t dict)
{
	if (!python_object_is(heap, dict, PYTHON_DICT))
		return (struct attributes){ 0 };
	uint64_t keys = dict + heap->layout->object_size + 16, values = pointer_at(heap, keys + 8);
	/* From 3.13 on, a word of counts precedes the values. */
	return (struct attributes){ pointer_at(heap, keys),
				    values && heap->layout->minor >= 13 ? values + 8 : values };
}

/* From 3.11 on, an instance has no dictionary until one is asked for, and its type has the keys. */
static struct attributes attributes_of(struct python_heap *heap, uint64_t object)
{
	const struct python_layout *layout = heap->layout;
	uint64_t type = python_type_of(heap, object);
	if (!type)
		return (struct attributes){ 0 };
	if (layout->minor <= 10)
		return attributes_of_dict(
			heap,
			pointer_at(heap, object + pointer_at(heap, type + DICT_OFFSET_IN_TYPE)));

	uint64_t dict = pointer_at(heap, object - (layout->free_threaded ? 8 : 24));
	uint64_t values = object + layout->object_size + 8;
	if (layout->minor == 12 && dict % 2)
		values = dict + 1;
	else if (dict || layout->minor == 12)
		return attributes_of_dict(heap, dict);
	else if (layout->minor == 11)
		values = pointer_at(heap, object - 32);
	return (struct attributes){ pointer_at(heap, type + layout->shared_keys), values };
}

/* Entries end with a key and a value. Those of a general dictionary begin with a hash. */
struct entries {
	uint64_t address, count, size;
};

static struct entries entries_of(const struct python_heap *heap, uint64_t keys)
{
	if (heap->layout->minor <= 10) {
		uint64_t slots = pointer_at(heap, keys + 8);
		uint64_t index_size = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4;
		return (struct entries){ keys + 40 + slots * index_size,
					 pointer_at(heap, keys + 32), 24 };
	}
	uint64_t log2_index_bytes = runtime_read_number(heap->process, keys + 9, 1) % 64;
	bool is_general = !runtime_read_number(heap->process, keys + 10, 1);
	return (struct entries){ keys + 32 + (UINT64_C(1) << log2_index_bytes),
				 pointer_at(heap, keys + 24), is_general ? 24 : 16 };
}

uint64_t python_read_attribute(struct python_heap *heap, uint64_t object, const char *name)
{
	struct attributes attributes = attributes_of(heap, object);
	if (!attributes.keys)
		return 0;
	struct entries entries = entries_of(heap, attributes.keys);
	AUTO(vector_deinit) struct buffer key = { 0 };
	for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTES_MAX); i++) {
		uint64_t end = entries.address + (i + 1) * entries.size;
		if (python_read_str(heap, pointer_at(heap, end - 16), &key) &&
		    text_equal(buffer_text(&key), name))
			return pointer_at(heap,
					  attributes.values ? attributes.values + 8 * i : end - 8);
	}
	return 0;
}
