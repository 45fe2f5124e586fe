/*
 * A JVM with the tables of Java 17, in which each field is a word. On its stack the JVM has called
 * main(), which is interpreted. That has called checkout(), which is compiled with total() inlined,
 * and total() has called checkout() again.
 */
#ifndef TESTS_RUNTIME_INVENTED_JVM_H
#define TESTS_RUNTIME_INVENTED_JVM_H

#include "base/text.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/layout.h"
#include "tests/runtime/invented_process.h"

#define JVM_NATIVE_CALLER 0x400000
#define JVM_BLOCK_SIZE 1024
#define JVM_SEGMENT_SHIFT 7
#define JVM_FRAME_SIZE 48
/* Offsets in checkout()'s code. */
#define JVM_PROLOGUE_END 12
#define JVM_CALL_RETURN 48
#define JVM_EPILOGUE 64

struct invented_jvm {
	struct invented_process p;
	struct hotspot_exports exports;
	uint64_t of[VM_ENTRY_COUNT];
	uint64_t code_cache, pool, class;
	uint64_t nmethod, compiled_code, interpreter_code, call_stub_return;
	uint64_t stack, stack_size;
	uint64_t inner_sp, outer_sp,
		main_fp; /* of the two compiled frames, and the interpreted one */
	uint16_t pool_count;
};

static const char *const jvm_entry_names[VM_ENTRY_COUNT][4] = {
#define ENTRY(id, need, ...) { __VA_ARGS__ },
#include "runtime/hotspot/layout.def"
#undef ENTRY
};

static inline void jvm_set(struct invented_jvm *jvm, uint64_t object, enum hotspot_entry field,
			   uint64_t value)
{
	invented_put(&jvm->p, object + jvm->of[field], value);
}

static inline void jvm_lay_out(struct invented_jvm *jvm)
{
	/* Each list is one type's fields in order, and ends with VM_ENTRY_COUNT. */
	static const enum hotspot_entry fields[] = {
		// clang-format off
		VM_ARRAY_LENGTH, VM_ARRAY_DATA, VM_ENTRY_COUNT,
		VM_SPACE_LOW, VM_SPACE_HIGH, VM_HEAP_SEGMENT_SHIFT, VM_HEAP_SEGMENT_MAP, VM_ENTRY_COUNT,
		VM_HEAP_MEMORY, VM_ENTRY_COUNT,
		VM_BLOCK_USED, VM_BLOCK_SIZEOF, VM_ENTRY_COUNT,
		VM_BLOB_NAME, VM_BLOB_SIZE, VM_BLOB_FRAME_WORDS, VM_BLOB_FRAME_COMPLETE,
		VM_BLOB_DATA_OFFSET, VM_BLOB_CODE, VM_NMETHOD_METHOD, VM_NMETHOD_COMPILE_ID,
		VM_NMETHOD_ENTRY_BCI, VM_NMETHOD_OSR_ENTRY, VM_NMETHOD_ENTRY, VM_NMETHOD_STUBS,
		VM_NMETHOD_ORIGINAL_PC, VM_NMETHOD_PCS, VM_NMETHOD_SCOPES, VM_NMETHOD_DEPENDENCIES,
		VM_NMETHOD_METADATA, VM_ENTRY_COUNT,
		VM_PC_OFFSET, VM_PC_SCOPE, VM_PC_SIZEOF, VM_ENTRY_COUNT,
		VM_QUEUE_BUFFER, VM_QUEUE_END, VM_ENTRY_COUNT,
		VM_CODELET_SIZE, VM_CODELET_DESCRIPTION, VM_ENTRY_COUNT,
		VM_METHOD_CONST, VM_ENTRY_COUNT,
		VM_CONST_WORDS, VM_CONST_POOL, VM_CONST_FLAGS, VM_CONST_CODE_SIZE, VM_CONST_NAME,
		VM_CONST_SIZEOF, VM_ENTRY_COUNT,
		VM_POOL_CLASS, VM_POOL_SOURCE_FILE, VM_POOL_SIZEOF, VM_ENTRY_COUNT,
		VM_CLASS_POOL, VM_CLASS_NAME, VM_ENTRY_COUNT,
		VM_SYMBOL_LENGTH, VM_SYMBOL_BODY, VM_ENTRY_COUNT,
		VM_MONITOR_OBJECT,
		// clang-format on
	};
	static const enum hotspot_entry statics[] = { VM_VERSION, VM_CALL_STUB_RETURN, VM_HEAPS,
						      VM_INTERPRETER };
	memset(jvm->of, 0xff, sizeof(jvm->of));
	for (size_t i = 0, offset = 0; i < ARRAY_SIZE(fields); i++) {
		if (fields[i] != VM_ENTRY_COUNT)
			jvm->of[fields[i]] = offset;
		offset = fields[i] == VM_ENTRY_COUNT ? 0 : offset + 8;
	}
	for (size_t i = 0; i < ARRAY_SIZE(statics); i++)
		jvm->of[statics[i]] = invented_alloc(&jvm->p, 8);
}

