#include "runtime/runtime.h"

#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"

#include "base/text.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtimes[] = {
	&hotspot_runtime,
	&python_runtime,
	&v8_runtime,
	&ruby_runtime,
	&php_runtime,
	&go_runtime, /* last, as a Go program may have another runtime linked in */
	NULL,
};

const struct runtime *runtime_named(const char *name)
{
	static const struct runtime unknown;
	for (const struct runtime *const *each = runtimes; *each; each++)
		if (text_equal((*each)->name, name))
			return *each;
	return &unknown;
}

static const struct runtime_clue *find_among(const struct runtime_clue *clue, const char *function)
{
	for (; clue && clue->prefix; clue++)
		if (text_starts_with(function, clue->prefix))
			return clue;
	return NULL;
}

const struct runtime_clue *runtime_find_clue(const struct runtime *language, const char *function)
{
	if (language)
		return find_among(language->language_clues, function);
	const struct runtime_clue *clue = NULL;
	for (const struct runtime *const *each = runtimes; *each && !clue; each++)
		clue = find_among((*each)->native_clues, function);
	return clue;
}

void runtime_functions_deinit(struct runtime_functions *functions)
{
	vector_deinit(&functions->list);
	runtime_function_map_deinit(&functions->ids);
	string_table_deinit(&functions->strings);
}

bool runtime_read(const struct runtime_process *process, uint64_t address, size_t size, void *out)
{
	if (process->read_memory(process->context, process->pid, address, size, out) == size)
		return true;
	memset(out, 0, size);
	return false;
}

uint64_t runtime_read_number(const struct runtime_process *process, uint64_t address, size_t size)
{
	uint64_t number = 0;
	runtime_read(process, address, MIN(size, sizeof(number)), &number);
	return le64toh(number);
}

uint32_t runtime_intern_function(const struct runtime_process *process, const char *name,
				 const char *file, uint32_t line)
{
	struct runtime_functions *functions = process->functions;
	struct runtime_function function = { string_intern(&functions->strings, name),
					     string_intern(&functions->strings, file), line,
					     process->origin };
	uint32_t *id = runtime_function_map_insert(&functions->ids, function, NULL);
	if (!*id) {
		vector_push(&functions->list, function);
		*id = (uint32_t)functions->list.count;
	}
	return *id;
}

void runtime_report(struct runtime_process *process, const char *format, ...)
{
	if (process->problem)
		return;
	va_list arguments;
	va_start(arguments, format);
	process->problem = string_vformat(format, arguments);
	va_end(arguments);
}

bool runtime_stack_word(const struct unwind_bytes *stack, uint64_t address, size_t size,
			uint64_t *out)
{
	struct cursor c = cursor_over(stack->data, stack->size);
	cursor_seek(&c, address - stack->address);
	*out = cursor_word(&c, (unsigned int)size);
	return !c.failed;
}

uint64_t runtime_register(const struct runtime_sample *sample, unsigned int x86_64,
			  unsigned int arm64)
{
	const struct registers *registers = sample->raw->registers;
	unsigned int number = registers && registers->arch == ARCH_ARM64 ? arm64 : x86_64;
	return registers && registers_has(registers, number) ? registers->values[number] : 0;
}

uint32_t runtime_native_frame_at(const struct runtime_sample *sample, uint64_t address)
{
	/* A frame lies between its stack pointer and its caller's, on whichever stack that is. */
	uint32_t below = UINT32_MAX;
	for (uint32_t i = 0; i < sample->native_count; i++) {
		uint64_t stack_pointer = sample->native[i].stack_pointer;
		if (stack_pointer > address && below != UINT32_MAX)
			return below;
		if (stack_pointer && stack_pointer <= address)
			below = i;
	}
	return below == UINT32_MAX ? 0 : (uint32_t)sample->native_count;
}
