/* An ELF file's unwind tables and code, on a stack of addresses within it. */
#include "fuzz.h"
#include "symbol/binary.h"
#include "unwind/unwind.h"

#define STACK 0x70000000
#define GENERATED UINT64_C(0x78000000)
#define STACK_WORDS 128
#define WALKS 48

static struct unwind_bytes section(const struct binary *binary, const char *name)
{
	struct binary_bytes bytes = { 0 };
	binary_section(binary, name, &bytes);
	return (struct unwind_bytes){ bytes.data, bytes.size, bytes.address };
}

struct world {
	struct unwind_table *table;
	struct buffer stack; /* borrowed */
};

/* Code of each kind that has no table lies after the stack. */
static void find_code(void *context, uint64_t pc, struct unwind_code *out)
{
	static const enum unwind_code_kind kinds[] = { UNWIND_CODE_ANONYMOUS,
						       UNWIND_CODE_TRAMPOLINES,
						       UNWIND_CODE_UNREADABLE };
	if (pc < STACK)
		*out = (struct unwind_code){ UNWIND_CODE_FILE, 0, STACK, 0,
					     ((struct world *)context)->table };
	else if (pc >= GENERATED)
		*out = (struct unwind_code){ kinds[pc % ARRAY_SIZE(kinds)], pc, pc + 1 };
}

/* All memory repeats the stack. */
static size_t read_memory(void *context, uint64_t address, size_t size, void *out)
{
	const struct buffer *stack = &((struct world *)context)->stack;
	size_t start = address % stack->count, count = MIN(size, stack->count - start);
	memcpy(out, stack->items + start, count);
	return count;
}

/* An address in the code, in generated code or in the stack. */
static uint64_t some_address(uint64_t *state, const struct unwind_bytes *code)
{
	uint64_t number = fuzz_random(state);
	if (number >> 60 == 0)
		return GENERATED + number % 4096;
	return number >> 63 ? code->address + number % code->size :
			      STACK + 8 * (number % STACK_WORDS);
}

static void walk_about(const struct unwind_sections *sections)
{
	/* The same walks for every input, so that only the input accounts for new coverage. */
	uint64_t state = 0;
	AUTO(unwind_table_release) struct unwind_table *table = unwind_table_create(sections);
	const struct arch_info *info = arch_info(sections->arch);
	AUTO(vector_deinit) struct buffer stack = { 0 };
	for (int i = 0; i < STACK_WORDS; i++)
		buffer_append_le(&stack, some_address(&state, sections->code), info->word_size);

	struct world world = { table, stack };
	for (int i = 0; i < WALKS; i++) {
		struct registers registers = { sections->arch, i % 2 ? UINT32_MAX : 0 };
		for (size_t number = 0; number < REGISTER_COUNT; number++)
			registers.values[number] = some_address(&state, sections->code);
		registers_set(&registers, info->stack_pointer, STACK);
		registers.pc = i % 7 ? sections->code->address +
					       fuzz_random(&state) % sections->code->size :
				       GENERATED + i;
		struct unwind_frame frames[32];
		size_t count;
		unwind_walk(&(struct unwind_space){ find_code, i % 4 < 2 ? NULL : read_memory,
						    &world, read_memory },
			    &(struct unwind_thread){ &registers, stack.items, stack.count }, frames,
			    ARRAY_SIZE(frames), &count);
		if (!count || count > ARRAY_SIZE(frames))
			abort();
		uint64_t start, end;
		unwind_table_function_range(table, registers.pc, &start, &end);
		unwind_table_is_root(table, registers.pc);
	}
}

void fuzz_unwind(const uint8_t *data, size_t size)
{
	AUTO(binary_release) struct binary *binary = NULL;
	if (error_discard(binary_open_memory(data, size, "input", &binary)) || !binary->arch)
		return;
	struct unwind_sections sections = {
		.arch = binary->arch,
		.entry = binary->entry_address + binary->entry_is_thumb,
		.eh_frame = section(binary, ".eh_frame"),
		.eh_frame_hdr = section(binary, ".eh_frame_hdr"),
		.debug_frame = section(binary, ".debug_frame"),
		.arm_exidx = section(binary, ".ARM.exidx"),
		.arm_extab = section(binary, ".ARM.extab"),
		.gopclntab = section(binary, ".gopclntab"),
		.code = { section(binary, ".text") },
	};
	if (sections.code->size)
		walk_about(&sections);
}
