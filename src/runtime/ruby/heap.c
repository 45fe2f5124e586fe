#include "runtime/ruby/heap.h"

#include "base/text.h"

#define TEXT_LENGTH_MAX 4096
#define VARIABLES_MAX 256
#define DATA_SIZE_MAX (4 << 20)

#define TYPE_MASK 0x1f
#define INTERNAL_TYPE_MASK 0xf01f
/* An array has this flag if its items are within it, and a string if its bytes are not. */
#define EMBEDDING_FLAG 0x2000
#define LENGTH 16

bool ruby_is(const struct ruby_heap *heap, uint64_t value, enum ruby_type type)
{
	uint64_t mask = (type & TYPE_MASK) == RUBY_INTERNAL ? INTERNAL_TYPE_MASK : TYPE_MASK;
	return value >= 4096 && value % 8 == 0 && (ruby_word(heap, value) & mask) == type;
}

uint64_t ruby_array_item(const struct ruby_heap *heap, uint64_t array, uint64_t index)
{
	enum { EMBEDDED_ITEMS = 16, ITEMS = 32 };
	if (!ruby_is(heap, array, RUBY_ARRAY))
		return 0;
	uint64_t flags = ruby_word(heap, array);
	if (flags & EMBEDDING_FLAG)
		return index < (flags >> 15 & 0x7f) ?
			       ruby_word(heap, array + EMBEDDED_ITEMS + 8 * index) :
			       0;
	return index < ruby_word(heap, array + LENGTH) ?
		       ruby_word(heap, ruby_word(heap, array + ITEMS) + 8 * index) :
		       0;
}

char *ruby_read_string(const struct ruby_heap *heap, uint64_t string)
{
	enum { BYTES = 24 };
	if (!ruby_is(heap, string, RUBY_STRING))
		return NULL;
	uint64_t flags = ruby_word(heap, string), length = ruby_word(heap, string + LENGTH);
	uint64_t bytes = string + BYTES;
	if (flags & EMBEDDING_FLAG) {
		bytes = ruby_word(heap, bytes);
	} else if (!ruby_is_at_least(heap->offsets, 3, 2)) {
		bytes = string + LENGTH;
		length = flags >> 14 & 0x1f;
	}
	if (!length || length > TEXT_LENGTH_MAX)
		return NULL;
	AUTO(mem_free) char *text = mem_alloc((size_t)length + 1, 1);
	return runtime_read(heap->process, bytes, (size_t)length, text) ? TAKE(text) : NULL;
}

/* The address of the first word among the binary's variables that passes a test, or 0. */
static uint64_t find_variable(struct ruby_heap *heap,
			      bool (*test)(struct ruby_heap *heap, uint64_t address, uint64_t word))
{
	vector_for_each(segment, &heap->process->binary->segments) {
		if (!segment->writable || segment->memory_size > DATA_SIZE_MAX)
			continue;
		size_t count = (size_t)segment->memory_size / 8;
		uint64_t start = (heap->process->bias + segment->address) / 8 * 8;
		AUTO(mem_free) uint64_t *words = mem_alloc(count + 1, 8);
		runtime_read(heap->process, start, count * 8, words);
		for (size_t i = 0; i < count; i++)
			if (words[i] && test(heap, start + 8 * i, words[i]))
				return start + 8 * i;
	}
	return 0;
}

/* The VM's main thread points back to it. */
static bool is_vm_pointer(struct ruby_heap *heap, uint64_t address, uint64_t word)
{
	if (word % 16 || word < 4096 || word >> 48)
		return false;
	uint64_t thread = ruby_word(heap, word + RUBY_VM_MAIN_THREAD);
	return thread && ruby_word(heap, thread + RUBY_THREAD_VM) == word &&
	       ruby_word(heap, thread + RUBY_THREAD_RACTOR) ==
		       ruby_word(heap, word + RUBY_VM_MAIN_THREAD - 8);
}

uint64_t ruby_find_vm_pointer(struct ruby_heap *heap)
{
	return find_variable(heap, is_vm_pointer);
}

/* An array of arrays holds a string and a symbol for each serial number: see Ruby's symbol.c. */
static char *read_symbol_in(const struct ruby_heap *heap, uint64_t symbols, uint64_t id)
{
	enum { IDS = 16, PER_ARRAY = 512, OPERATORS_END = 256, SCOPE_BITS = 4 };
	uint64_t serial = id < OPERATORS_END ? id : id >> SCOPE_BITS;
	uint64_t array = ruby_array_item(heap, ruby_word(heap, symbols + IDS), serial / PER_ARRAY);
	return ruby_read_string(heap, ruby_array_item(heap, array, serial % PER_ARRAY * 2));
}

/* The table begins with its count. The id of an operator is its character. */
static bool is_symbol_table(struct ruby_heap *heap, uint64_t address, uint64_t word)
{
	if (word < 1000 || word >> 28)
		return false;
	AUTO(mem_free) char *plus = read_symbol_in(heap, address, '+');
	return plus && text_equal(plus, "+");
}

char *ruby_read_symbol(struct ruby_heap *heap, uint64_t id)
{
	if (!heap->symbols && !heap->has_sought_symbols)
		heap->symbols = find_variable(heap, is_symbol_table);
	heap->has_sought_symbols = true;
	return heap->symbols ? read_symbol_in(heap, heap->symbols, id) : NULL;
}

/* Ruby 3.1 keeps a class's instance variables in an st_table. */
static uint64_t variable_in_table(struct ruby_heap *heap, uint64_t class, const char *name)
{
	enum { EXTENSION = 24, VARIABLES = 8, BOUND = 40, ENTRIES = 48, ENTRY_SIZE = 24 };
	uint64_t table = ruby_word(heap, ruby_word(heap, class + EXTENSION) + VARIABLES);
	uint64_t count = ruby_word(heap, table + BOUND), entry = ruby_word(heap, table + ENTRIES);
	for (uint64_t i = 0; i < MIN(count, VARIABLES_MAX); i++, entry += ENTRY_SIZE) {
		AUTO(mem_free) char *key = ruby_read_symbol(heap, ruby_word(heap, entry + 8));
		if (key && text_equal(key, name))
			return ruby_word(heap, entry + 16);
	}
	return 0;
}

/* In Ruby 3.2 only a shape names them; these two are set first, but for a class made unnamed. */
static uint64_t class_field(struct ruby_heap *heap, uint64_t class, uint16_t offset,
			    const char *variable)
{
	enum { VARIABLES = 32 };
	if (offset)
		return ruby_word(heap, class + offset);
	return ruby_is_at_least(heap->offsets, 3, 2) ?
		       ruby_word(heap, ruby_word(heap, class + VARIABLES)) :
		       variable_in_table(heap, class, variable);
}

char *ruby_read_owner(struct ruby_heap *heap, uint64_t class)
{
	const struct ruby_offsets *at = heap->offsets;
	bool is_singleton =
		ruby_is(heap, class, RUBY_CLASS) && ruby_word(heap, class) & at->singleton_flag;
	if (is_singleton)
		class = class_field(heap, class, at->class_attached, "__attached__");
	if (!ruby_is(heap, class, RUBY_CLASS) && !ruby_is(heap, class, RUBY_MODULE))
		return NULL;
	AUTO(mem_free) char *path =
		ruby_read_string(heap, class_field(heap, class, at->class_path, "__classpath__"));
	/* A class without a name may have a path such as "#<Class:0x7f...>". */
	return path && (uint8_t)*path >= 'A' ?
		       string_format("%s%c", path, is_singleton ? '.' : '#') :
		       NULL;
}
