#include "runtime/python/layout.h"

#define OLDEST_MINOR 8
#define FIRST_SELF_DESCRIBING_MINOR 13
#define NEWEST_MINOR 15

#define UNTIL_3_10                                                                             \
	.interpreters = 32, .threads = 8, .next_thread = 8, .interpreter = 16, .pthread = 176, \
	.frame = 24, .caller = 24, .code = 32, .name = 112, .file = 104, .first_line = 40,     \
	.lines = 120, .object_size = 16, .ascii_size = 48, .unicode_size = 72
#define FROM_3_11                                                                                 \
	.interpreters = 40, .next_thread = 8, .interpreter = 16, .cframe = 56, .instruction = 56, \
	.locals = 72, .name = 128, .file = 112, .lines = 136, .object_size = 16

/* As offsetof() gives them with each version's headers. They are the same on x86-64 and arm64. */
static const struct python_layout known_layouts[] = {
	{ 8, UNTIL_3_10, .gil = 1152, .instruction = 104, .locals = 360 },
	{ 9, UNTIL_3_10, .gil = 352, .instruction = 104, .locals = 360 },
	{ 10, UNTIL_3_10, .gil = 352, .instruction = 96, .locals = 352, .cframe = 48,
	  .outer_cframe = 8 },
	{ 11, FROM_3_11, .gil = 360, .threads = 16, .pthread = 152, .tid = 160, .frame = 8,
	  .outer_cframe = 16, .caller = 48, .code = 32, .entry_mark = 68, .first_line = 72,
	  .bytecode = 184, .ascii_size = 48, .unicode_size = 72, .shared_keys = 872 },
	{ 12, FROM_3_11, .gil = 384, .threads = 72, .pthread = 136, .tid = 144, .frame = 0,
	  .caller = 8, .code = 0, .entry_mark = 70, .first_line = 68, .bytecode = 192,
	  .ascii_size = 40, .unicode_size = 56, .shared_keys = 880 },
};

/* Where the fields that we need are in _Py_DebugOffsets, counted in its 64-bit words. */
static const struct debug_words {
	uint8_t gil, next_thread, pthread, frame_section, code_section, object_section;
	uint16_t shared_keys; /* an offset that it does not give, with a PyObject of 16 bytes */
} debug_words[] = {
	{ 14, 21, 24, 28, 34, 44, 880 }, /* 3.13 */
	{ 15, 24, 27, 31, 39, 50, 880 },
	{ 15, 24, 30, 39, 47, 58, 888 },
};

const struct python_layout *python_known_layout(unsigned int minor)
{
	return minor - OLDEST_MINOR < ARRAY_SIZE(known_layouts) ?
		       &known_layouts[minor - OLDEST_MINOR] :
		       NULL;
}

static uint64_t word_at(const struct binary *binary, uint64_t address)
{
	struct binary_bytes bytes = { 0 };
	binary_bytes_at(binary, address, &bytes);
	struct cursor c = binary_cursor(binary, bytes);
	return cursor_word(&c, binary->word_size);
}

/* _PyRuntime begins with the offsets, and the file holds them already. */
static bool read_debug_offsets(const struct binary *binary, uint64_t runtime, unsigned int minor,
			       struct python_layout *out)
{
	struct binary_bytes bytes;
	if (!binary_bytes_at(binary, runtime, &bytes))
		return false;
	struct cursor c = binary_cursor(binary, bytes);
	const uint8_t *cookie = cursor_take(&c, 8);
	uint32_t words[64];
	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		words[i] = (uint32_t)cursor_u64(&c);
	if (c.failed || memcmp(cookie, "xdebugpy", 8) != 0)
		return false;

	const struct debug_words *at = &debug_words[minor - FIRST_SELF_DESCRIBING_MINOR];
	const uint32_t *frame = &words[at->frame_section], *code = &words[at->code_section];
	uint32_t object_size = words[at->object_section];
	*out = (struct python_layout){
		.minor = minor,
		.free_threaded = words[2],
		.interpreters = words[5],
		.next_interpreter = words[8],
		.threads = words[9],
		.gil = words[at->gil],
		.next_thread = words[at->next_thread],
		.interpreter = words[at->next_thread + 1],
		.frame = words[at->next_thread + 2],
		.pthread = words[at->pthread],
		.tid = words[at->pthread + 1],
		.caller = frame[1],
		.code = frame[2],
		.instruction = frame[3],
		.locals = frame[4],
		.entry_mark = frame[5],
		.file = code[1],
		.name = code[3],
		.lines = code[4],
		.first_line = code[5],
		.bytecode = code[9],
		.bytecode_copies = minor >= 14 && words[2] ? code[10] : 0,
		.object_size = object_size,
		.ascii_size = object_size + 24,
		.unicode_size = object_size + 40,
		.shared_keys = at->shared_keys + object_size - 16,
	};
	/* A pre-release may order the fields in another way. */
	return object_size == (out->free_threaded ? 32 : 16) && out->locals < frame[0] &&
	       out->entry_mark < out->locals && out->bytecode < code[0] &&
	       out->lines < out->bytecode && out->tid == out->pthread + 8;
}

/* PY_VERSION_HEX, or before 3.11 as much of it as the functions that each version added tell. */
static uint32_t version_of(const struct binary *binary)
{
	static const struct {
		const char *added;
		uint32_t version;
	} history[] = {
		{ "PyIter_Send", 0x030a0000 },	 { "PyCMethod_New", 0x03090000 },
		{ "PyConfig_Read", 0x03080000 }, { "_PyRuntime", 0x03070000 },
		{ "PyOS_FSPath", 0x03060000 },	 { "PyString_Type", 0x02070000 },
	};
	struct binary_symbol symbol;
	if (binary_find_export(binary, "Py_Version", &symbol))
		return (uint32_t)word_at(binary, symbol.address);
	for (size_t i = 0; i < ARRAY_SIZE(history); i++)
		if (binary_find_export(binary, history[i].added, &symbol))
			return history[i].version;
	return 0x03050000;
}

bool python_binary_read(const struct binary *binary, struct python_binary *out)
{
	*out = (struct python_binary){ 0 };
	struct binary_symbol runtime = { 0 };
	if (!binary_find_export(binary, "Py_GetVersion", &(struct binary_symbol){ 0 }) ||
	    !binary_find_export(binary, "PyEval_EvalFrameEx", &out->evaluator))
		return false;
	binary_find_export(binary, "_PyEval_EvalFrameDefault", &out->evaluator);
	binary_find_export(binary, "_PyRuntime", &runtime);
	out->runtime = runtime.address;

	uint32_t version = version_of(binary);
	unsigned int major = version >> 24, minor = version >> 16 & 0xff;
	bool is_known = major == 3 && minor >= OLDEST_MINOR && minor <= NEWEST_MINOR &&
			binary->word_size == 8 && !binary->big_endian && out->runtime;
	if (is_known && python_known_layout(minor))
		out->layout = *python_known_layout(minor);
	else if (!is_known || !read_debug_offsets(binary, out->runtime, minor, &out->layout))
		snprintf(
			out->problem, sizeof(out->problem),
			"Python functions do not show: hotwait reads the 64-bit releases of CPython "
			"3.%d to 3.%d, and this is a %d-bit CPython %u.%u.",
			OLDEST_MINOR, NEWEST_MINOR, binary->word_size * 8, major, minor);
	return true;
}
