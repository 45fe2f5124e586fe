#include "runtime/v8/functions.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

#define SOURCE_LENGTH_MAX (64 << 20)

/* Offsets that no version has changed. */
enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ID = 64,
	SHARED_DATA = 8,
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,
};

/* A ScopeInfo is a row of words, many of them optional: see V8's scope-info.tq. */
enum {
	SCOPE_FLAGS,
	SCOPE_LOCAL_COUNT = 2,
	SCOPE_AFTER_HEADER,
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14,
	SCOPE_NAMES_IN_TABLE_FROM = 75,
};

struct scope {
	uint64_t name, inferred_name;
	int32_t start, end;
};

void v8_functions_deinit(struct v8_functions *functions)
{
	vector_for_each(script, &functions->scripts) {
		free((*script)->file);
		outline_deinit(&(*script)->outline);
		free(*script);
	}
	vector_deinit(&functions->scripts);
	v8_function_map_deinit(&functions->by_address);
	v8_script_map_deinit(&functions->scripts_by_address);
	string_table_deinit(&functions->class_names);
	*functions = (struct v8_functions){ functions->heap };
}

/* An ECMAScript module is named by its URL. */
static void url_to_path(char *name)
{
	if (!text_starts_with(name, "file:///"))
		return;
	for (const char *from = name + strlen("file://"); *from && !strchr("?#", *from); name++) {
		bool is_escape =
			*from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
		*name = is_escape ? (char)strtol((char[]){ from[1], from[2], 0 }, NULL, 16) : *from;
		from += is_escape ? 3 : 1;
	}
	*name = '\0';
}

static const struct v8_script *script_of(struct v8_functions *functions, uint64_t address)
{
	struct v8_heap *heap = functions->heap;
	struct v8_known_script *known = v8_script_map_find(&functions->scripts_by_address, address);
	if (known && v8_witness_holds(heap, &known->witness))
		return known->script;

	struct v8_script *script = *vector_push(&functions->scripts, NEW(struct v8_script));
	script->file = v8_read_name(heap, v8_field(heap, address, SCRIPT_NAME));
	url_to_path(script->file);
	script->line_offset = v8_integer(v8_field(heap, address, SCRIPT_LINE_OFFSET));
	AUTO(vector_deinit) struct v8_text source = { 0 };
	bool has_source = v8_read_string(heap, v8_field(heap, address, SCRIPT_SOURCE),
					 SOURCE_LENGTH_MAX, &source);
	outline_init(&script->outline, &source, &functions->class_names);
	heap->kept_bytes += sizeof(*script) + strlen(script->file) +
			    script->outline.line_starts.capacity * sizeof(uint32_t) +
			    script->outline.marks.capacity * sizeof(struct class_mark);
	/* A new source may have moved while it was read. The next function tries again. */
	if (has_source)
		*v8_script_map_insert(&functions->scripts_by_address, address, NULL) =
			(struct v8_known_script){ v8_witness_of(heap, address, SCRIPT_ID), script };
	return script;
}

static uint64_t scope_word(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
	return v8_field(heap, scope, 8 + 8 * index);
}

static bool read_scope(const struct v8_heap *heap, uint64_t address, struct scope *out)
{
	/* The flags were a small integer, and are now a plain one. */
	uint64_t flags = scope_word(heap, address, SCOPE_FLAGS);
	flags = v8_is_integer(flags) ? flags >> 32 : flags;
	int64_t locals = v8_integer(scope_word(heap, address, SCOPE_LOCAL_COUNT));
	int64_t at = heap->layout->scope_first_variable + locals +
		     (locals < SCOPE_NAMES_IN_TABLE_FROM ? locals : 1) +
		     !!(flags & SCOPE_HAS_CLASS_VARIABLE);
	if (flags & SCOPE_HAS_NAME) {
		out->name = scope_word(heap, address, at);
		at += 2;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME)
		out->inferred_name = scope_word(heap, address, at++);
	if (heap->layout->scope_first_variable > SCOPE_AFTER_HEADER)
		at = SCOPE_AFTER_HEADER;
	uint64_t start = scope_word(heap, address, at), end = scope_word(heap, address, at + 1);
	out->start = MAX(v8_integer(start), 0);
	out->end = v8_integer(end);
	return v8_is_integer(start) && v8_is_integer(end) && out->start < out->end;
}

