/*
 * PHP: the command, php-fpm, CGI and Apache's module. A process runs one script at a time, so a
 * global variable leads to its frames.
 */
#include "runtime/php/php.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/php/layout.h"
#include "runtime/placement.h"

#define TEXT_LENGTH_MAX 4096
#define INSTRUCTIONS_MAX (1 << 20)
/* Without OPcache a function has new addresses in each request. At this many, all are forgotten. */
#define KNOWN_MAX (1 << 18)
#define READING_WORDS (sizeof(struct php_reading) / 8)

DEFINE_MAP(php_function_map, struct php_reading, uint32_t);

struct php {
	const struct runtime_process *process;
	struct php_function_map functions; /* by a reading without its instruction */
	struct index_map lines; /* by function, and index of the instruction */
};

static void *detect(const struct binary *binary)
{
	return php_layout_read(binary);
}

static void *attach(const void *detected, struct runtime_process *process)
{
	const struct php_layout *layout = detected;
	if (!layout->offsets) {
		runtime_report(
			process,
			"PHP functions do not show: hotwait does not know PHP %u.%u%s. It reads 8.1 to 8.5 without ZTS, on 64-bit machines.",
			layout->major, layout->minor, layout->is_threaded ? " (ZTS)" : "");
		return NULL;
	}
	process->program = php_program_create(layout, process->bias);
	struct php *php = NEW(struct php);
	php->process = process;
	return php;
}

static void detach(void *instance)
{
	struct php *php = instance;
	php_function_map_deinit(&php->functions);
	index_map_deinit(&php->lines);
	free(php);
}

/* OPcache's code runs in the interpreter's frame, and PCRE's has one without a frame pointer. */
static enum unwind_step_result step(void *instance, struct unwind_step *frame)
{
	return UNWIND_STEP_SEARCH;
}

/* Bernstein's hash, with its top bit set. Bytes are signed on some processors and not on others. */
static bool hash_matches(const char *text, size_t length, uint64_t hash)
{
	uint64_t as_signed = 5381, as_unsigned = 5381, top = UINT64_C(1) << 63;
	for (size_t i = 0; i < length; i++) {
		as_signed = as_signed * 33 + (uint64_t)(int8_t)text[i];
		as_unsigned = as_unsigned * 33 + (uint8_t)text[i];
	}
	return hash == (as_signed | top) || hash == (as_unsigned | top);
}

/* NULL unless it is a whole string, which has `hash` if that is not 0. The caller frees it. */
static char *read_text(const struct php *php, uint64_t string, uint64_t hash)
{
	uint64_t length = runtime_read_number(php->process, string + PHP_STRING_LENGTH, 8);
	if (!length || length > TEXT_LENGTH_MAX)
		return NULL;
	AUTO(mem_free) char *text = mem_alloc((size_t)length + 1, 1);
	hash = hash ?: runtime_read_number(php->process, string + PHP_STRING_HASH, 8);
	if (!runtime_read(php->process, string + PHP_STRING_TEXT, (size_t)length + 1, text) ||
	    text[length] || (hash && !hash_matches(text, (size_t)length, hash)))
		return NULL;
	return TAKE(text);
}

static char *read_name(const struct php *php, const struct php_reading *reading, const char *file)
{
	if (!reading->name)
		return string_format("(top level) %s", path_base_name(file));
	AUTO(mem_free) char *name = read_text(php, reading->name, reading->hash);
	/* From PHP 8.4 on, a closure's name says where it is. */
	if (!name || !reading->class || text_starts_with(name, "{closure:"))
		return TAKE(name);
	AUTO(mem_free) char *class = read_text(
		php, runtime_read_number(php->process, reading->class + PHP_CLASS_NAME, 8), 0);
	/* Before that, it repeats the namespace. */
	return class ? string_format("%s::%s", class,
				     text_ends_with(name, "{closure}") ? "{closure}" : name) :
		       NULL;
}

