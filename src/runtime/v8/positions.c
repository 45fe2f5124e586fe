#include "runtime/v8/positions.h"

#include "base/search.h"

struct v8_position v8_position_unpack(uint64_t bits)
{
	/* Both numbers are stored plus 1. An external position is in V8's own source. */
	bool is_external = bits & 1;
	return (struct v8_position){ is_external ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				     (int32_t)(bits >> 31 & 0xffff) - 1 };
}

static uint64_t cursor_zigzag(struct cursor *c)
{
	uint64_t value = cursor_uleb(c);
	return value >> 1 ^ -(value & 1);
}

/* Each row is the difference from the one before: see V8's source-position-table.cc. */
void v8_positions_read(struct v8_heap *heap, uint64_t table, struct v8_positions *out)
{
	AUTO(vector_deinit) struct buffer bytes = { 0 };
	v8_read_bytes(heap, table, V8_ARRAY_DATA, &bytes);
	struct cursor c = cursor_over(bytes.items, bytes.count);
	int64_t code_offset = -1;
	uint64_t bits = 0;
	while (cursor_left(&c)) {
		/* Beneath the step are one or two flags for the debugger. */
		code_offset +=
			(uint32_t)cursor_uleb(&c) >> (heap->layout->positions_have_flags ? 2 : 1);
		bits += cursor_zigzag(&c);
		if (!c.failed)
			vector_push(out, { code_offset, v8_position_unpack(bits) });
	}
	heap->kept_bytes += out->capacity * sizeof(*out->items);
}

/* Moves past one bytecode and its prefix. False if that cannot be done. */
static bool skip_bytecode(struct cursor *c, struct binary_bytes sizes)
{
	/* The first four are prefixes: Wide and ExtraWide, and the debugger's copies of them. */
	enum { PREFIXES = 4, WIDTHS = 3 };
	size_t count = sizes.size / WIDTHS, width = 0;
	uint8_t bytecode = cursor_u8(c);
	if (bytecode < PREFIXES) {
		width = 1 + bytecode % 2;
		bytecode = cursor_u8(c);
	}
	return bytecode < count && cursor_take(c, sizes.data[width * count + bytecode] - 1U);
}

void v8_positions_read_baseline(struct v8_heap *heap, uint64_t table, uint64_t bytecode,
				struct v8_positions *out)
{
	AUTO(vector_deinit) struct buffer size_bytes = { 0 };
	AUTO(vector_deinit) struct buffer code_bytes = { 0 };
	v8_read_bytes(heap, table, V8_ARRAY_DATA, &size_bytes);
	v8_read_bytes(heap, bytecode, heap->layout->bytecode_data, &code_bytes);
	struct cursor sizes = cursor_over(size_bytes.items, size_bytes.count);
	struct cursor code = cursor_over(code_bytes.items, code_bytes.count);
	for (int64_t code_offset = 0; cursor_left(&sizes);) {
		code_offset += (uint32_t)cursor_uleb(&sizes);
		int32_t at = (int32_t)code.pos;
		bool is_known = skip_bytecode(&code, heap->layout->bytecode_sizes);
		vector_push(out, { code_offset, { is_known ? at : -1, -1 } });
		if (!is_known)
			break;
	}
	heap->kept_bytes += out->capacity * sizeof(*out->items);
}

struct v8_position v8_positions_find(const struct v8_positions *positions, int64_t code_offset)
{
	size_t after =
		COUNT_LEADING(i, positions->count, positions->items[i].code_offset <= code_offset);
	return after ? positions->items[after - 1].position : V8_NO_POSITION;
}
