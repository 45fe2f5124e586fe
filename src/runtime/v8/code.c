#include "runtime/v8/code.h"

#include "base/clock.h"
#include "base/search.h"

#define PAGE_SIZE_MIN 4096
/* How far before an instruction its object may begin. */
#define SEARCH_PAGES 256
#define CODE_ALIGNMENT 16
/* WebAssembly's code is outside the heap, and would be searched at every sample. */
#define SEARCH_PAUSE_NS (250 * NS_PER_MS)
#define INLINED_CALLS_MAX 4096
#define INSTRUCTIONS_CODE 8
#define CODE_KIND_MASK 15

static void code_destroy(struct v8_code *code)
{
	vector_deinit(&code->positions);
	vector_deinit(&code->inlined);
	free(code);
}

void v8_codes_deinit(struct v8_codes *codes)
{
	map_for_each(v8_bytecode_map, entry, &codes->bytecodes)
		vector_deinit(&entry->value.positions);
	v8_bytecode_map_deinit(&codes->bytecodes);
	vector_for_each(code, &codes->sorted)
		code_destroy(*code);
	vector_deinit(&codes->sorted);
	v8_time_map_deinit(&codes->searched_ns);
	*codes = (struct v8_codes){ codes->heap, codes->functions };
}

const struct v8_bytecode *v8_bytecode_at(struct v8_codes *codes, uint64_t address, uint64_t closure)
{
	struct v8_heap *heap = codes->heap;
	struct v8_bytecode *bytecode = v8_bytecode_map_find(&codes->bytecodes, address);
	if (bytecode && v8_witness_holds(heap, &bytecode->witness))
		return bytecode;
	if (v8_type(heap, address) != heap->layout->types.bytecode)
		return NULL;
	uint64_t shared = v8_closure_shared(heap, closure);
	if (v8_shared_bytecode(heap, shared) != address)
		return NULL;
	struct v8_function function = v8_function_of(codes->functions, shared);
	if (!function.id)
		return NULL;

	bytecode = v8_bytecode_map_insert(&codes->bytecodes, address, NULL);
	vector_deinit(&bytecode->positions);
	bytecode->function = function;
	bytecode->witness = v8_witness_of(heap, address, heap->layout->bytecode_positions);
	v8_positions_read(heap, bytecode->witness.value, &bytecode->positions);
	heap->kept_bytes += sizeof(*bytecode);
	return bytecode;
}

static struct v8_function function_in(struct v8_codes *codes, uint64_t array, int64_t index)
{
	uint64_t shared = v8_array_item(codes->heap, array, index);
	if (v8_type(codes->heap, shared) == codes->heap->layout->types.shared_wrapper)
		shared = v8_field(codes->heap, shared, 8);
	return v8_function_of(codes->functions, shared);
}

/* The literals begin with the inlined functions. An InliningPosition is a call and an index. */
static void read_inlined_calls(struct v8_codes *codes, uint64_t data, struct v8_code *code)
{
	struct v8_heap *heap = codes->heap;
	AUTO(vector_deinit) struct buffer bytes = { 0 };
	v8_read_bytes(heap, v8_array_item(heap, data, heap->layout->data_inlinings), V8_ARRAY_DATA,
		      &bytes);
	uint64_t literals = v8_array_item(heap, data, heap->layout->data_literals);
	struct cursor c = cursor_over(bytes.items, bytes.count);
	while (cursor_left(&c) >= 16 && code->inlined.count < INLINED_CALLS_MAX) {
		struct v8_position call = v8_position_unpack(cursor_u64(&c));
		int32_t index = (int32_t)cursor_u64(&c);
		vector_push(
			&code->inlined,
			{ index < 0 ? code->function : function_in(codes, literals, index), call });
	}
	heap->kept_bytes += code->inlined.capacity * sizeof(*code->inlined.items);
}

/* `object` is the Code that describes it. */
static void describe_code(struct v8_codes *codes, uint64_t object, struct v8_code *code)
{
	struct v8_heap *heap = codes->heap;
	const struct v8_layout *layout = heap->layout;
	int32_t kind = (int32_t)(v8_field(heap, object, layout->code_flags) & CODE_KIND_MASK);
	uint64_t data = v8_field(heap, object, layout->code_data);
	uint64_t table = v8_field(heap, object, layout->code_positions);
	if (kind == layout->kind_regexp) {
		code->kind = V8_CODE_REGEXP;
	} else if (kind == layout->kind_baseline) {
		code->kind = V8_CODE_BASELINE;
		code->bytecode = v8_type(heap, data) == layout->types.interpreter_data ?
					 v8_field(heap, data, 8) :
					 data;
		v8_positions_read_baseline(heap, table, code->bytecode, &code->positions);
	} else if (kind > layout->kind_baseline) {
		code->kind = V8_CODE_OPTIMISED;
		code->function = function_in(codes, data, layout->data_shared);
		read_inlined_calls(codes, data, code);
		v8_positions_read(heap, table, &code->positions);
	}
}

