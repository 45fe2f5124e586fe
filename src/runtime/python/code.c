#include "runtime/python/code.h"

#include "base/text.h"

/* A program may compile code without end. */
#define CODES_MAX 65536
#define BYTECODE_COPIES_MAX 1024

void python_codes_deinit(struct python_code_map *codes)
{
	map_for_each(python_code_map, entry, codes)
		vector_deinit(&entry->value.lines);
	python_code_map_deinit(codes);
	*codes = (struct python_code_map){ 0 };
}

static bool is_still_there(struct python_heap *heap, const struct python_frame_words *frame)
{
	const struct python_layout *layout = heap->layout;
	const struct runtime_process *process = heap->process;
	return python_object_is(heap, frame->code, PYTHON_CODE) &&
	       runtime_read_number(process, frame->code + layout->name, 8) == frame->name &&
	       runtime_read_number(process, frame->code + layout->file, 8) == frame->file &&
	       runtime_read_number(process, frame->code + layout->first_line, 4) ==
		       frame->first_line;
}

static void read_lines(struct python_heap *heap, const struct python_frame_words *frame,
		       struct python_lines *out)
{
	AUTO(vector_deinit) struct buffer table = { 0 };
	uint64_t address = runtime_read_number(heap->process, frame->code + heap->layout->lines, 8);
	if (python_read_bytes(heap, address, &table))
		python_lines_decode(out, heap->layout->minor, cursor_over(table.items, table.count),
				    (uint32_t)frame->first_line);
}

static enum python_code_kind kind_of(const char *name, const char *file)
{
	/* From 3.13 on, a frame of this file checks what a constructor returns. */
	if (text_equal(file, "__init__"))
		return PYTHON_CODE_HIDDEN;
	if (!text_ends_with(file, "/threading.py") || text_ends_with(name, "__enter__") ||
	    text_ends_with(name, "_acquire_restore"))
		return PYTHON_CODE_ORDINARY;
	return text_ends_with(name, "_bootstrap") ? PYTHON_CODE_THREAD_START :
						    PYTHON_CODE_SIGNALLING;
}

static struct python_code read_code(struct python_heap *heap,
				    const struct python_frame_words *frame)
{
	struct python_code code = { PYTHON_CODE_UNREAD };
	AUTO(vector_deinit) struct buffer name = { 0 };
	AUTO(vector_deinit) struct buffer file = { 0 };
	if (!python_read_str(heap, frame->name, &name) ||
	    !python_read_str(heap, frame->file, &file))
		return code;
	read_lines(heap, frame, &code.lines);
	/*
	 * The body of a module or a class is freed once it has run, but the functions that it made
	 * keep its file's name, and the class its own. Other strings may be newcomers by now.
	 */
	if (!is_still_there(heap, frame)) {
		vector_deinit(&code.lines);
		if (!text_ends_with(buffer_text(&file), ".py") &&
		    !text_starts_with(buffer_text(&file), "<frozen ") &&
		    !(text_equal(buffer_text(&file), "<string>") &&
		      text_equal(buffer_text(&name), "<module>")))
			return code;
	}
	code.kind = kind_of(buffer_text(&name), buffer_text(&file));
	code.function = runtime_intern_function(heap->process, buffer_text(&name),
						buffer_text(&file), (uint32_t)frame->first_line);
	return code;
}

struct python_code *python_codes_find(struct python_code_map *codes, struct python_heap *heap,
				      const struct python_frame_words *frame)
{
	if (python_code_map_count(codes) >= CODES_MAX)
		python_codes_deinit(codes);
	struct python_frame_words key = *frame;
	key.instruction = 0;
	struct python_code *code = python_code_map_insert(codes, key, NULL);
	/* What was gone may be compiled again in the same place, as in a loop around exec(). */
	if (!code->function)
		*code = read_code(heap, frame);
	return code;
}

/* In a free-threaded build, each thread may run a copy of its own. */
static uint32_t line_in_copy(struct python_code *code, const struct python_heap *heap,
			     const struct python_frame_words *frame)
{
	uint32_t size = vector_last(&code->lines)->end;
	if (frame->instruction - code->bytecode_copy >= size) {
		uint64_t copies[BYTECODE_COPIES_MAX];
		uint64_t array = runtime_read_number(
			heap->process, frame->code + heap->layout->bytecode_copies, 8);
		uint64_t count = runtime_read_number(heap->process, array, 8);
		count = MIN(count, ARRAY_SIZE(copies));
		runtime_read(heap->process, array + 8, (size_t)count * sizeof(*copies), copies);
		for (size_t i = 0; i < count; i++)
			if (frame->instruction - le64toh(copies[i]) < size)
				code->bytecode_copy = le64toh(copies[i]);
	}
	return python_lines_find(&code->lines, frame->instruction - code->bytecode_copy);
}

uint32_t python_code_line(struct python_code *code, const struct python_heap *heap,
			  const struct python_frame_words *frame)
{
	const struct python_layout *layout = heap->layout;
	if (!code->lines.count)
		return 0;
	/* A frame that has not begun is one instruction before its first. */
	int64_t offset = (int32_t)frame->instruction * (int64_t)(layout->minor == 10 ? 2 : 1);
	if (layout->minor >= 11)
		offset = (int64_t)(frame->instruction - frame->code - layout->bytecode);
	if (offset >= -2 && offset < vector_last(&code->lines)->end)
		return offset < 0 ? (uint32_t)frame->first_line :
				    python_lines_find(&code->lines, (uint64_t)offset);
	return layout->bytecode_copies ? line_in_copy(code, heap, frame) : 0;
}