/* A row of either table is a type's name, a field's name and a value. */
static inline void jvm_write_tables(struct invented_jvm *jvm)
{
	struct invented_process *p = &jvm->p;
	uint64_t fields = invented_alloc(p, 32 * VM_ENTRY_COUNT), types = invented_alloc(p, 32 * 8);
	uint64_t exported[EXPORT_COUNT] = {
		[EXPORT_FIELDS] = fields,    [EXPORT_FIELD_STRIDE] = 32,
		[EXPORT_FIELD_NAME] = 8,     [EXPORT_FIELD_OFFSET] = 16,
		[EXPORT_FIELD_ADDRESS] = 16, [EXPORT_FIELD_IS_STATIC] = 24,
		[EXPORT_TYPES] = types,	     [EXPORT_TYPE_STRIDE] = 32,
		[EXPORT_TYPE_SIZE] = 16,
	};
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		jvm->exports.addresses[i] = invented_word(p, exported[i]);
	for (size_t i = 0; i < VM_ENTRY_COUNT; i++) {
		if (jvm->of[i] == VM_ABSENT)
			continue;
		uint64_t name = invented_string(p, jvm_entry_names[i][0]);
		char *text = (char *)invented_at(p, name), *colons = strstr(text, "::");
		uint64_t *row = colons ? &fields : &types;
		invented_put(p, *row, name);
		invented_put(p, *row + 16, jvm->of[i]);
		if (colons) {
			*colons = '\0';
			invented_put(p, *row + 8, name + (uint64_t)(colons + 2 - text));
		}
		*row += 32;
	}
}

static inline uint64_t jvm_symbol(struct invented_jvm *jvm, const char *text)
{
	uint64_t hash = (uint32_t)hash_bytes(text, strlen(text)) | 1;
	uint64_t symbol = invented_word(&jvm->p, hash << 32 | strlen(text));
	invented_string(&jvm->p, text);
	return symbol;
}

static inline uint16_t jvm_add_to_pool(struct invented_jvm *jvm, const char *text)
{
	jvm->pool_count++;
	jvm_set(jvm, jvm->pool + 8 * (uint64_t)jvm->pool_count, VM_POOL_SIZEOF,
		jvm_symbol(jvm, text));
	return jvm->pool_count;
}

