/*
 * The readers of V8, Ruby and PHP, on invented heaps. Each heap holds a sound stack, and the input
 * is a list of words to spoil. If it spoils none, the stack must come out right.
 */
#include "base/cursor.h"
#include "base/text.h"
#include "capture/frames/reader.h"
#include "fuzz.h"
#include "runtime/php/layout.h"
#include "runtime/php/php.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/layout.h"
#include "runtime/v8/v8.h"

#define BASE 0x10000
#define HEAP_WORDS 1024
#define THREAD_ID 0x7000000
#define PID 7

struct heap {
	uint64_t words[HEAP_WORDS];
	size_t used;
	uint64_t stack; /* its address */
	struct unwind_frame native[5];
	uint64_t addresses[5];
	union {
		struct v8_layout v8;
		struct ruby_layout ruby;
		struct php_layout php;
	} layout;
};

/* Objects are aligned to 16 bytes, and a word may be given by its offset: [AT(24)] = ... */
static uint64_t put_bytes(struct heap *heap, const void *bytes, size_t size)
{
	uint64_t address = BASE + 8 * heap->used;
	memcpy(&heap->words[heap->used], bytes, size);
	heap->used += (size + 15) / 16 * 2;
	return address;
}

#define AT(offset) ((offset) / 8)
#define PUT(...) put_bytes(heap, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define WORD(address) heap->words[((address)-BASE) / 8]

static size_t read_memory(void *context, uint32_t pid, uint64_t address, size_t size, void *bytes)
{
	const struct heap *heap = context;
	if (address - BASE > sizeof(heap->words) || size > sizeof(heap->words) - (address - BASE))
		return 0;
	memcpy(bytes, (const uint8_t *)heap->words + (address - BASE), size);
	return size;
}

static uint64_t load(void *context, uint64_t address, size_t size)
{
	uint64_t value = 0;
	read_memory(context, PID, address, size, &value);
	return value;
}

/* V8's objects begin with a map, and pointers to them are odd. */
#define SMI(number) ((uint64_t)(number) << 32)
#define OBJECT(type, ...) (PUT(v8_map(heap, type), __VA_ARGS__) + 1)

static uint64_t v8_map(struct heap *heap, uint64_t type)
{
	return PUT(BASE + 1, type << 32) + 1;
}

static uint64_t v8_bytes(struct heap *heap, uint64_t type, const char *bytes, size_t size)
{
	uint64_t object = OBJECT(type, SMI(size));
	put_bytes(heap, bytes, size);
	return object;
}

#define V8_STRING(text) v8_bytes(heap, 8, text, sizeof(text) - 1)
#define V8_BYTES(text) v8_bytes(heap, ARRAY, text, sizeof(text) - 1)