/* NULL unless the instructions in the object at `address` include `pc`. */
static struct v8_code *read_code(struct v8_codes *codes, uint64_t address, uint64_t pc)
{
	struct v8_heap *heap = codes->heap;
	const struct v8_layout *layout = heap->layout;
	bool is_apart = layout->types.instructions != layout->types.code;
	struct witness witness = v8_witness_of(
		heap, address + 1, is_apart ? INSTRUCTIONS_CODE : layout->code_positions);
	uint64_t object = is_apart ? witness.value : address + 1;
	uint64_t start = address + (uint64_t)layout->instructions_start;
	uint32_t size = (uint32_t)v8_field(heap, object, layout->code_size);
	if (v8_type(heap, object) != layout->types.code || pc - start >= size ||
	    size > UINT64_MAX - start)
		return NULL;
	struct v8_code *code = NEW(struct v8_code);
	*code = (struct v8_code){ start, start + size, witness };
	describe_code(codes, object, code);
	heap->kept_bytes += sizeof(*code);
	return code;
}

static bool begins_instructions(struct v8_codes *codes, uint64_t word)
{
	if (codes->instructions_map)
		return word == codes->instructions_map;
	return v8_is_object(word) && !(word >> 48) &&
	       v8_map_type(codes->heap, word) == codes->heap->layout->types.instructions;
}

/* Nothing leads from an instruction to its object, so this looks backwards for the header. */
static struct v8_code *search_code(struct v8_codes *codes, uint64_t pc)
{
	uint64_t words[PAGE_SIZE_MIN / 8], page = pc - pc % PAGE_SIZE_MIN;
	for (int i = 0; i < SEARCH_PAGES; i++, page -= PAGE_SIZE_MIN) {
		if (!runtime_read(codes->heap->process, page, sizeof(words), words))
			return NULL;
		for (size_t at = i ? PAGE_SIZE_MIN :
				     pc % PAGE_SIZE_MIN / CODE_ALIGNMENT * CODE_ALIGNMENT;
		     at;) {
			at -= CODE_ALIGNMENT;
			if (!begins_instructions(codes, words[at / 8]))
				continue;
			struct v8_code *code = read_code(codes, page + at, pc);
			if (code)
				codes->instructions_map = words[at / 8];
			return code;
		}
	}
	return NULL;
}

/* The index of the first code that ends after `address`. */
static size_t first_after(const struct v8_codes *codes, uint64_t address)
{
	return COUNT_LEADING(i, codes->sorted.count, codes->sorted.items[i]->end <= address);
}

/* It takes the place of whatever it overlaps. */
static void keep_code(struct v8_codes *codes, struct v8_code *code)
{
	size_t first = first_after(codes, code->start), end = first, count = codes->sorted.count;
	while (end < count && codes->sorted.items[end]->start < code->end)
		code_destroy(codes->sorted.items[end++]);
	vector_reserve(&codes->sorted, count + 1);
	memmove(codes->sorted.items + first + 1, codes->sorted.items + end,
		(count - end) * sizeof(struct v8_code *));
	codes->sorted.items[first] = code;
	codes->sorted.count = count + 1 - (end - first);
}

const struct v8_code *v8_code_known_at(struct v8_codes *codes, uint64_t pc)
{
	size_t index = first_after(codes, pc);
	struct v8_code *code = index < codes->sorted.count ? codes->sorted.items[index] : NULL;
	return code && code->start <= pc && v8_witness_holds(codes->heap, &code->witness) ? code :
											    NULL;
}

const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t pc)
{
	const struct v8_code *known = v8_code_known_at(codes, pc);
	const uint64_t *searched_ns = v8_time_map_find(&codes->searched_ns, pc / PAGE_SIZE_MIN);
	if (known || (searched_ns && codes->heap->now_ns < *searched_ns + SEARCH_PAUSE_NS))
		return known;
	struct v8_code *code = search_code(codes, pc);
	if (code) {
		keep_code(codes, code);
	} else {
		*v8_time_map_insert(&codes->searched_ns, pc / PAGE_SIZE_MIN, NULL) =
			codes->heap->now_ns;
		codes->heap->kept_bytes += sizeof(struct v8_time_map_entry);
	}
	return code;
}
