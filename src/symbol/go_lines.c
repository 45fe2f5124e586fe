/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package. */
#include "symbol/go_lines.h"

#include "base/search.h"
#include "symbol/elf_image.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define INLINE_DEPTH_MAX 256

/* Places in moduledata, in words. Go 1.20 put two more before the last. */
#define MODULE_NAMES 1
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA 38

struct go_lines {
	const struct binary *binary;
	struct binary_bytes bytes;
	bool since_1_20;
	uint8_t quantum; /* instructions are a multiple of this long */
	uint64_t function_count;
	uint64_t text_address;
	uint64_t function_data_address; /* or 0 */
	struct cursor names, units, files, values, functions;
};

struct go_record {
	uint64_t address, size;
	uint32_t name, file_values, line_values, unit, declared_line;
	uint32_t inline_values, inline_tree; /* 0 values: nothing is inlined */
};

static struct cursor advanced(struct cursor c, uint64_t count, size_t size)
{
	cursor_take_array(&c, count, size);
	return c;
}

static uint32_t entry_at(struct cursor c, uint64_t index)
{
	c = advanced(c, index, 4);
	return cursor_u32(&c);
}

static const char *string_at(struct cursor c, uint64_t offset)
{
	c = advanced(c, offset, 1);
	return cursor_string(&c);
}

static uint64_t word_at(const struct go_lines *table, struct cursor c, uint64_t index)
{
	c = advanced(c, index, table->binary->word_size);
	return cursor_word(&c, table->binary->word_size);
}

static bool read_header(struct go_lines *table, struct binary_bytes bytes)
{
	struct cursor start = binary_cursor(table->binary, bytes), c = start;
	uint32_t magic = cursor_u32(&c);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&c))
		return false;
	table->bytes = bytes;
	table->since_1_20 = magic == MAGIC_1_20;
	table->quantum = cursor_u8(&c);
	if (cursor_u8(&c) != table->binary->word_size)
		return false;
	table->function_count = word_at(table, c, 0);
	table->text_address = word_at(table, c, 2);
	table->names = advanced(start, word_at(table, c, 3), 1);
	table->units = advanced(start, word_at(table, c, 4), 1);
	table->files = advanced(start, word_at(table, c, 5), 1);
	table->values = advanced(start, word_at(table, c, 6), 1);
	table->functions = advanced(start, word_at(table, c, 7), 1);
	return table->function_count &&
	       !advanced(table->functions, table->function_count, 8).failed;
}

/* The C linker may have merged it into another section. */
static bool find_header(struct go_lines *table)
{
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		struct binary_bytes bytes = { 0 };
		binary_section(table->binary, homes[i], &bytes);
		for (size_t at = 0; at < bytes.size; at += 4)
			if (read_header(table,
					(struct binary_bytes){ bytes.data + at, bytes.size - at,
							       bytes.address + at }))
				return true;
	}
	return false;
}

/* moduledata has no section of its own. It starts by pointing at the header and the names. */
static void find_module(struct go_lines *table)
{
	uint64_t header_address = table->bytes.address;
	const struct binary *binary = table->binary;
	vector_for_each(segment, &binary->segments) {
		struct binary_bytes bytes = { segment->data, (size_t)segment->file_size };
		struct cursor c = binary_cursor(binary, bytes);
		cursor_take(&c, -segment->address % binary->word_size);
		for (; segment->writable && cursor_left(&c); cursor_take(&c, binary->word_size)) {
			if (word_at(table, c, 0) != header_address ||
			    word_at(table, c, MODULE_NAMES) != header_address + table->names.pos)
				continue;
			table->text_address = word_at(table, c, MODULE_TEXT);
			table->function_data_address = word_at(
				table, c, MODULE_FUNCTION_DATA + (table->since_1_20 ? 2 : 0));
			return;
		}
	}
}

struct go_lines *go_lines_create(const struct binary *binary)
{
	struct go_lines table = { .binary = binary };
	if (!elf_section_named(binary, ".go.buildinfo") || !find_header(&table))
		return NULL;
	find_module(&table);
	return table.text_address ? mem_copy(&table, sizeof(table)) : NULL;
}

bool go_lines_locate(const struct binary *binary, struct binary_bytes *bytes,
		     uint64_t *text_address)
{
	AUTO(mem_free) struct go_lines *table = go_lines_create(binary);
	if (!table)
		return false;
	*bytes = table->bytes;
	*text_address = table->text_address;
	return true;
}

void go_lines_destroy(struct go_lines *table)
{
	free(table);
}

