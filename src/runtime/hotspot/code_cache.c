/* The layouts are those of heap.hpp, codeBlob.hpp, nmethod.hpp and scopeDesc.cpp in HotSpot. */
#include "runtime/hotspot/code_cache.h"

#include "base/search.h"
#include "base/text.h"
#include "runtime/hotspot/methods.h"

#define FREE_SEGMENT 0xff
#define SEGMENT_HOPS_MAX 4096
#define HEADER_ROOM 512
#define FRAME_WORDS_LIMIT 65536
#define INLINE_DEPTH_MAX 256
#define NORMAL_ENTRY_BCI UINT32_MAX

bool hotspot_read_heaps(struct hotspot *vm)
{
	const uint64_t *of = vm->layout.of;
	uint64_t array = vm_pointer(vm, 0, VM_HEAPS), items = vm_pointer(vm, array, VM_ARRAY_DATA);
	size_t count = MIN((size_t)vm_field(vm, array, VM_ARRAY_LENGTH, 4), HOTSPOT_HEAPS_MAX);
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = runtime_read_pointer(vm->process, items + 8 * i);
		vm->heaps[i] = (struct code_heap){
			vm_pointer(vm, heap + of[VM_HEAP_MEMORY], VM_SPACE_LOW),
			vm_pointer(vm, heap + of[VM_HEAP_MEMORY], VM_SPACE_HIGH),
			vm_pointer(vm, heap + of[VM_HEAP_SEGMENT_MAP], VM_SPACE_LOW),
			(unsigned int)vm_field(vm, heap, VM_HEAP_SEGMENT_SHIFT, 4) % 32,
		};
	}
	vm->heap_count = count;
	return count;
}

const struct code_heap *hotspot_find_heap(const struct hotspot *vm, uint64_t pc)
{
	for (const struct code_heap *heap = vm->heaps; heap < vm->heaps + vm->heap_count; heap++)
		if (pc >= heap->start && pc < heap->end)
			return heap;
	return NULL;
}

/* Each segment has a byte that says how far back to go towards the start of its block. */
static uint64_t find_block(const struct hotspot *vm, const struct code_heap *heap, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->segment_shift;
	for (int i = 0; i < SEGMENT_HOPS_MAX; i++) {
		uint8_t hop;
		if (!runtime_read(vm->process, heap->segment_map + segment, 1, &hop) ||
		    hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return heap->start + (segment << heap->segment_shift);
		segment -= hop;
	}
	return 0;
}

static enum blob_kind kind_by_name(const struct hotspot *vm, uint64_t address)
{
	static const struct {
		const char *name;
		enum blob_kind kind;
	} kinds[] = {
		{ "nmethod", BLOB_COMPILED },	       { "native nmethod", BLOB_COMPILED },
		{ "Interpreter", BLOB_INTERPRETER },   { "vtable chunks", BLOB_ADAPTER },
		{ "I2C/C2I adapters", BLOB_ADAPTER },  { "MethodHandles adapters", BLOB_ADAPTER },
		{ "InlineCacheBuffer", BLOB_ADAPTER },
	};
	char name[48];
	hotspot_read_string(vm->process, address, sizeof(name), name);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(name, kinds[i].name))
			return kinds[i].kind;
	return strstr(name, "ontinuation") ? BLOB_CONTINUATION : BLOB_STUB;
}

/* Java 23 moved the debug information out of the blob, and made many addresses short offsets. */
static bool has_compact_header(const struct hotspot *vm)
{
	return vm_has(vm, VM_NMETHOD_IMMUTABLE_DATA);
}

static void read_pcs(const struct hotspot *vm, uint64_t start, uint64_t end, struct blob *blob)
{
	AUTO(vector_deinit) struct buffer table = { 0 };
	vm_copy(vm, start, end, &table);
	uint64_t size = MAX(vm->layout.of[VM_PC_SIZEOF], 8);
	for (struct cursor c = cursor_over(table.items, table.count); cursor_left(&c) >= size;) {
		struct cursor row = cursor_slice(&c, size);
		struct pc_scope pc = { (uint32_t)vm_copied_field(vm, row, VM_PC_OFFSET, 4),
				       (uint32_t)vm_copied_field(vm, row, VM_PC_SCOPE, 4) };
		/* The first and last rows only mark the ends. */
		if (pc.scope && pc.offset <= blob->end - blob->code)
			vector_push(&blob->pcs, pc);
	}
}