static const char *invent_v8(struct heap *heap)
{
	enum {
		CONS = 9,
		ARRAY = 200,
		SHARED,
		SCOPE,
		SCRIPT,
		BYTECODE,
		CODE,
		STREAM,
		FUNCTION = 2000
	};
	enum { BASELINE = 11, HAS_NAME = 1 << 12, BUILTIN = 2 };
	static const uint8_t bytecode_sizes[] = { 1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 5 };
	heap->layout.v8 = (struct v8_layout){
		.is_known = true,
		.types = { FUNCTION, FUNCTION, SHARED, V8_NO_TYPE, SCOPE, SCRIPT, V8_NO_TYPE,
			   BYTECODE, V8_NO_TYPE, CODE, STREAM },
		.function_shared = 8,
		.shared_scope = 16,
		.shared_script = 32,
		.shared_number = 8,
		.scope_first_variable = 3,
		.bytecode_positions = 16,
		.bytecode_data = 24,
		.instructions_start = 16,
		.code_data = 8,
		.code_positions = 16,
		.code_flags = 24,
		.code_size = 32,
		.kind_baseline = BASELINE,
		.kind_regexp = 3,
		.data_shared = 1,
		.data_inlinings = 2,
		.wasm_marker = 8,
		.builtins_end = BUILTIN + 1,
		.bytecode_sizes = { bytecode_sizes, sizeof(bytecode_sizes) },
	};
	PUT(BASE + 1); /* the map of maps */
	uint64_t head = V8_STRING("class A {\n f() {\n  g(`${/}/}`); }\n}\n");
	uint64_t tail = V8_STRING("function g() {\n return '{'; /* } */ }");
	uint64_t source = OBJECT(CONS, WORD(head + 8) + WORD(tail + 8), head, tail);
	uint64_t script = OBJECT(SCRIPT, source, V8_STRING("file:///a%20b.js"), [AT(64)] = SMI(1));

	/* Tables with one row: offset 19 of the source; and offset 52, within inlined call 0. */
	uint64_t in_f = V8_BYTES("\x02\x50"), in_g = V8_BYTES("\x02\xd4\x81\x80\x80\x10");
	uint64_t bytecode = OBJECT(BYTECODE, SMI(4), in_f, 0x00040004);
	uint64_t f = OBJECT(SHARED, bytecode,
			    OBJECT(SCOPE, SMI(HAS_NAME), 0, 0, V8_STRING("f"), 0, SMI(12), SMI(33)),
			    0, script);
	uint64_t g = OBJECT(SHARED, 2,
			    OBJECT(SCOPE, SMI(HAS_NAME), 0, 0, V8_STRING("g"), 0, SMI(46), SMI(73)),
			    0, script);
	uint64_t closure = OBJECT(FUNCTION, f);
	uint64_t data = OBJECT(ARRAY, SMI(3), OBJECT(ARRAY, SMI(1), g), f,
			       OBJECT(ARRAY, SMI(16), 20 << 1, 0));
	uint64_t optimised = OBJECT(STREAM, OBJECT(CODE, data, in_g, BASELINE + 1, 16), 0, 0) + 20;
	uint64_t baseline =
		OBJECT(STREAM, OBJECT(CODE, bytecode, V8_BYTES("\x02\x08"), BASELINE, 16), 0, 0) +
		20;

	const uint64_t pcs[] = { optimised, baseline, BUILTIN, 1, 1 };
	heap->stack = BASE + 8 * heap->used;
	for (size_t i = 0; i < ARRAY_SIZE(pcs); i++) {
		uint64_t frame =
			PUT(0, SMI(24), bytecode, 0, closure, closure, 0, pcs[(i + 1) % 5]);
		WORD(frame + 48) = frame + 48 + 64;
		heap->native[i] = (struct unwind_frame){ pcs[i], frame, i > 0, .note = i < 2 };
	}
	heap->addresses[2] = BUILTIN;
	return "g /a b.js:6;A.f /a b.js:3;A.f /a b.js:3;A.f /a b.js:3;";
}

static uint64_t ruby_string(struct heap *heap, const char *text)
{
	uint64_t string = PUT(0x2005, 0, strlen(text), 0);
	WORD(string + 24) = put_bytes(heap, text, strlen(text));
	return string;
}