static bool find_function(const struct go_lines *table, uint64_t address, struct go_record *out)
{
	/* Pairs of a function's start and its record's place, and then the end of the last. */
	uint64_t offset = address - table->text_address;
	size_t after = COUNT_LEADING(i, (size_t)table->function_count,
				     entry_at(table->functions, 2 * i) <= offset);
	if (!after || offset >= entry_at(table->functions, 2 * after))
		return false;
	uint32_t start = entry_at(table->functions, 2 * after - 2);
	*out = (struct go_record){ .address = table->text_address + start,
				   .size = entry_at(table->functions, 2 * after) - start };

	struct cursor c = advanced(table->functions, entry_at(table->functions, 2 * after - 1), 1);
	cursor_u32(&c); /* its start again */
	out->name = cursor_u32(&c);
	cursor_take(&c,
		    12); /* the size of its arguments, deferreturn, the stack pointer's values */
	out->file_values = cursor_u32(&c);
	out->line_values = cursor_u32(&c);
	uint32_t value_tables = cursor_u32(&c);
	out->unit = cursor_u32(&c);
	out->declared_line = table->since_1_20 ? cursor_u32(&c) : 0;
	cursor_take(&c, 3); /* id and flags */
	uint8_t data_count = cursor_u8(&c);
	if (value_tables > PCDATA_INLINE_INDEX && data_count > FUNCDATA_INLINE_TREE) {
		out->inline_values = entry_at(c, PCDATA_INLINE_INDEX);
		out->inline_tree = entry_at(c, (uint64_t)value_tables + FUNCDATA_INLINE_TREE);
	}
	return !c.failed;
}

/* Decodes a table of (zigzag value change, distance) pairs up to `offset`. -1 means none. */
static int32_t value_at(const struct go_lines *table, uint32_t values, uint64_t offset)
{
	struct cursor c = advanced(table->values, values, 1);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; values && !c.failed;) {
		uint32_t change = (uint32_t)cursor_uleb(&c);
		if (!change && end)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_uleb(&c) * table->quantum;
		if (offset < end)
			return (int32_t)value;
	}
	return -1;
}

static struct source_level level_at(const struct go_lines *table, const struct go_record *function,
				    uint64_t offset, uint32_t name)
{
	struct source_level level = source_level_named(string_at(table->names, name));
	int32_t file = value_at(table, function->file_values, offset);
	int32_t line = value_at(table, function->line_values, offset);
	if (file >= 0 && line > 0) {
		uint32_t path = entry_at(table->units, (uint64_t)function->unit + (uint32_t)file);
		level.declared_file = level.file = string_at(table->files, path);
		level.line = (uint32_t)line;
	}
	return level;
}

/* Adds the call that is inlined at `*offset`, if any, and moves to where its caller makes it. */
static bool add_inlined_call(const struct go_lines *table, const struct go_record *function,
			     uint64_t *offset, struct source_levels *levels)
{
	struct binary_bytes tree;
	int32_t index = value_at(table, function->inline_values, *offset);
	if (index < 0 || !table->function_data_address ||
	    !binary_bytes_at(table->binary, table->function_data_address + function->inline_tree,
			     &tree))
		return false;
	struct cursor c = advanced(binary_cursor(table->binary, tree), (uint32_t)index,
				   table->since_1_20 ? 16 : 20);
	cursor_take(&c, table->since_1_20 ? 4 : 12);
	struct source_level level = level_at(table, function, *offset, cursor_u32(&c));
	uint32_t call_offset = cursor_u32(&c);
	level.declared_line = table->since_1_20 ? cursor_u32(&c) : 0;
	if (c.failed || !level.name[0])
		return false;
	vector_push(levels, level);
	*offset = call_offset;
	return true;
}

bool go_lines_resolve(const struct go_lines *table, uint64_t address, struct source_levels *levels,
		      struct resolved_code *out)
{
	struct go_record function;
	if (!find_function(table, address, &function))
		return false;
	/* C code may lie between Go functions, where the line table of the one before has ended. */
	uint64_t offset = address - function.address;
	if (value_at(table, function.line_values, offset) < 0)
		return false;

	size_t first = levels->count;
	while (levels->count - first < INLINE_DEPTH_MAX &&
	       add_inlined_call(table, &function, &offset, levels))
		continue;
	struct source_level *own =
		vector_push(levels, level_at(table, &function, offset, function.name));
	own->declared_line = function.declared_line;
	for (struct source_level *inner = &levels->items[first]; inner < own; inner++, own--) {
		struct source_level swapped = *inner;
		*inner = *own;
		*own = swapped;
	}
	out->address = function.address;
	out->size = function.size;
	return true;
}