static void read_debug_information(const struct hotspot *vm, struct cursor header,
				   struct blob *blob)
{
#define FIELD(id, size) vm_copied_field(vm, header, id, size)
	uint64_t pcs = FIELD(VM_NMETHOD_PCS, 4);
	if (!has_compact_header(vm)) {
		uint64_t scopes = FIELD(VM_NMETHOD_SCOPES, 8);
		vm_copy(vm, blob->start + FIELD(VM_NMETHOD_METADATA, 4), scopes, &blob->metadata);
		vm_copy(vm, scopes, blob->start + pcs, &blob->scopes);
		read_pcs(vm, blob->start + pcs, blob->start + FIELD(VM_NMETHOD_DEPENDENCIES, 4),
			 blob);
		return;
	}
	uint64_t data = FIELD(VM_NMETHOD_IMMUTABLE_DATA, 8);
	uint64_t scopes = data + FIELD(VM_NMETHOD_SCOPES, 4);
	read_pcs(vm, data + pcs, scopes, blob);
	vm_copy(vm, scopes, data + FIELD(VM_NMETHOD_IMMUTABLE_SIZE, 4), &blob->scopes);
	/* Java 25 moved the metadata out too. */
	data = FIELD(VM_BLOB_MUTABLE_DATA, 8);
	if (vm_has(vm, VM_BLOB_MUTABLE_DATA))
		vm_copy(vm, data + FIELD(VM_BLOB_RELOCATION_SIZE, 4),
			data + FIELD(VM_BLOB_MUTABLE_SIZE, 4), &blob->metadata);
	else
		vm_copy(vm,
			blob->start + FIELD(VM_BLOB_DATA_OFFSET, 4) + FIELD(VM_NMETHOD_METADATA, 2),
			blob->end, &blob->metadata);
}

static void read_compiled(struct hotspot *vm, struct cursor header, struct blob *blob)
{
	bool compact = has_compact_header(vm);
	blob->method = FIELD(VM_NMETHOD_METHOD, 8);
	blob->compile_id = (uint32_t)FIELD(VM_NMETHOD_COMPILE_ID, 4);
	blob->entry =
		compact ? blob->code + FIELD(VM_NMETHOD_ENTRY, 2) : FIELD(VM_NMETHOD_ENTRY, 8);
	int32_t complete = compact ? (int16_t)FIELD(VM_BLOB_FRAME_COMPLETE, 2) :
				     (int32_t)FIELD(VM_BLOB_FRAME_COMPLETE, 4);
	blob->frame_complete = blob->code + (uint64_t)MAX(complete, 0);
	if (FIELD(VM_NMETHOD_ENTRY_BCI, 4) != NORMAL_ENTRY_BCI)
		blob->loop_entry = FIELD(VM_NMETHOD_OSR_ENTRY, 8);
	blob->stubs = blob->start + FIELD(VM_NMETHOD_STUBS, 4);
	blob->original_pc_offset = (uint32_t)FIELD(VM_NMETHOD_ORIGINAL_PC, 4);
	read_debug_information(vm, header, blob);
	/* The wrapper of a native method is all its own code. */
	if (blob->stubs <= blob->frame_complete)
		blob->stubs = blob->end;
	blob->frame =
		hotspot_intern_frame(vm, hotspot_find_method(vm, blob->method), BCI_UNKNOWN, 0);
}

static struct blob *blob_create(struct hotspot *vm, uint64_t start, struct cursor header)
{
	struct blob *blob = NEW(struct blob);
	blob->start = start;
	blob->end = start + FIELD(VM_BLOB_SIZE, 4);
	blob->code =
		has_compact_header(vm) ? start + FIELD(VM_BLOB_CODE, 4) : FIELD(VM_BLOB_CODE, 8);
	blob->name = FIELD(VM_BLOB_NAME, 8);
	blob->kind = kind_by_name(vm, blob->name);
	uint64_t words = FIELD(VM_BLOB_FRAME_WORDS, 4);
	blob->frame_size = words >= 2 && words < FRAME_WORDS_LIMIT ? 8 * (uint32_t)words : 0;
	if (blob->kind == BLOB_COMPILED)
		read_compiled(vm, header, blob);
	return blob;
}

static bool is_same_blob(const struct hotspot *vm, const struct blob *blob, struct cursor header)
{
	return blob->name == FIELD(VM_BLOB_NAME, 8) &&
	       blob->end == blob->start + FIELD(VM_BLOB_SIZE, 4) &&
	       (blob->kind != BLOB_COMPILED || blob->compile_id == FIELD(VM_NMETHOD_COMPILE_ID, 4));
#undef FIELD
}

static void blob_destroy(struct blob *blob)
{
	vector_deinit(&blob->pcs);
	vector_deinit(&blob->scopes);
	vector_deinit(&blob->metadata);
	free(blob);
}

/* The blob in the heap's block that starts at this address, or NULL. */
static struct blob *blob_in_block(struct hotspot *vm, uint64_t block)
{
	uint8_t room[HEADER_ROOM];
	size_t size = vm->process->read_memory(vm->process->context, vm->process->pid, block,
					       sizeof(room), room);
	struct cursor c = cursor_over(room, size);
	bool is_used = vm_copied_field(vm, c, VM_BLOCK_USED, 1);
	cursor_seek(&c, vm->layout.of[VM_BLOCK_SIZEOF]);
	struct cursor header = cursor_slice(&c, cursor_left(&c));
	if (!is_used)
		return NULL;