static const char *invent_ruby(struct heap *heap)
{
	enum { ARRAY = 7, METHOD = 0x601a, ISEQ = 0x701a, FRAME_WORDS = 7, ID = 1 };
	static const struct ruby_offsets offsets = { 3,
						     1,
						     .frame_size = 8 * FRAME_WORDS,
						     .native_id = 48,
						     .thread_context = 40,
						     .thread_blocking_region = 56,
						     .body_lines = 96,
						     .singleton_flag = 0x1000 };
	uint64_t names =
		PUT(0, 0, ruby_string(heap, "sleep"), 0, ruby_string(heap, "__classpath__"));
	uint64_t symbols = PUT(0, 0, PUT(ARRAY | 0x2000 | 1 << 15, 0, PUT(ARRAY, 0, 5, 0, names)));
	uint64_t variables = PUT([AT(40)] = 1, PUT(0, ID + 1, ruby_string(heap, "Store")));
	uint64_t class = PUT(2, 0, 0, PUT(0, variables));

	uint64_t label = ruby_string(heap, "persist"), code = 0x5000;
	uint64_t lines = PUT(4, SMI(5), 0), starts = PUT(1 | 2 << 7);
	uint64_t body = PUT(SMI(2), code, [AT(64)] = ruby_string(heap, "a.rb"), label, label,
			    3 * 2 + 1, lines, 0, 2, starts);
	uint64_t iseq = PUT(ISEQ, 0, body);
	uint64_t outer = PUT(PUT(METHOD, 0, PUT(0, iseq), 0, class), 0, 0x11110003) + 16;
	uint64_t inner = PUT(PUT(METHOD, 0, PUT(0, 1, 0, 0, ID), 0, class), 0, 0x55550083) + 16;
	uint64_t frames = PUT([AT(32)] = inner, [FRAME_WORDS] = code + 16, 0, iseq, 0, outer,
			      [3 * FRAME_WORDS - 1] = 0);
	uint64_t thread =
		PUT([AT(40)] = PUT(frames, 3 * (uint64_t)FRAME_WORDS, frames), THREAD_ID, 0);
	WORD(thread) = thread;
	heap->layout.ruby =
		(struct ruby_layout){ 3, 1, &offsets, PUT(PUT([AT(40)] = thread)), symbols };
	return "Store#sleep :0;Store#persist a.rb:5;";
}

static uint64_t php_string(struct heap *heap, const char *text)
{
	uint64_t hash = 5381;
	for (const char *c = text; *c; c++)
		hash = hash * 33 + (uint8_t)*c;
	uint64_t string = PUT(0, hash | UINT64_C(1) << 63, strlen(text), 0, 0);
	memcpy(&WORD(string + 24), text, strlen(text));
	return string;
}

static const char *invent_php(struct heap *heap)
{
	static const struct php_offsets offsets = { .instructions = 24, .file = 32, .handler = 24 };
	uint64_t code = PUT([AT(24)] = 4, [AT(56)] = 5), file = php_string(heap, "/a.php");
	uint64_t top = PUT(2, 0, 0, code, file, SMI(9) | 1);
	uint64_t method = PUT(2, php_string(heap, "persist"), PUT(0, php_string(heap, "Store")),
			      code, file, SMI(9) | 3);
	uint64_t internal = PUT(PHP_INTERNAL_FUNCTION, php_string(heap, "usleep"), 0, 1);
	uint64_t frame = PUT(code, [AT(24)] = top, [AT(48)] = 0);
	frame = PUT(code + 32, [AT(24)] = method, [AT(48)] = frame);
	frame = PUT([AT(24)] = internal, [AT(48)] = frame);
	heap->layout.php = (struct php_layout){ .offsets = &offsets, .globals = PUT(frame) };
	return "usleep :0;Store::persist /a.php:5;(top level) a.php /a.php:4;";
}

/* Each edit is the index of a word, the kind of its new value, and a number. */
static void spoil(struct heap *heap, struct cursor edits)
{
	while (cursor_left(&edits) >= 5) {
		uint64_t *word = &heap->words[cursor_u16(&edits) % heap->used];
		uint8_t kind = cursor_u8(&edits);
		uint64_t number = cursor_u16(&edits), pointer = BASE + number % heap->used * 8;
		const uint64_t values[] = {
			pointer, pointer + 1, SMI(number),
			number,	 -number,     *word ^ number << kind / 6 % 7 * 8
		};
		*word = values[kind % ARRAY_SIZE(values)];
	}
}

