#include "tests/runtime/python_process.h"

#include "capture/frames/reader.h"

#define PTHREAD UINT64_C(0x7f3400000640)
#define EVALUATOR 0x5000
/* Where the two calls of the evaluator keep their _PyCFrame, or their entry frame. */
#define INNER_ENTRY (INVENTED_STACK + 64)
#define OUTER_ENTRY (INVENTED_STACK + 576)
#define STACK_SIZE 1024

/* The end of the heap serves as the C stack too. */
static uint8_t *bytes_at(struct invented_python *python, uint64_t address, size_t size)
{
	if (size <= STACK_SIZE && address - INVENTED_STACK <= STACK_SIZE - size)
		return python->heap + sizeof(python->heap) - STACK_SIZE +
		       (address - INVENTED_STACK);
	if (size <= sizeof(python->heap) && address - INVENTED_HEAP <= sizeof(python->heap) - size)
		return python->heap + (address - INVENTED_HEAP);
	return NULL;
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, size_t size, void *out)
{
	const uint8_t *bytes = bytes_at(context, address, size);
	if (bytes && size)
		memcpy(out, bytes, size);
	return bytes ? size : 0;
}

void invented_python_put(struct invented_python *python, uint64_t address, uint64_t value,
			 size_t size)
{
	uint8_t *bytes = bytes_at(python, address, size);
	if (bytes)
		memcpy(bytes, &value, size);
}

#define PUT(address, value) invented_python_put(python, address, value, 8)
#define LAYOUT (&python->detected.layout)

static uint64_t allocate(struct invented_python *python, size_t size)
{
	uint64_t address = INVENTED_HEAP + python->used;
	python->used += (size + 15) / 16 * 16;
	return address;
}

static uint64_t add_text(struct invented_python *python, const char *text)
{
	uint64_t address = allocate(python, strlen(text) + 1);
	memcpy(bytes_at(python, address, 1), text, strlen(text) + 1);
	return address;
}

/* There is room before it for the pointers to a managed dictionary. */
static uint64_t add_object(struct invented_python *python, uint64_t type, size_t size)
{
	uint64_t object = allocate(python, 32 + size) + 32;
	invented_python_put(python, object + (LAYOUT->free_threaded ? 12 : 0), 1, 4);
	PUT(object + LAYOUT->object_size - 8, type);
	return object;
}

static uint64_t add_type(struct invented_python *python, const char *name)
{
	uint64_t type = add_object(python, 0, 928);
	PUT(type + LAYOUT->object_size + 8, add_text(python, name));
	return type;
}

struct types {
	uint64_t code, str, bytes;
};

/* `text` is in Latin-1. */
static uint64_t add_str(struct invented_python *python, const struct types *types, const char *text)
{
	enum { ONE_BYTE = 1, COMPACT = 8, ASCII = 16 };
	bool is_ascii = !strchr(text, '\xf6');
	size_t header = is_ascii ? LAYOUT->ascii_size : LAYOUT->unicode_size;
	uint64_t str = add_object(python, types->str, header);
	python->used = (size_t)(str + header - INVENTED_HEAP);
	add_text(python, text);
	PUT(str + LAYOUT->object_size, strlen(text));
	PUT(str + LAYOUT->object_size + 16, (uint64_t)(ONE_BYTE | COMPACT | (is_ascii ? ASCII : 0))
						    << (LAYOUT->free_threaded ? 8 : 2));
	return str;
}

/* Its first two bytes of bytecode are on its first line, and the next eight on its second. */
static uint64_t add_frame(struct invented_python *python, const struct types *types,
			  const char *name, const char *file, uint32_t line, uint64_t caller)
{
	const struct python_layout *layout = LAYOUT;
	uint64_t table = add_object(python, types->bytes, layout->object_size + 24);
	PUT(table + layout->object_size, layout->minor <= 9 ? 2 : 4);
	PUT(table + layout->object_size + 16, layout->minor <= 9  ? 0x0102 :
					      layout->minor == 10 ? 0x01080002 :
								    0x02eb00e8);
	uint64_t code = python->inner_code = add_object(python, types->code, 256);
	python->inner_name = add_str(python, types, name);
	PUT(code + layout->name, python->inner_name);
	PUT(code + layout->file, add_str(python, types, file));
	PUT(code + layout->lines, table);
	invented_python_put(python, code + layout->first_line, line, 4);

	uint64_t frame = allocate(python, layout->locals + 8);
	PUT(frame + layout->code, code);
	PUT(frame + layout->caller, caller);
	PUT(frame + layout->instruction, layout->minor >= 11 ? code + layout->bytecode + 4 : 4);
	return frame;
}

/* An instance with a dictionary of one entry. */
static uint64_t add_thread_object(struct invented_python *python, const struct types *types)
{
	const struct python_layout *layout = LAYOUT;
	uint64_t type = add_type(python, "Thread"), keys = allocate(python, 96);
	uint64_t thread = add_object(python, type, 64);
	uint64_t dict = add_object(python, add_type(python, "dict"), 64);
	PUT(dict + layout->object_size + 16, keys);
	uint64_t entry = keys + 40;
	if (layout->minor <= 10) {
		PUT(type + 288, 16);
		PUT(thread + 16, dict);
		PUT(keys + 8, 8);
		PUT(keys + 32, 1);
		entry = keys + 56;
	} else {
		PUT(thread - (layout->free_threaded ? 8 : 24), dict);
		PUT(keys + 8, 0x010303);
		PUT(keys + 24, 1);
	}
	PUT(entry, add_str(python, types, "_name"));
	PUT(entry + 8, add_str(python, types, "w\xf6rker"));
	return thread;
}

