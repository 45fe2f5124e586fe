/* The layouts are those of method.hpp, constMethod.hpp and constantPool.hpp in HotSpot. */
#include "runtime/hotspot/methods.h"

#include "base/text.h"

#define HAS_LINE_TABLE 1
#define CONST_METHOD_ROOM 128
#define SYMBOL_LENGTH_MAX 1024

uint32_t hotspot_decode_number(const struct hotspot *vm, struct cursor *c)
{
	/* Since Java 20 no byte of it is 0. */
	uint32_t excluded = vm->layout.version >= 20, sum = 0;
	for (unsigned int i = 0; i < 5; i++) {
		uint8_t byte = cursor_u8(c);
		sum += (byte - excluded) << (6 * i);
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t decode_difference(const struct hotspot *vm, struct cursor *c)
{
	uint32_t zigzag = hotspot_decode_number(vm, c);
	return zigzag >> 1 ^ -(zigzag & 1);
}

static bool append_symbol(const struct hotspot *vm, uint64_t symbol, struct buffer *out)
{
	char text[SYMBOL_LENGTH_MAX];
	size_t length = MIN((size_t)vm_field(vm, symbol, VM_SYMBOL_LENGTH, 2), sizeof(text));
	/* Java's own form of UTF-8 has no NUL. */
	if (!length ||
	    !runtime_read(vm->process, symbol + vm->layout.of[VM_SYMBOL_BODY], length, text) ||
	    memchr(text, 0, length))
		return false;
	buffer_append(out, text, length);
	return true;
}

static uint64_t pool_symbol(const struct hotspot *vm, uint64_t pool, uint64_t index)
{
	return runtime_read_pointer(vm->process, pool + vm->layout.of[VM_POOL_SIZEOF] + 8 * index);
}

bool hotspot_append_class_name(const struct hotspot *vm, uint64_t class, struct buffer *out)
{
	size_t start = out->count;
	if (!append_symbol(vm, vm_pointer(vm, class, VM_CLASS_NAME), out))
		return false;
	/* A generated class ends with its address or number, which differ from run to run. */
	char *name = buffer_text(out) + start, *lambda = strstr(name, "$$Lambda");
	const char *end = lambda ? lambda + strlen("$$Lambda") : strstr(name, "+0x");
	if (end)
		out->count = start + (size_t)(end - name);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

/* The package's folder and the file, as in "java/util/HashMap.java". Generated classes have none.
 */
static void append_source_file(const struct hotspot *vm, uint64_t pool, struct buffer *out)
{
	uint64_t class = vm_pointer(vm, pool, VM_POOL_CLASS);
	uint64_t index = vm_field(vm, pool, VM_POOL_SOURCE_FILE, 2) ?:
				 vm_field(vm, class, VM_CLASS_SOURCE_FILE, 2);
	if (!index || !append_symbol(vm, vm_pointer(vm, class, VM_CLASS_NAME), out))
		return;
	while (out->count && out->items[out->count - 1] != '/')
		out->count--;
	if (!append_symbol(vm, pool_symbol(vm, pool, index), out))
		out->count = 0;
}

/* A step is one byte, with 5 bits for the bytecode and 3 for the line; or 0xff and two numbers. */
static void read_lines(const struct hotspot *vm, uint64_t end, struct java_method *method)
{
	AUTO(vector_deinit) struct buffer table = { 0 };
	vm_copy(vm, method->bytecode + method->bytecode_size, end, &table);
	struct cursor c = cursor_over(table.items, table.count);
	struct line_start at = { 0 };
	for (uint8_t step; (step = cursor_u8(&c)) && method->lines.count <= UINT16_MAX;) {
		at.bci += step == 0xff ? decode_difference(vm, &c) : step >> 3U;
		at.line += step == 0xff ? decode_difference(vm, &c) : step & 7U;
		vector_push(&method->lines, at);
	}
	if (c.failed)
		method->lines.count = 0;
}

/* Also copies the ConstMethod. A class and its pool point at each other, which chance does not. */
static bool read_identity(const struct hotspot *vm, uint64_t address, uint8_t *room,
			  struct method_identity *out)
{
	size_t size = (size_t)MIN(vm->layout.of[VM_CONST_SIZEOF], CONST_METHOD_ROOM);
	memset(room, 0, CONST_METHOD_ROOM);
	out->constants = vm_pointer(vm, address, VM_METHOD_CONST);
	if (!out->constants || !runtime_read(vm->process, out->constants, size, room))
		return false;
	struct cursor copy = cursor_over(room, size);
	uint64_t pool = vm_copied_field(vm, copy, VM_CONST_POOL, 8);
	uint64_t class = vm_pointer(vm, pool, VM_POOL_CLASS);
	/* An agent that redefines the class gives it another pool, and old methods run on. */
	if (!class || vm_pointer(vm, vm_pointer(vm, class, VM_CLASS_POOL), VM_POOL_CLASS) != class)
		return false;
	out->name = pool_symbol(vm, pool, vm_copied_field(vm, copy, VM_CONST_NAME, 2));
	out->class_name = vm_pointer(vm, class, VM_CLASS_NAME);
	/* The first half of the word also counts references, which come and go. */
	unsigned int hash_offset = vm->layout.of[VM_SYMBOL_LENGTH] ? 2 : 4;
	out->class_name_head = runtime_read_number(vm->process, out->class_name + hash_offset, 4);
	return out->class_name_head;
}

static bool read_method(const struct hotspot *vm, struct cursor copy, struct java_method *method)
{
	AUTO(vector_deinit) struct buffer name = { 0 }, file = { 0 };
	uint64_t pool = vm_copied_field(vm, copy, VM_CONST_POOL, 8);
	uint64_t constants = method->identity.constants;
	if (!hotspot_append_class_name(vm, vm_pointer(vm, pool, VM_POOL_CLASS), &name))
		return false;
	buffer_append_text(&name, ".");
	if (!append_symbol(vm, method->identity.name, &name))
		return false;
	append_source_file(vm, pool, &file);

	method->bytecode = constants + vm->layout.of[VM_CONST_SIZEOF];
	method->bytecode_size = vm_copied_field(vm, copy, VM_CONST_CODE_SIZE, 2);
	if (vm_copied_field(vm, copy, VM_CONST_FLAGS, 2) & HAS_LINE_TABLE)
		read_lines(vm, constants + 8 * vm_copied_field(vm, copy, VM_CONST_WORDS, 4),
			   method);
	/* A class file does not say where a method is declared, and its first line is the nearest.
	 */
	method->function =
		runtime_intern_function(vm->process, buffer_text(&name), buffer_text(&file),
					method->lines.count ? method->lines.items[0].line : 0);
	return true;
}

const struct java_method *hotspot_find_method(struct hotspot *vm, uint64_t address)
{
	if (!address || address % 8)
		return NULL;
	struct java_method *known = java_method_map_find(&vm->methods, address);
	if (known && known->epoch == vm->epoch)
		return known;

	uint8_t room[CONST_METHOD_ROOM];
	struct java_method method = { .epoch = vm->epoch };
	bool found = read_identity(vm, address, room, &method.identity);
	if (known && (found ? !memcmp(&known->identity, &method.identity, sizeof(method.identity)) :
			      !vm_is_alive(vm))) {
		known->epoch = vm->epoch;
		return known;
	}
	if (known) {
		vector_deinit(&known->lines);
		java_method_map_remove(&vm->methods, address);
	}
	if (!found || !read_method(vm, cursor_over(room, sizeof(room)), &method))
		return NULL;
	known = java_method_map_insert(&vm->methods, address, NULL);
	*known = method;
	return known;
}

void hotspot_forget_methods(struct hotspot *vm)
{
	map_for_each(java_method_map, entry, &vm->methods)
		vector_deinit(&entry->value.lines);
	java_method_map_deinit(&vm->methods);
	vector_deinit(&vm->frames);
	java_frame_map_deinit(&vm->frame_ids);
}

/* The table is in no order. */
static uint32_t line_of(const struct java_method *method, uint32_t bci)
{
	struct line_start best = { 0 };
	if (bci >= method->bytecode_size)
		return 0;
	vector_for_each(start, &method->lines)
		if (start->bci <= bci && start->bci >= best.bci)
			best = *start;
	return best.line;
}

static uint32_t intern(struct hotspot *vm, struct java_frame frame)
{
	uint32_t *id = java_frame_map_insert(&vm->frame_ids, frame, NULL);
	if (!*id) {
		vector_push(&vm->frames, frame);
		*id = (uint32_t)vm->frames.count;
	}
	return *id;
}

uint32_t hotspot_intern_frame(struct hotspot *vm, const struct java_method *method, uint32_t bci,
			      uint32_t caller)
{
	uint32_t function = method ? method->function :
				     runtime_intern_function(vm->process, UNKNOWN_METHOD, "", 0);
	return intern(vm,
		      (struct java_frame){ function, method ? line_of(method, bci) : 0, caller });
}

uint32_t hotspot_intern_label(struct hotspot *vm, const char *label)
{
	return intern(vm,
		      (struct java_frame){ runtime_intern_function(vm->process, label, "", 0) });
}