static void try_steps(const struct runtime *runtime, void *instance,
		      const struct runtime_sample *sample)
{
	enum { RBP = 6, RSP = 7 };
	for (size_t i = 0; runtime->step && i < sample->native_count; i++) {
		struct unwind_step step = { { ARCH_X86_64, .pc = sample->native[i].pc },
					    .stack = &sample->stack,
					    .file_address = sample->addresses[i] };
		registers_set(&step.registers, RSP, sample->native[i].stack_pointer);
		registers_set(&step.registers, RBP, sample->native[i].stack_pointer + 48);
		(step.file_address ? runtime->step_in_binary : runtime->step)(instance, &step);
	}
}

/* The frames, as text that the caller frees. */
static char *read_stack(const struct runtime *runtime, void *instance, struct heap *heap,
			const struct runtime_process *process, uint64_t time_ns)
{
	AUTO(mem_free) struct frame_machine *machine = NEW(struct frame_machine);
	frame_machine_start(machine, THREAD_ID, PID, 0);
	if (process->program)
		frame_machine_run(machine, process->program, load, heap);
	struct raw_stack raw = { .reading = machine->words,
				 .reading_count = (uint32_t)machine->count };
	struct runtime_sample sample = {
		.tid = PID,
		.time_ns = time_ns,
		.raw = &raw,
		.stack = { (const uint8_t *)&WORD(heap->stack), 64 * ARRAY_SIZE(heap->native),
			   heap->stack },
		.native = heap->native,
		.native_count = ARRAY_SIZE(heap->native),
		.addresses = heap->addresses,
		.is_whole = true,
	};
	struct runtime_stack stack = { 0 };
	try_steps(runtime, instance, &sample);
	runtime->read_stack(instance, &sample, &stack);
	if (runtime->explain_wait)
		runtime->explain_wait(instance,
				      &(struct runtime_wait){ PID, PID, { REASON_POLL } });

	struct buffer text = { 0 };
	const struct runtime_functions *functions = process->functions;
	vector_for_each(frame, &stack.frames) {
		if (frame->function - 1 >= functions->list.count ||
		    (frame > stack.frames.items && frame->native < frame[-1].native))
			abort();
		const struct runtime_function *function =
			&functions->list.items[frame->function - 1];
		buffer_printf(&text, "%s %s:%u;", string_text(&functions->strings, function->name),
			      string_text(&functions->strings, function->file), frame->line);
	}
	vector_deinit(&stack.frames);
	return buffer_take_text(&text);
}

/* It reads the heap twice, with the first half of the edits and then with all. */
static void fuzz_runtime(const struct runtime *runtime, const char *(*invent)(struct heap *),
			 struct cursor edits)
{
	AUTO(mem_free) struct heap *heap = NEW(struct heap);
	heap->stack = BASE;
	const char *expected = invent(heap);
	bool is_sound = cursor_left(&edits) < 5;
	AUTO(runtime_functions_deinit) struct runtime_functions functions = { 0 };
	struct runtime_process process = { PID,
					   PID,
					   &(struct binary){ .word_size = 8 },
					   .read_memory = read_memory,
					   .context = heap,
					   .functions = &functions };
	void *instance = runtime->attach(&heap->layout, &process);
	for (uint64_t second = 0; second < 2; second++) {
		spoil(heap, second ? edits : cursor_slice(&edits, cursor_left(&edits) / 10 * 5));
		AUTO(mem_free) char *found =
			read_stack(runtime, instance, heap, &process, second << 30);
		if (is_sound && !text_equal(found, expected)) {
			fprintf(stderr, "%s: %s, not %s\n", runtime->name, found, expected);
			abort();
		}
	}
	runtime->detach(instance);
	free(process.program);
	free(process.problem);
}

void fuzz_scripts(const uint8_t *data, size_t size)
{
	fuzz_runtime(&v8_runtime, invent_v8, cursor_over(data, size));
	fuzz_runtime(&ruby_runtime, invent_ruby, cursor_over(data, size));
	fuzz_runtime(&php_runtime, invent_php, cursor_over(data, size));
}