static uint64_t add_entry(struct invented_python *python, uint64_t address, uint64_t caller)
{
	if (LAYOUT->minor < 12)
		return caller;
	invented_python_put(python, address + LAYOUT->entry_mark, 3, 1);
	PUT(address + LAYOUT->caller, caller);
	return address;
}

static void add_frames(struct invented_python *python)
{
	const struct python_layout *layout = LAYOUT;
	struct types types = { add_type(python, "code"), add_type(python, "str"),
			       add_type(python, "bytes") };
	uint64_t start = add_frame(python, &types, "_bootstrap", "/lib/threading.py", 1,
				   add_entry(python, OUTER_ENTRY + 64, 0));
	PUT(start + layout->locals, add_thread_object(python, &types));
	uint64_t outer = add_frame(python, &types, "outer", "app.py", 10, start);
	python->inner_frame = add_frame(python, &types, "inner", "app.py", 20,
					add_entry(python, INNER_ENTRY + 64, outer));
	if (layout->minor == 11) {
		invented_python_put(python, start + layout->entry_mark, 1, 1);
		invented_python_put(python, python->inner_frame + layout->entry_mark, 1, 1);
	}
	if (layout->cframe)
		PUT(python->state + layout->cframe, INNER_ENTRY);
	if (layout->outer_cframe) {
		PUT(INNER_ENTRY + layout->outer_cframe, OUTER_ENTRY);
		PUT(OUTER_ENTRY + layout->outer_cframe, OUTER_ENTRY + 32);
	}
	bool is_in_cframe = layout->minor == 11 || layout->minor == 12;
	PUT((is_in_cframe ? INNER_ENTRY : python->state) + layout->frame, python->inner_frame);
}

/* Another thread's state comes first in the list. */
static void add_threads(struct invented_python *python)
{
	const struct python_layout *layout = LAYOUT;
	uint64_t runtime = python->detected.runtime = allocate(python, 1400);
	uint64_t interpreter = allocate(python, 400), other = allocate(python, 192);
	python->state = allocate(python, 192);
	python->gil = layout->minor >= 12 ? allocate(python, 224) : runtime + layout->gil;
	if (layout->minor >= 12)
		PUT(interpreter + layout->gil, python->gil);
	PUT(python->gil + python_gil_holder(layout), python->state);
	PUT(python->gil + python_gil_locked(layout), 1);
	PUT(runtime + layout->interpreters, interpreter);
	PUT(interpreter + layout->threads, other);
	PUT(other + layout->pthread, PTHREAD + (8 << 20));
	PUT(other + layout->next_thread, python->state);
	PUT(python->state + layout->pthread, PTHREAD);
	PUT(python->state + layout->interpreter, interpreter);
}

static struct python_layout layout_numbered(unsigned int number)
{
	if (python_known_layout(8 + number))
		return *python_known_layout(8 + number);
	struct python_layout layout = *python_known_layout(12);
	layout.minor = 14;
	layout.cframe = 0;
	layout.frame = 72;
	if (number == INVENTED_LAYOUTS - 1) {
		layout.free_threaded = true;
		layout.bytecode_copies = 144;
		layout.object_size = 32;
		layout.ascii_size = 56;
		layout.unicode_size = 72;
	}
	return layout;
}

struct invented_python *invented_python_create(unsigned int layout)
{
	struct invented_python *python = NEW(struct invented_python);
	python->detected =
		(struct python_binary){ layout_numbered(layout), .evaluator = { EVALUATOR, 256 } };
	add_threads(python);
	add_frames(python);
	python->binary = (struct binary){ .arch = ARCH_X86_64, .word_size = 8 };
	python->process = (struct runtime_process){ .binary = &python->binary,
						    .read_memory = read_memory,
						    .context = python,
						    .functions = &python->functions };
	python->instance = python_runtime.attach(&python->detected, &python->process);
	return python;
}

void invented_python_destroy(struct invented_python *python)
{
	python_runtime.detach(python->instance);
	free(python->process.program);
	free(python->process.problem);
	runtime_functions_deinit(&python->functions);
	vector_deinit(&python->stack.frames);
	free(python);
}

static uint64_t load(void *context, uint64_t address, size_t size)
{
	uint64_t value = 0;
	read_memory(context, 0, address, size, &value);
	return value;
}

void invented_python_sample(struct invented_python *python,
			    void (*meanwhile)(struct invented_python *python))
{
	static const struct unwind_frame native[] = { { 1, INVENTED_STACK },
						      { 2, INVENTED_STACK + 256 },
						      { 3, INVENTED_STACK + 512 },
						      { 4, INVENTED_STACK + 768 } };
	static const uint64_t addresses[] = { EVALUATOR + 8, 0, EVALUATOR + 16, 0 };
	AUTO(mem_free) struct frame_machine *machine = NEW(struct frame_machine);
	frame_machine_start(machine, PTHREAD + 0x2e0, INVENTED_TID, 0);
	frame_machine_run(machine, python->process.program, load, python);
	if (meanwhile)
		meanwhile(python);

	struct raw_stack raw = { .reading = machine->words,
				 .reading_count = (uint32_t)machine->count };
	struct runtime_sample sample = {
		.tid = INVENTED_TID,
		.name = python->known_name,
		.raw = &raw,
		.stack = { bytes_at(python, INVENTED_STACK, STACK_SIZE), STACK_SIZE,
			   INVENTED_STACK },
		.native = native,
		.native_count = ARRAY_SIZE(native),
		.addresses = addresses,
		.is_whole = true,
	};
	vector_deinit(&python->stack.frames);
	python->stack = (struct runtime_stack){ 0 };
	python_runtime.read_stack(python->instance, &sample, &python->stack);
}