static char *qualified_name(struct v8_functions *functions, const struct v8_function *function,
			    const struct scope *scope)
{
	const char *file = function->script->file;
	const char *place = text_starts_with(file, "node:") ? file : path_base_name(file);
	char *name = v8_read_name(functions->heap, scope->name);
	if (!*name) {
		free(name);
		name = v8_read_name(functions->heap, scope->inferred_name);
	}
	uint32_t class_id = outline_class(&function->script->outline, function->start);
	if (*name && !class_id)
		return name;

	AUTO(mem_free) char *plain = name;
	if (*plain) {
		const char *class_name = string_text(&functions->class_names, class_id);
		return string_format("%s.%s", class_name,
				     text_equal(plain, class_name) ? "constructor" : plain);
	}
	if (!*file)
		return string_copy(function->start ? "(anonymous)" : "(eval)");
	return function->start ? string_format("(anonymous) %s:%u", place,
					       v8_function_line(function, function->start)) :
				 string_format("(top level) %s", place);
}

static struct v8_function read_function(struct v8_functions *functions, uint64_t shared)
{
	struct v8_heap *heap = functions->heap;
	const struct v8_layout *layout = heap->layout;
	struct v8_function function = { 0 };
	uint64_t name_or_scope = v8_field(heap, shared, layout->shared_scope);
	uint64_t script = v8_field(heap, shared, layout->shared_script);
	if (v8_type(heap, script) == layout->types.debug_info)
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	if (v8_type(heap, script) != layout->types.script) {
		AUTO(mem_free) char *name = v8_read_name(heap, name_or_scope);
		AUTO(mem_free) char *label = string_format("%s (built in)", name);
		function.id = *name ? runtime_intern_function(heap->process, label, "", 0) : 0;
		return function;
	}

	/* A module's scope has a layout of its own, and nothing that is needed. */
	bool is_top_level = !(uint32_t)v8_field(heap, shared, layout->shared_number);
	struct scope scope = { .end = INT32_MAX };
	if (v8_type(heap, name_or_scope) != layout->types.scope_info ||
	    (!is_top_level && !read_scope(heap, name_or_scope, &scope)))
		return function;
	function.start = (uint32_t)scope.start;
	function.end = (uint32_t)scope.end;
	function.script = script_of(functions, script);
	AUTO(mem_free) char *name = qualified_name(functions, &function, &scope);
	/* If the process ended meanwhile, a name that could not be read would pass for none. */
	if (v8_field(heap, shared, layout->shared_scope) == name_or_scope)
		function.id = runtime_intern_function(heap->process, name, function.script->file,
						      v8_function_line(&function, function.start));
	return function;
}

struct v8_function v8_function_of(struct v8_functions *functions, uint64_t shared)
{
	struct v8_heap *heap = functions->heap;
	struct v8_known_function *known = v8_function_map_find(&functions->by_address, shared);
	if (known && v8_witness_holds(heap, &known->witness))
		return known->function;
	if (v8_type(heap, shared) != heap->layout->types.shared)
		return (struct v8_function){ 0 };
	struct v8_known_function read = { v8_witness_of(heap, shared, heap->layout->shared_scope),
					  read_function(functions, shared) };
	if (read.function.id) {
		*v8_function_map_insert(&functions->by_address, shared, NULL) = read;
		heap->kept_bytes += sizeof(read);
	}
	return read.function;
}

uint32_t v8_function_line(const struct v8_function *function, int64_t offset)
{
	/* A function starts at its parameters, but its entry is placed at its first keyword. */
	if (!function->script || offset < 0 || offset > function->end)
		return 0;
	int64_t line =
		outline_line(&function->script->outline, MAX((uint32_t)offset, function->start));
	return line ? (uint32_t)MAX(line + function->script->line_offset, 0) : 0;
}

uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure)
{
	const struct v8_layout *layout = heap->layout;
	/* A young object is copied twice, and each time leaves its new address for a map. */
	uint64_t map = v8_field(heap, closure, 0);
	for (int copies = 0; copies < 2 && map && !(map & 7); copies++) {
		closure = map + 1;
		map = v8_field(heap, closure, 0);
	}
	int32_t type = v8_map_type(heap, map);
	return type >= layout->types.first_function && type <= layout->types.last_function ?
		       v8_field(heap, closure, layout->function_shared) :
		       0;
}

uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_field(heap, shared, SHARED_DATA);
	if (v8_type(heap, data) == layout->types.code)
		data = v8_field(heap, data, layout->code_data);
	if (v8_type(heap, data) == layout->types.interpreter_data)
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_type(heap, data) == layout->types.bytecode ? data : 0;
}