/* It has eight bytecodes. The first four are at `line`, and the others at the next. */
static inline uint64_t jvm_method(struct invented_jvm *jvm, const char *name, uint8_t line)
{
	uint64_t size = jvm->of[VM_CONST_SIZEOF] + 16, constants = invented_alloc(&jvm->p, size);
	const uint8_t lines[] = { 0xff, 0, (uint8_t)(2 * line), 4 << 3 | 1, 0 };
	memcpy(invented_at(&jvm->p, constants + size - 8), lines, sizeof(lines));
	jvm_set(jvm, constants, VM_CONST_WORDS, size / 8);
	jvm_set(jvm, constants, VM_CONST_POOL, jvm->pool);
	jvm_set(jvm, constants, VM_CONST_FLAGS, 1);
	jvm_set(jvm, constants, VM_CONST_CODE_SIZE, 8);
	jvm_set(jvm, constants, VM_CONST_NAME, jvm_add_to_pool(jvm, name));
	return invented_word(&jvm->p, constants);
}

/* Its code starts 248 bytes in. */
static inline uint64_t jvm_blob(struct invented_jvm *jvm, unsigned int place, const char *name)
{
	uint64_t block = jvm->code_cache + (uint64_t)place * JVM_BLOCK_SIZE, blob = block + 8;
	jvm_set(jvm, block, VM_BLOCK_USED, 1);
	jvm_set(jvm, blob, VM_BLOB_NAME, invented_string(&jvm->p, name));
	jvm_set(jvm, blob, VM_BLOB_SIZE, JVM_BLOCK_SIZE - 8);
	jvm_set(jvm, blob, VM_BLOB_CODE, block + 256);
	return blob;
}

static inline void jvm_write_code(struct invented_jvm *jvm)
{
	/* The stack's limit is tested, rbp pushed, and rsp lowered; then it is all undone. */
	static const char x86_prologue[] = "\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x20";
	static const char x86_epilogue[] = "\x48\x83\xc4\x20\x5d\xc3";
	/* nop; sub sp, sp, #48; stp x29, x30, [sp, #32]. Then ldp, add and ret. */
	static const uint32_t arm64_prologue[] = { 0xd503201f, 0xd100c3ff, 0xa9027bfd };
	static const uint32_t arm64_epilogue[] = { 0xa9427bfd, 0x9100c3ff, 0xd65f03c0 };
	uint8_t *code = invented_at(&jvm->p, jvm->compiled_code);
	bool is_arm = jvm->p.binary.arch == ARCH_ARM64;
	memcpy(code, is_arm ? (const void *)arm64_prologue : x86_prologue, JVM_PROLOGUE_END);
	memcpy(code + JVM_EPILOGUE, is_arm ? (const void *)arm64_epilogue : x86_epilogue,
	       is_arm ? sizeof(arm64_epilogue) : sizeof(x86_epilogue));
}

static inline void jvm_compile(struct invented_jvm *jvm, uint64_t method, uint64_t inlined,
			       uint32_t id)
{
	enum { STUBS = 400, METADATA = 512, SCOPES = 528, PCS = 544, END = 560 };
	/* The first is at offset 1 and bytecode 5; the second is called from it, and at bytecode 2.
	 */
	static const uint8_t scopes[] = { 0xff, 0, 1, 6, 1, 2, 3 };
	uint64_t blob = jvm->nmethod = jvm_blob(jvm, 2, "nmethod");
	jvm->compiled_code = blob + 248;
	jvm_write_code(jvm);
	jvm_set(jvm, blob, VM_BLOB_FRAME_WORDS, JVM_FRAME_SIZE / 8);
	jvm_set(jvm, blob, VM_BLOB_FRAME_COMPLETE, JVM_PROLOGUE_END);
	jvm_set(jvm, blob, VM_NMETHOD_METHOD, method);
	jvm_set(jvm, blob, VM_NMETHOD_COMPILE_ID, id);
	jvm_set(jvm, blob, VM_NMETHOD_ENTRY_BCI, UINT32_MAX);
	jvm_set(jvm, blob, VM_NMETHOD_ENTRY, jvm->compiled_code);
	jvm_set(jvm, blob, VM_NMETHOD_STUBS, STUBS);
	jvm_set(jvm, blob, VM_NMETHOD_METADATA, METADATA);
	jvm_set(jvm, blob, VM_NMETHOD_SCOPES, blob + SCOPES);
	jvm_set(jvm, blob, VM_NMETHOD_PCS, PCS);
	jvm_set(jvm, blob, VM_NMETHOD_DEPENDENCIES, END);
	invented_put(&jvm->p, blob + METADATA, method);
	invented_put(&jvm->p, blob + METADATA + 8, inlined);
	memcpy(invented_at(&jvm->p, blob + SCOPES), scopes, sizeof(scopes));
	jvm_set(jvm, blob + PCS, VM_PC_OFFSET, JVM_CALL_RETURN);
	jvm_set(jvm, blob + PCS, VM_PC_SCOPE, 4);
}

