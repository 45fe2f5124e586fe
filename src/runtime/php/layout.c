#include "runtime/php/layout.h"

#include "runtime/assembler.h"
#include "symbol/exports.h"

static const struct php_offsets versions[] = {
	{ 8, 1, .current_frame = 488, .instructions = 72, .file = 144, .handler = 56 },
	{ 8, 2, .current_frame = 488, .instructions = 88, .file = 152, .handler = 72 },
	{ 8, 3, .current_frame = 488, .instructions = 80, .file = 144, .handler = 72 },
	{ 8, 4, .current_frame = 488, .instructions = 104, .file = 168, .handler = 88 },
	{ 8, 5, .current_frame = 512, .instructions = 104, .file = 168, .handler = 88 },
};

/* No symbol has the version, but the text of this HTTP header does. */
static void read_version(const struct binary *binary, struct php_layout *layout)
{
	static const char header[] = "X-Powered-By: PHP/";
	vector_for_each(segment, &binary->segments) {
		const uint8_t *found = segment->data ? memmem(segment->data, segment->file_size,
							      header, strlen(header)) :
						       NULL;
		if (!found)
			continue;
		size_t left = (size_t)(segment->data + segment->file_size - found) - strlen(header);
		AUTO(mem_free) char *text =
			string_copy_n((const char *)found + strlen(header), MIN(left, 8));
		char *end;
		layout->major = (unsigned int)strtoul(text, &end, 10);
		layout->minor = *end == '.' ? (unsigned int)strtoul(end + 1, NULL, 10) : 0;
		if (layout->major)
			return;
	}
}

struct php_layout *php_layout_read(const struct binary *binary)
{
	struct binary_symbol symbol;
	if (!binary_find_export(binary, "zend_execute_ex", &symbol))
		return NULL;
	struct php_layout *layout = NEW(struct php_layout);
	read_version(binary, layout);
	layout->is_threaded = !binary_find_export(binary, "executor_globals", &symbol);
	if (layout->is_threaded || binary->word_size != 8 || binary->big_endian)
		return layout;
	layout->globals = symbol.address;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == layout->major && versions[i].minor == layout->minor)
			layout->offsets = &versions[i];
	return layout;
}

struct frame_program *php_program_create(const struct php_layout *layout, uint64_t bias)
{
	enum { FRAME = FRAME_FIRST_FREE, FUNCTION, NAME, PATH, TYPE, INTERNAL };
	enum { EACH_FRAME, HAS_NAME, WRITTEN_IN_C, NEXT, END };
	const struct php_offsets *at = layout->offsets;
	struct assembler out = { 0 };
	assemble(&out, FRAME_ADD, INTERNAL, FRAME_ZERO, PHP_INTERNAL_FUNCTION, 0);
	assemble(&out, FRAME_LOAD, FRAME, FRAME_ZERO, bias + layout->globals + at->current_frame,
		 8);

	assemble_label(&out, EACH_FRAME);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME, FRAME_ZERO, END, 0);
	assemble(&out, FRAME_LOAD, FUNCTION, FRAME, PHP_FRAME_FUNCTION, 8);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FUNCTION, FRAME_ZERO, NEXT, 0);
	assemble(&out, FRAME_EMIT_LOAD, 0, FRAME, PHP_FRAME_INSTRUCTION, 8);
	assemble(&out, FRAME_LOAD, NAME, FUNCTION, PHP_FUNCTION_NAME, 8);
	assemble(&out, FRAME_EMIT, NAME, 0, 0, 0);
	assemble(&out, FRAME_EMIT_LOAD, 0, FUNCTION, PHP_FUNCTION_CLASS, 8);
	assemble(&out, FRAME_LOAD, TYPE, FUNCTION, 0, 1);
	assemble(&out, FRAME_JUMP_IF_EQUAL, TYPE, INTERNAL, WRITTEN_IN_C, 0);

	assemble(&out, FRAME_LOAD, PATH, FUNCTION, at->file, 8);
	assemble(&out, FRAME_JUMP_IF_BELOW, FRAME_ZERO, NAME, HAS_NAME, 0);
	assemble(&out, FRAME_ADD, NAME, PATH, 0, 0);
	assemble_label(&out, HAS_NAME);
	assemble(&out, FRAME_EMIT_LOAD, 0, NAME, PHP_STRING_HASH, 8);
	assemble(&out, FRAME_EMIT_LOAD, 0, FUNCTION, at->instructions, 8);
	assemble(&out, FRAME_EMIT, PATH, 0, 0, 0);
	assemble(&out, FRAME_EMIT_LOAD, 0, FUNCTION, at->file + 8, 8);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME_ZERO, FRAME_ZERO, NEXT, 0);

	assemble_label(&out, WRITTEN_IN_C);
	assemble(&out, FRAME_EMIT, FRAME_ZERO, 0, 0, 0);
	assemble(&out, FRAME_EMIT_LOAD, 0, FUNCTION, at->handler, 8);
	assemble(&out, FRAME_EMIT, FRAME_ZERO, 0, 0, 0);
	assemble(&out, FRAME_EMIT, FRAME_ZERO, 0, 0, 0);

	assemble_label(&out, NEXT);
	assemble(&out, FRAME_LOAD, FRAME, FRAME, PHP_FRAME_CALLER, 8);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME_ZERO, FRAME_ZERO, EACH_FRAME, 0);
	assemble_label(&out, END);
	return assembler_finish(&out);
}
