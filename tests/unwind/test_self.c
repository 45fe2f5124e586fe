/* This process's own stack and tables, against the return addresses that the compiler knows. */
#include <fcntl.h>
#include <link.h>
#include <ucontext.h>

#include "../unit.h"
#include "symbol/binary.h"
#include "unwind/unwind.h"

#define DEPTH 20

struct loaded {
	struct binary *binary;
	struct unwind_code code;
};

struct self {
	VECTOR(struct loaded) objects;
	uint64_t returns[DEPTH];
	struct unwind_frame frames[256];
	size_t count;
	enum stack_end end;
};

static struct unwind_bytes section(const struct binary *binary, const char *name)
{
	struct binary_bytes bytes = { 0 };
	binary_section(binary, name, &bytes);
	return (struct unwind_bytes){ bytes.data, bytes.size, bytes.address };
}

static int add_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct self *self = context;
	AUTO(fd_close) int fd =
		open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", O_RDONLY);
	struct binary *binary;
	if (fd < 0 || error_discard(binary_open(fd, "self", &binary)))
		return 0;
	struct unwind_sections sections = { .arch = binary->arch,
					    .eh_frame = section(binary, ".eh_frame"),
					    .eh_frame_hdr = section(binary, ".eh_frame_hdr") };
	const struct binary_segment *last = vector_last(&binary->segments);
	vector_push(&self->objects,
		    { binary,
		      { UNWIND_CODE_FILE, info->dlpi_addr + binary->segments.items->address,
			info->dlpi_addr + last->address + last->memory_size, info->dlpi_addr,
			unwind_table_create(&sections) } });
	return 0;
}

static void find_code(void *context, uint64_t pc, struct unwind_code *out)
{
	const struct self *self = context;
	vector_for_each(object, &self->objects)
		if (pc >= object->code.start && pc < object->code.end)
			*out = object->code;
}

static __attribute__((noinline)) void walk_from_here(struct self *self)
{
	struct registers registers = { .arch = ARCH_HOST };
#ifdef __x86_64__
	ucontext_t context;
	getcontext(&context);
	registers.pc = context.uc_mcontext.gregs[REG_RIP];
	registers_set(&registers, 3, context.uc_mcontext.gregs[REG_RBX]);
	registers_set(&registers, 6, context.uc_mcontext.gregs[REG_RBP]);
	registers_set(&registers, 7, context.uc_mcontext.gregs[REG_RSP]);
#endif
	struct unwind_thread thread = { &registers, (const uint8_t *)(uintptr_t)registers.values[7],
					1 << 20 };
	self->end = unwind_walk(&(struct unwind_space){ find_code, NULL, self }, &thread,
				self->frames, ARRAY_SIZE(self->frames), &self->count);
}

static __attribute__((noinline)) void descend(struct self *self, int depth)
{
	self->returns[depth] = (uintptr_t)__builtin_return_address(0);
	if (depth)
		descend(self, depth - 1);
	else
		walk_from_here(self);
	__asm__ volatile("" ::: "memory");
}

TEST(own_stack_and_functions)
{
#ifndef __x86_64__
	print_message("it takes its registers as x86-64 has them\n");
	skip();
#endif
	struct self self = { 0 };
	dl_iterate_phdr(add_object, &self);
	descend(&self, DEPTH - 1);
	assert_int_equal(self.end, STACK_WHOLE);
	assert_in_range(self.count, DEPTH + 4, ARRAY_SIZE(self.frames));
	for (size_t i = 0; i < DEPTH; i++)
		assert_int_equal(self.frames[i + 2].pc, self.returns[i]);

	struct unwind_code code = { 0 };
	uint64_t address = (uintptr_t)find_code, start, end;
	find_code(&self, address, &code);
	assert_true(unwind_table_function_range(code.table, address + 5 - code.bias, &start, &end));
	assert_int_equal(start, address - code.bias);
	assert_false(unwind_table_function_range(code.table, 1, &start, &end));
	vector_for_each(object, &self.objects) {
		unwind_table_destroy(object->code.table);
		binary_destroy(object->binary);
	}
	vector_deinit(&self.objects);
}

RUN_TESTS(cmocka_unit_test(own_stack_and_functions))