/* The stubs, the interpreter, one method and the adapters have a block each. */
static inline void jvm_make_code_cache(struct invented_jvm *jvm)
{
	enum { BLOCKS = 4, SEGMENTS = JVM_BLOCK_SIZE >> JVM_SEGMENT_SHIFT };
	struct invented_process *p = &jvm->p;
	uint64_t heap = invented_alloc(p, 32), map = invented_alloc(p, (size_t)BLOCKS * SEGMENTS);
	uint64_t array = invented_word(p, 1);
	invented_word(p, array + 16);
	invented_word(p, heap);
	jvm_set(jvm, 0, VM_HEAPS, array);
	jvm_set(jvm, heap, VM_SPACE_LOW, jvm->code_cache);
	jvm_set(jvm, heap, VM_SPACE_HIGH, jvm->code_cache + (uint64_t)BLOCKS * JVM_BLOCK_SIZE);
	jvm_set(jvm, heap, VM_HEAP_SEGMENT_SHIFT, JVM_SEGMENT_SHIFT);
	jvm_set(jvm, heap, VM_HEAP_SEGMENT_MAP, map);
	for (unsigned int i = 0; i < BLOCKS * SEGMENTS; i++)
		*invented_at(p, map + i) = i % SEGMENTS;

	jvm->call_stub_return = jvm_blob(jvm, 0, "StubRoutines") + 300;
	jvm_set(jvm, 0, VM_CALL_STUB_RETURN, jvm->call_stub_return);
	jvm_blob(jvm, 3, "vtable chunks");
	uint64_t codelet = jvm_blob(jvm, 1, "Interpreter") + 248, queue = invented_word(p, codelet);
	invented_word(p, 512);
	jvm_set(jvm, 0, VM_INTERPRETER, queue);
	jvm_set(jvm, codelet, VM_CODELET_SIZE, 64);
	jvm_set(jvm, codelet, VM_CODELET_DESCRIPTION, invented_string(p, "method entry point"));
	jvm_set(jvm, codelet + 64, VM_CODELET_SIZE, 448);
	jvm->interpreter_code = codelet + 128;
}

static inline void jvm_make_stack(struct invented_jvm *jvm, uint64_t main_method)
{
	struct invented_process *p = &jvm->p;
	jvm->inner_sp = jvm->stack + 64;
	jvm->outer_sp = jvm->inner_sp + JVM_FRAME_SIZE;
	jvm->main_fp = jvm->outer_sp + JVM_FRAME_SIZE + 96;
	uint64_t stub_fp = jvm->main_fp + 48;
	invented_put(p, jvm->outer_sp - 8, jvm->compiled_code + JVM_CALL_RETURN);
	invented_put(p, jvm->outer_sp + JVM_FRAME_SIZE - 16, jvm->main_fp);
	invented_put(p, jvm->outer_sp + JVM_FRAME_SIZE - 8, jvm->interpreter_code);
	invented_put(p, jvm->main_fp - (p->binary.arch == ARCH_ARM64 ? 72 : 64),
		     runtime_read_pointer(&p->process, main_method) + jvm->of[VM_CONST_SIZEOF] + 4);
	invented_put(p, jvm->main_fp - 24, main_method);
	invented_put(p, jvm->main_fp - 8, jvm->main_fp + 16);
	invented_put(p, jvm->main_fp, stub_fp);
	invented_put(p, jvm->main_fp + 8, jvm->call_stub_return);
	invented_put(p, stub_fp + 8, JVM_NATIVE_CALLER);
}