	uint64_t start = block + vm->layout.of[VM_BLOCK_SIZEOF];
	struct blob **blob = blob_map_insert(&vm->blobs, start, NULL);
	if (*blob && (*blob)->epoch != vm->epoch && !is_same_blob(vm, *blob, header))
		blob_destroy(TAKE(*blob));
	if (!*blob)
		*blob = blob_create(vm, start, header);
	(*blob)->epoch = vm->epoch;
	return *blob;
}

static bool blob_holds(const struct blob *blob, uint64_t pc)
{
	return blob && pc >= blob->code && pc < blob->end;
}

/* Every blob can be found from each of its segments, as it must be once the process has ended. */
static void note_segments(struct hotspot *vm, const struct code_heap *heap, const struct blob *blob)
{
	enum { SEGMENTS_MAX = 8192 };
	uint64_t first = blob->code >> heap->segment_shift;
	uint64_t last = MIN((blob->end - 1) >> heap->segment_shift, first + SEGMENTS_MAX);
	for (uint64_t segment = first; segment <= last; segment++)
		*segment_map_insert(&vm->blob_starts, segment, NULL) = blob->start;
}

struct blob *hotspot_find_blob(struct hotspot *vm, uint64_t pc)
{
	const struct code_heap *heap = hotspot_find_heap(vm, pc);
	if (!heap)
		return NULL;
	const uint64_t *start = segment_map_find(&vm->blob_starts, pc >> heap->segment_shift);
	struct blob *known = start ? *blob_map_find(&vm->blobs, *start) : NULL;
	bool is_known = blob_holds(known, pc);
	if (is_known && known->epoch == vm->epoch)
		return known;

	uint64_t block = find_block(vm, heap, pc);
	if (!block && is_known && !vm_is_alive(vm)) {
		known->epoch = vm->epoch;
		return known;
	}
	uint64_t known_start = is_known ? known->start : 0, known_end = is_known ? known->end : 0;
	struct blob *blob = block ? blob_in_block(vm, block) : NULL;
	if (!blob_holds(blob, pc))
		return NULL;
	if (blob->start != known_start || blob->end != known_end)
		note_segments(vm, heap, blob);
	return blob;
}

void hotspot_forget_blobs(struct hotspot *vm)
{
	map_for_each(blob_map, entry, &vm->blobs)
		blob_destroy(entry->value);
	blob_map_deinit(&vm->blobs);
	segment_map_deinit(&vm->blob_starts);
}

static size_t first_pc_from(const struct blob *blob, uint64_t pc)
{
	return COUNT_LEADING(i, blob->pcs.count, blob->code + blob->pcs.items[i].offset < pc);
}

bool hotspot_describes_call(const struct blob *blob, uint64_t pc)
{
	size_t index = first_pc_from(blob, pc);
	return index < blob->pcs.count && blob->code + blob->pcs.items[index].offset == pc;
}

/* A scope begins with its caller's offset, its method's place in the metadata, and its bci + 1. */
static uint32_t decode_scopes(struct hotspot *vm, const struct blob *blob, uint32_t offset)
{
	struct {
		uint64_t method;
		uint32_t bci;
	} scopes[INLINE_DEPTH_MAX];
	size_t count = 0;
	do {
		struct cursor c = cursor_over(blob->scopes.items, blob->scopes.count);
		struct cursor metadata = cursor_over(blob->metadata.items, blob->metadata.count);
		cursor_seek(&c, offset);
		offset = hotspot_decode_number(vm, &c);
		cursor_seek(&metadata, 8 * ((uint64_t)hotspot_decode_number(vm, &c) - 1));
		scopes[count].method = cursor_u64(&metadata);
		/* The bytecode before the first is the locking of a synchronized method. */
		uint32_t bci = hotspot_decode_number(vm, &c);
		scopes[count++].bci = bci ? bci - 1 : 0;
		if (c.failed || metadata.failed)
			return blob->frame;
	} while (offset && count < INLINE_DEPTH_MAX);
	if (offset || scopes[count - 1].method != blob->method)
		return blob->frame;

	uint32_t frame = 0;
	while (count--)
		frame = hotspot_intern_frame(vm, hotspot_find_method(vm, scopes[count].method),
					     scopes[count].bci, frame);
	return frame;
}

/*
 * Unless it is run with DebugNonSafepoints, the compiler describes only calls and safepoints. A pc
 * between those belongs to the code that leads up to the next.
 */
uint32_t hotspot_compiled_frame(struct hotspot *vm, struct blob *blob, uint64_t pc, bool is_return)
{
	size_t index = first_pc_from(blob, pc + !is_return);
	if (index == blob->pcs.count)
		return blob->frame;
	struct pc_scope *described = &blob->pcs.items[index];
	if (!described->frame)
		described->frame = decode_scopes(vm, blob, described->scope);
	return described->frame;
}