/* 0 if its strings are gone. */
static uint32_t function_of(struct php *php, struct php_reading reading)
{
	reading.instruction = 0;
	const uint32_t *known = php_function_map_find(&php->functions, reading);
	if (known)
		return *known;
	AUTO(mem_free) char *file =
		reading.file ? read_text(php, reading.file, reading.name ? 0 : reading.hash) :
			       string_copy("");
	AUTO(mem_free) char *name = file ? read_name(php, &reading, file) : NULL;
	if (!name)
		return 0;
	uint32_t id = runtime_intern_function(php->process, name, file, (uint32_t)reading.lines);
	*php_function_map_insert(&php->functions, reading, NULL) = id;
	return id;
}

/* 0 unless `instruction` is one of the function's. */
static uint32_t line_of(struct php *php, uint32_t function, const struct php_reading *reading,
			uint64_t instruction)
{
	uint64_t offset = instruction - reading->code, index = offset / PHP_INSTRUCTION_SIZE;
	if (offset % PHP_INSTRUCTION_SIZE || index >= INSTRUCTIONS_MAX)
		return 0;
	uint64_t key = key_pair(function, (uint32_t)index);
	const uint32_t *known = index_map_find(&php->lines, key);
	if (known)
		return *known;
	uint32_t line =
		(uint32_t)runtime_read_number(php->process, instruction + PHP_INSTRUCTION_LINE, 4);
	if (!line || line < (uint32_t)reading->lines || line > reading->lines >> 32)
		return 0;
	*index_map_insert(&php->lines, key, NULL) = line;
	return line;
}

static void add_frame(struct php *php, struct placement *placement,
		      const struct php_reading *reading, uint64_t newer_instruction)
{
	/* A fiber begins with a frame that has no name. */
	if (!reading->name && !reading->file)
		return;
	uint32_t function = function_of(php, *reading);
	if (!function)
		placement_add_label(placement, "[unknown PHP]");
	else if (!reading->file)
		placement_add(placement, function, 0, reading->code);
	else
		placement_add(placement, function,
			      line_of(php, function, reading, newer_instruction) ?:
				      line_of(php, function, reading, reading->instruction),
			      0);
}

static void read_stack(void *instance, const struct runtime_sample *sample,
		       struct runtime_stack *out)
{
	/* Built by GCC, the interpreter keeps its place here, and stores it only before a call. */
	enum { R15 = 15, X28 = 28 };
	struct php *php = instance;
	/* A thread that a library has started runs no PHP. */
	if (sample->tid != php->process->pid)
		return;
	if (php_function_map_count(&php->functions) + index_map_count(&php->lines) > KNOWN_MAX) {
		php_function_map_clear(&php->functions);
		index_map_clear(&php->lines);
	}
	struct placement placement = placement_begin(php->process, sample, out);
	if (sample->raw->reading_count == FRAME_WORDS_MAX)
		placement_add_label(&placement, PLACEMENT_TOO_DEEP);
	for (size_t i = sample->raw->reading_count / READING_WORDS; i-- > 0;) {
		struct php_reading reading;
		memcpy(&reading, sample->raw->reading + i * READING_WORDS, sizeof(reading));
		add_frame(php, &placement, &reading, i ? 0 : runtime_register(sample, R15, X28));
	}
	placement_end(&placement);
}

static bool is_library(const char *function, const char *file)
{
	return !*file;
}

static const struct runtime_clue native_clues[] = {
	{ "zend_gc_collect_cycles", .activity = "[garbage collection]" },
	/* An extension, such as OPcache, may come between this and the compiler. */
	{ "compile_filename" },
	{ "compile_file", .activity = "[compiling]" },
	{ "compile_string", .activity = "[compiling]" },
	{ 0 },
};

const struct runtime php_runtime = {
	.name = "[php]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.step = step,
	.read_stack = read_stack,
	.is_library = is_library,
	.generates_code = true,
	.native_clues = native_clues,
};