static inline void invented_jvm_init(struct invented_jvm *jvm, enum arch arch)
{
	struct invented_process *p = &jvm->p;
	memset(jvm, 0, sizeof(*jvm));
	invented_process_init(p, arch);
	jvm->code_cache = invented_alloc(p, 4 * (size_t)JVM_BLOCK_SIZE);
	jvm->stack_size = 384;
	jvm->stack = invented_alloc(p, (size_t)jvm->stack_size);
	jvm_lay_out(jvm);
	jvm_write_tables(jvm);
	jvm_set(jvm, 0, VM_VERSION, 17);
	jvm_make_code_cache(jvm);

	jvm->pool = invented_alloc(p, 96);
	jvm->class = invented_word(p, jvm->pool);
	invented_alloc(p, 8);
	jvm_set(jvm, jvm->class, VM_CLASS_NAME, jvm_symbol(jvm, "shop/Cart"));
	jvm_set(jvm, jvm->pool, VM_POOL_CLASS, jvm->class);
	jvm_set(jvm, jvm->pool, VM_POOL_SOURCE_FILE, jvm_add_to_pool(jvm, "Cart.java"));
	uint64_t checkout = jvm_method(jvm, "checkout", 20);
	jvm_compile(jvm, checkout, jvm_method(jvm, "total", 30), 1);
	jvm_make_stack(jvm, jvm_method(jvm, "main", 10));
}

/* The innermost frame's. Where a call leaves its return address in a register, that is set too. */
static inline struct registers jvm_registers(const struct invented_jvm *jvm, uint64_t pc,
					     uint64_t sp)
{
	const struct arch_info *info = arch_info(jvm->p.binary.arch);
	struct registers registers = { jvm->p.binary.arch, UINT32_MAX, pc };
	registers_set(&registers, info->stack_pointer, sp);
	if (info->link_register != REGISTER_NONE)
		registers_set(&registers, info->link_register,
			      jvm->compiled_code + JVM_CALL_RETURN);
	return registers;
}

/*
 * Walks as the unwinder would, and appends "NAME:LINE " for each Java frame. Returns whether it got
 * back to the JVM's own code.
 */
static inline bool jvm_walk(struct invented_jvm *jvm, void *instance, struct registers registers,
			    struct buffer *out)
{
	unsigned int stack_pointer = arch_info(registers.arch)->stack_pointer;
	uint64_t sp = registers.values[stack_pointer];
	struct unwind_bytes stack = { invented_at(&jvm->p, sp),
				      (size_t)(jvm->stack + jvm->stack_size - sp), sp };
	struct unwind_frame native[16];
	struct unwind_step step = { registers, false, &stack };
	size_t count = 0;
	for (bool goes_on = true; goes_on && count < ARRAY_SIZE(native); step.is_return = true) {
		native[count] = (struct unwind_frame){ step.registers.pc,
						       step.registers.values[stack_pointer] };
		step.note = 0;
		goes_on = hotspot_runtime.step(instance, &step) == UNWIND_STEP_TAKEN;
		native[count++].note = step.note;
	}
	struct runtime_stack found = { 0 };
	hotspot_runtime.read_stack(
		instance,
		&(struct runtime_sample){ .stack = stack, .native = native, .native_count = count },
		&found);
	const struct runtime_functions *functions = &jvm->p.functions;
	vector_for_each(frame, &found.frames)
		buffer_printf(out, "%s:%u ",
			      string_text(&functions->strings,
					  functions->list.items[frame->function - 1].name),
			      frame->line);
	vector_deinit(&found.frames);
	return step.registers.pc == JVM_NATIVE_CALLER;
}

#endif
