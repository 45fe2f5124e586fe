#include "runtime/v8/layout.h"

#include "symbol/exports.h"

/* Those of Node 18 and Node 26. */
#define OLDEST_MAJOR 10
#define NEWEST_MAJOR 14

struct constants {
	const struct binary *binary;
	bool lacks_one;
};

static int32_t read_integer(const struct binary *binary, const char *name, int32_t fallback)
{
	struct binary_symbol symbol;
	struct binary_bytes bytes;
	if (!binary_find_export(binary, name, &symbol))
		return fallback;
	if (!binary_bytes_at(binary, symbol.address, &bytes))
		return 0; /* it is in .bss */
	struct cursor c = binary_cursor(binary, bytes);
	return (int32_t)cursor_u32(&c);
}

static int32_t optional(const struct constants *constants, const char *name, int32_t fallback)
{
	AUTO(mem_free) char *symbol = string_format("v8dbg_%s", name);
	return read_integer(constants->binary, symbol, fallback);
}

/* A field's name ends with its C++ type, which changes often. */
static int32_t required_of(struct constants *constants, const char *const *names)
{
	for (; *names; names++) {
		int32_t value = optional(constants, *names, -1);
		if (value >= 0 && value <= UINT16_MAX)
			return value;
	}
	constants->lacks_one = true;
	return 0;
}

#define REQUIRED(constants, ...) required_of(constants, (const char *const[]){ __VA_ARGS__, NULL })

static struct v8_types read_types(struct constants *c)
{
	struct v8_types types = {
		.first_function = REQUIRED(c, "type_JSFunction__JS_FUNCTION_TYPE"),
		.shared = REQUIRED(c, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		.shared_wrapper = optional(
			c, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
			V8_NO_TYPE),
		.scope_info = REQUIRED(c, "type_ScopeInfo__SCOPE_INFO_TYPE"),
		.script = REQUIRED(c, "type_Script__SCRIPT_TYPE"),
		.debug_info = optional(c, "type_DebugInfo__DEBUG_INFO_TYPE", V8_NO_TYPE),
		.bytecode = REQUIRED(c, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
		.interpreter_data =
			optional(c, "type_InterpreterData__INTERPRETER_DATA_TYPE", V8_NO_TYPE),
		.code = REQUIRED(c, "type_Code__CODE_TYPE"),
	};
	types.last_function = optional(c, "LastJSFunctionType", types.first_function + 15);
	types.instructions =
		optional(c, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", types.code);
	return types;
}

static void read_functions(struct constants *c, struct v8_layout *layout)
{
	layout->function_shared = REQUIRED(c, "class_JSFunction__shared__SharedFunctionInfo");
	layout->shared_scope =
		REQUIRED(c, "class_SharedFunctionInfo__name_or_scope_info__Object",
			 "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
			 "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_");
	layout->shared_script = layout->shared_scope + 16;
	layout->shared_number = REQUIRED(c, "class_SharedFunctionInfo__flags__int") + 4;
	layout->scope_first_variable = REQUIRED(c, "scopeinfo_idx_first_vars");
	layout->bytecode_data = REQUIRED(c, "class_BytecodeArray__data__uintptr_t");
	bool has_wrapper =
		optional(c, "class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_", 0) != 0;
	layout->bytecode_positions = has_wrapper ? 24 : 32;
	/* Node 18 gives the size of the header, which is padded. */
	if (layout->major == 10)
		layout->bytecode_data = 54;
}

static void read_code(struct constants *c, struct v8_layout *layout)
{
	layout->instructions_start =
		REQUIRED(c, "class_InstructionStream__instruction_start__uintptr_t",
			 "class_Code__instruction_start__uintptr_t");
	/* Node 20 exports neither. */
	layout->code_flags = optional(c, "class_Code__flags__uint32_t", 48);
	layout->code_size = optional(c, "class_Code__instruction_size__int", 56);
	layout->code_data = optional(c, "class_Code__deoptimization_data__FixedArray",
				     layout->major == 10 ? 16 : 8);
	layout->code_positions = layout->code_data + 8;
	layout->kind_baseline = REQUIRED(c, "CodeKindBaseline");
	layout->kind_regexp = layout->major >= 14 ? 4 : 3;
	layout->data_literals = optional(c, "DeoptimizationDataLiteralArrayIndex", 2);
	layout->data_inlinings = optional(c, "DeoptimizationDataInliningPositionsIndex", 7);
	layout->data_shared = layout->data_inlinings - 1;
	layout->positions_have_flags = layout->major >= 14;
	layout->wasm_marker = 2 * (uint64_t)optional(c, "frametype_WasmFrame", -1);
}

/*
 * The builtins are a megabyte or more of code without unwind tables. A stripped binary has no
 * symbol for them, but they are the widest gap between the functions that .eh_frame_hdr lists.
 */
static void find_builtins(const struct binary *binary, struct v8_layout *layout)
{
	enum { USUAL_ENCODINGS = 0x3b031b01 };
	struct binary_bytes header;
	if (!binary_section(binary, ".eh_frame_hdr", &header))
		return;
	struct cursor c = binary_cursor(binary, header);
	if (cursor_u32(&c) != USUAL_ENCODINGS)
		return;
	cursor_u32(&c);
	uint64_t previous = 0;
	for (uint32_t count = cursor_u32(&c); count && cursor_left(&c) >= 8; count--) {
		uint64_t start = header.address + (uint64_t)(int32_t)cursor_u64(&c);
		if (previous && start > previous &&
		    start - previous > layout->builtins_end - layout->builtins_start) {
			layout->builtins_start = previous;
			layout->builtins_end = start;
		}
		previous = start;
	}
}

static void find_bytecode_sizes(const struct binary *binary, struct v8_layout *layout)
{
	struct binary_symbol symbol;
	struct binary_bytes bytes;
	if (binary_find_symbol(binary, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
			       &symbol) &&
	    binary_bytes_at(binary, symbol.address, &bytes) && symbol.size <= bytes.size)
		layout->bytecode_sizes = (struct binary_bytes){ bytes.data, (size_t)symbol.size };
}

struct v8_layout *v8_layout_read(const struct binary *binary)
{
	int32_t major = read_integer(binary, "_ZN2v88internal7Version6major_E", 0);
	if (!major)
		return NULL;
	struct v8_layout *layout = NEW(struct v8_layout);
	layout->major = major;
	layout->minor = read_integer(binary, "_ZN2v88internal7Version6minor_E", 0);
	struct constants constants = { binary };
	/* Electron compresses pointers to 4 bytes. Node does not. */
	if (major < OLDEST_MAJOR || major > NEWEST_MAJOR || binary->big_endian ||
	    optional(&constants, "TaggedSize", 0) != 8)
		return layout;
	layout->types = read_types(&constants);
	read_functions(&constants, layout);
	read_code(&constants, layout);
	find_builtins(binary, layout);
	find_bytecode_sizes(binary, layout);
	layout->is_known = !constants.lacks_one && layout->builtins_end;
	return layout;
}
