/* Ruby's strings, symbols and classes, as they lie in the target. A value is Ruby's VALUE. */
#ifndef RUNTIME_RUBY_HEAP_H
#define RUNTIME_RUBY_HEAP_H

#include "runtime/ruby/layout.h"
#include "runtime/runtime.h"

struct ruby_heap {
	const struct ruby_offsets *offsets;
	const struct runtime_process *process;
	uint64_t symbols; /* the address of ruby_global_symbols, or 0 until it is found */
	bool has_sought_symbols;
};

/* The low bits of an object's flags. The collector's own objects add their kind. */
enum ruby_type {
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_INTERNAL = 0x1a,
	RUBY_SPECIAL_VARIABLES = RUBY_INTERNAL | 2 << 12,
	RUBY_METHOD = RUBY_INTERNAL | 6 << 12,
	RUBY_ISEQ = RUBY_INTERNAL | 7 << 12,
};

/* 0 if it cannot be read. */
static inline uint64_t ruby_word(const struct ruby_heap *heap, uint64_t address)
{
	return runtime_read_number(heap->process, address, 8);
}

bool ruby_is(const struct ruby_heap *heap, uint64_t value, enum ruby_type type);
/* 0 if it has none. */
uint64_t ruby_array_item(const struct ruby_heap *heap, uint64_t array, uint64_t index);

/* The caller frees these. They are NULL for what is not of that type, or has no name. */
char *ruby_read_string(const struct ruby_heap *heap, uint64_t string);
char *ruby_read_symbol(struct ruby_heap *heap, uint64_t id);
/* What precedes the name of one of its methods: "Store#", or for a singleton class "Store.". */
char *ruby_read_owner(struct ruby_heap *heap, uint64_t class);

/* For a stripped binary: the address of ruby_current_vm_ptr, or 0 if the VM has not started. */
uint64_t ruby_find_vm_pointer(struct ruby_heap *heap);

#endif
