#include "world.h"

#include "unwind/rule.h"

static void append_entry(struct buffer *section, const struct buffer *body)
{
	buffer_append_le(section, body->count, 4);
	buffer_append(section, body->items, body->count);
}

static void add_cie(struct world *world)
{
	const struct arch_info *info = arch_info(world->sections.arch);
	uint8_t column = abi_of(world->sections.arch).return_register;
	bool pushes = info->link_register == REGISTER_NONE;
	const uint8_t bytes[] = {
		0,
		0,
		0,
		0,
		1,
		'z',
		'R',
		0,
		1,
		0x80 - info->word_size,
		column,
		1,
		0x1b,
		0x0c,
		info->stack_pointer,
		pushes ? info->word_size : 0,
		pushes ? 0x80 | column : 0,
		pushes,
	};
	AUTO(vector_deinit) struct buffer body = { 0 };
	buffer_append(&body, bytes, sizeof(bytes));
	append_entry(&world->eh_frame, &body);
}

void add_fde(struct world *world, uint64_t start, const uint8_t *instructions, size_t size)
{
	size_t offset = world->eh_frame.count;
	AUTO(vector_deinit) struct buffer body = { 0 };
	buffer_append_le(&body, offset + 4, 4);
	buffer_append_le(&body, start - (EH_FRAME + offset + 8), 4);
	buffer_append_le(&body, 0x100, 4);
	buffer_append_le(&body, 0, 1);
	buffer_append(&body, instructions, size);
	append_entry(&world->eh_frame, &body);
}

void add_exidx(struct world *world, uint64_t start, uint32_t word)
{
	buffer_append_le(&world->exidx, (start - EXIDX - world->exidx.count) & INT32_MAX, 4);
	buffer_append_le(&world->exidx, word, 4);
}

void put_code(struct world *world, uint64_t address, const uint8_t *bytes, size_t size)
{
	memcpy(world->text + (address - TEXT), bytes, size);
}

static void put_le(uint8_t *bytes, uint64_t value, unsigned int size)
{
	for (unsigned int i = 0; i < size; i++)
		bytes[i] = value >> 8 * i;
}

void put_words(struct world *world, uint64_t address, unsigned int width, const uint32_t *words)
{
	for (; *words; words++, address += width)
		put_le(world->text + (address - TEXT), *words, width);
}

void put_call(struct world *world, uint64_t address, uint64_t target)
{
	uint8_t *end = world->text + (address - TEXT);
	uint32_t distance = target - address;
	if (world->sections.arch == ARCH_ARM64)
		put_le(end - 4,
		       target ? 0x94000000 | ((distance + 4) >> 2 & 0x3ffffff) : 0xd63f0000, 4);
	else if (world->sections.arch == ARCH_ARM)
		put_le(end - 4, target ? 0xeb000000 | ((distance - 4) >> 2 & 0xffffff) : 0xe12fff30,
		       4);
	else if (target)
		put_le(end - 5, 0xe8 | (uint64_t)distance << 8, 5);
	else
		put_le(end - 2, 0xd0ff, 2);
}

void put_stack(struct world *world, size_t index, uint64_t value)
{
	unsigned int size = arch_info(world->sections.arch)->word_size;
	put_le(world->stack + index * size, value, size);
}

void set_register(struct world *world, unsigned int number, uint64_t value)
{
	registers_set(&world->registers, number, value);
}

void world_init(struct world *world, enum arch arch)
{
	*world = (struct world){
		.sections = { .arch = arch, .code = { { world->text, TEXT_SIZE, TEXT } } },
		.stack_size = STACK_SIZE,
		.capacity = ARRAY_SIZE(world->frames),
		.registers.arch = arch,
	};
	uint32_t trap = arch == ARCH_ARM ? 0xe7fddefe : arch == ARCH_ARM64 ? 0 : 0xcccccccc;
	for (size_t at = 0; at < TEXT_SIZE; at += 4)
		put_le(world->text + at, trap, 4);
	memset(world->stack, 0x11, STACK_SIZE);
	add_cie(world);
	add_fde(world, ROOT, (const uint8_t[]){ 0x07, abi_of(arch).return_register }, 2);
	put_call(world, ROOT_RETURN, 0);
}

void world_deinit(struct world *world)
{
	vector_deinit(&world->eh_frame);
	vector_deinit(&world->exidx);
	vector_deinit(&world->gopclntab);
}

static void find_code(void *context, uint64_t pc, struct unwind_code *out)
{
	struct world *world = context;
	if (pc - AT(TEXT) < TEXT_SIZE)
		*out = (struct unwind_code){ UNWIND_CODE_FILE, AT(TEXT), AT(TEXT) + TEXT_SIZE, BIAS,
					     world->table };
	else if (pc - JIT < 0x10000)
		*out = (struct unwind_code){ UNWIND_CODE_ANONYMOUS, JIT, JIT + 0x10000 };
	else if (pc - UNREADABLE < 0x10000)
		*out = (struct unwind_code){ UNWIND_CODE_UNREADABLE, UNREADABLE,
					     UNREADABLE + 0x10000 };
}

static size_t read_memory(void *context, uint64_t address, size_t size, void *out)
{
	const struct world *world = context;
	if (address - OTHER_STACK >= STACK_SIZE)
		return 0;
	size = MIN(size, OTHER_STACK + STACK_SIZE - address);
	memcpy(out, world->other_stack + (address - OTHER_STACK), size);
	return size;
}

enum stack_end world_walk(struct world *world, uint64_t pc)
{
	/* Copies of exactly their size, so that a sanitizer sees any read past them. */
	const struct buffer *buffers[] = { &world->eh_frame, &world->exidx, &world->gopclntab };
	struct unwind_sections sections = world->sections;
	struct unwind_bytes *parts[] = { &sections.eh_frame, &sections.arm_exidx,
					 &sections.gopclntab };
	void *copies[3] = { 0 };
	for (size_t i = 0; i < 3; i++) {
		if (buffers[i]->count)
			copies[i] = mem_copy(buffers[i]->items, buffers[i]->count);
		*parts[i] = (struct unwind_bytes){ copies[i], buffers[i]->count,
						   EH_FRAME + 0x1000 * i };
	}
	AUTO(mem_free) uint8_t *stack = mem_copy(world->stack, world->stack_size);
	world->table = unwind_table_create(&sections);
	world->registers.pc = pc;
	set_register(world, arch_info(sections.arch)->stack_pointer, STACK);
	struct unwind_space space = { find_code, read_memory, world, read_memory };
	struct unwind_thread thread = { &world->registers, stack, world->stack_size,
					.precise = world->precise };

	/* The second walk runs on cached rules, and must agree. */
	size_t count;
	enum stack_end end = unwind_walk(&space, &thread, world->frames, world->capacity, &count);
	assert_int_equal(
		unwind_walk(&space, &thread, world->frames, world->capacity, &world->count), end);
	assert_int_equal(world->count, count);
	unwind_table_destroy(TAKE(world->table));
	for (size_t i = 0; i < 3; i++)
		free(copies[i]);
	return end;
}
