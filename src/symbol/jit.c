/* Both formats are specified in the kernel's tools/perf/Documentation: jit-interface, jitdump. */
#include "symbol/jit.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/jit_name.h"
#include "symbol/lines.h"
#include "symbol/ranges.h"

#define BLOCK_SIZE (256 << 10)
#define DUMP_ALIGNMENT 8 /* a record may be padded to it */
#define ENTRY_SIZE_MAX (64 << 20) /* of a line, a record, or a function's code */
#define TAIL_SIZE 64

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_RECORD_HEADER_SIZE 16
#define DUMP_FLAG_CPU_CLOCK 1
/* V8 pads its header with this, and adds to each line's address the size of an ELF header. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_SHIFT 0x40

enum dump_record { DUMP_LOAD, DUMP_MOVE, DUMP_LINES };

struct jit_line {
	uint32_t offset; /* in the code */
	uint32_t file; /* string */
	uint32_t line;
};

struct jit_table {
	enum jit_format format;
	int fd;
	char *name;
	const struct notifier *notifier;
	bool warned, abandoned;

	uint64_t consumed, seen_size; /* of the file */
	uint64_t tail_hash; /* of the last bytes consumed */
	uint64_t read_ns;
	/* The read in progress spreads the bytes from `from_offset` over these times. */
	uint64_t from_offset, from_ns, to_ns;

	bool big_endian, has_times;
	uint32_t line_shift;
	struct index_map by_dump_index;
	struct jit_code announced; /* the lines of code that is yet to be loaded */

	struct string_table strings;
	VECTOR(struct jit_code) codes;
	VECTOR(struct jit_line) lines;
	/* In two parts, so that a read sorts only the small one. The values are codes. */
	struct ranges older, recent;
};

struct jit_table *jit_table_create(enum jit_format format, int fd, const char *name,
				   const struct notifier *notifier)
{
	struct jit_table *table = NEW(struct jit_table);
	table->format = format;
	table->fd = fd;
	table->name = string_copy(name);
	table->notifier = notifier;
	return table;
}

void jit_table_destroy(struct jit_table *table)
{
	if (!table)
		return;
	fd_close(&table->fd);
	free(table->name);
	index_map_deinit(&table->by_dump_index);
	string_table_deinit(&table->strings);
	vector_deinit(&table->codes);
	vector_deinit(&table->lines);
	vector_deinit(&table->older);
	vector_deinit(&table->recent);
	free(table);
}

static void warn_once(struct jit_table *table, uint64_t offset, const char *problem)
{
	if (!table->warned)
		notify_warn(table->notifier, "%s: byte %" PRIu64 ": %s", table->name, offset,
			    problem);
	table->warned = true;
}

static void abandon(struct jit_table *table, uint64_t offset, const char *problem)
{
	notify_warn(table->notifier, "%s: byte %" PRIu64 ": %s; the rest is not read", table->name,
		    offset, problem);
	table->abandoned = true;
}

/* When the entry that ends at `offset` is taken to have been written. */
static uint64_t estimated_time(const struct jit_table *table, uint64_t offset)
{
	double share = (double)(offset - table->from_offset) /
		       (double)(table->seen_size - table->from_offset);
	return table->from_ns + (uint64_t)(share * (double)(table->to_ns - table->from_ns));
}

static bool add_code(struct jit_table *table, struct jit_code code)
{
	if (code.size > ENTRY_SIZE_MAX || code.address + code.size < code.address)
		return false;
	code.id = (uint32_t)table->codes.count;
	/* The time of the file's last change is that of its last entry. */
	bool is_exact = table->has_times || (code.loaded_ns == table->to_ns && table->to_ns);
	code.earliest_ns = is_exact ? code.loaded_ns : table->from_ns;
	code.latest_ns = is_exact ? code.loaded_ns : table->to_ns ?: table->read_ns;
	ranges_add(&table->recent, code.address, code.address + code.size, code.id);
	vector_push(&table->codes, code);
	return true;
}

/* These two parse what lies at `table->consumed`, and return how much of it they used. */
static size_t parse_map(struct jit_table *table, const struct buffer *bytes, bool is_all)
{
	const char *text = (const char *)bytes->items;
	const char *newline =
		memrchr(text, '\n', bytes->count) ?: memrchr(text, '\r', bytes->count);
	size_t size = is_all ? bytes->count : newline ? (size_t)(newline + 1 - text) : 0;

	for (struct span rest = { text, text + size }, line; span_take_line(&rest, &line);) {
		uint64_t offset = table->consumed + (uint64_t)(line.start - text);
		struct jit_code code = { .loaded_ns = estimated_time(
						 table,
						 table->consumed + (uint64_t)(rest.start - text)) };
		bool valid =
			span_take_hex(&line, &code.address) && span_take_hex(&line, &code.size);
		AUTO(mem_free) char *name = string_copy_n(line.start, span_length(line));
		code.function = jit_name_parse(&table->strings, name);
		bool cut = rest.start[-1] != '\n' && rest.start[-1] != '\r';
		if (!(valid && name[0] && add_code(table, code)) && !cut)
			warn_once(table, offset, "the line is not \"ADDRESS SIZE NAME\"");
	}
	return size;
}

static bool parse_lines(struct jit_table *table, struct cursor *c)
{
	struct jit_code announced = { .address = cursor_u64(c),
				      .first_line = (uint32_t)table->lines.count };
	uint32_t file = 0;
	for (uint64_t left = cursor_u64(c); left && !c->failed; left--) {
		uint64_t offset = cursor_u64(c) - table->line_shift - announced.address;
		uint32_t line = cursor_u32(c);
		cursor_u32(c); /* discriminator */
		const char *path = cursor_string(c);
		file = text_equal(path, "\xff") ? file : string_intern(&table->strings, path);
		vector_push(&table->lines, { (uint32_t)offset, file, line });
		announced.line_count++;
	}
	/* Node 20 writes freed memory for some paths, and a zero in one throws the rest off. */
	if (cursor_left(c) >= DUMP_ALIGNMENT)
		announced.line_count = 0;
	if (!c->failed)
		table->announced = announced;
	return !c->failed;
}

static bool parse_load(struct jit_table *table, struct cursor *c, uint64_t offset, uint64_t time_ns)
{
	cursor_take(c, 16); /* pid, tid, and the address again */
	struct jit_code code = { .address = cursor_u64(c), .loaded_ns = time_ns };
	code.size = cursor_u64(c);
	uint64_t index = cursor_u64(c);
	const char *name = cursor_string(c);
	if (c->failed)
		return false;
	code.function = jit_name_parse(&table->strings, name);
	code.bytes_offset = cursor_left(c) >= code.size ? offset + c->pos : 0;
	if (table->announced.address == code.address) {
		code.first_line = table->announced.first_line;
		code.line_count = table->announced.line_count;
		table->announced = (struct jit_code){ 0 };
	}
	if (!name[0] || !add_code(table, code))
		return !name[0];
	*index_map_insert(&table->by_dump_index, index, NULL) = vector_last(&table->codes)->id;
	return true;
}

static bool parse_move(struct jit_table *table, struct cursor *c, uint64_t time_ns)
{
	cursor_take(c, 24); /* pid, tid, the new address again, and the old one */
	uint64_t address = cursor_u64(c);
	cursor_u64(c); /* the size, which does not change */
	const uint32_t *id = index_map_find(&table->by_dump_index, cursor_u64(c));
	if (!id || c->failed)
		return false;
	struct jit_code moved = table->codes.items[*id];
	moved.address = address;
	moved.loaded_ns = time_ns;
	return add_code(table, moved);
}

static void parse_record(struct jit_table *table, struct cursor record, uint64_t offset)
{
	uint32_t kind = cursor_u32(&record);
	cursor_u32(&record); /* size */
	uint64_t time_ns = cursor_u64(&record);
	/* Some runtimes write the time of day. */
	if (!table->has_times || time_ns > table->read_ns + NS_PER_S)
		time_ns = estimated_time(table, offset + record.size);

	if ((kind == DUMP_LOAD && !parse_load(table, &record, offset, time_ns)) ||
	    (kind == DUMP_MOVE && !parse_move(table, &record, time_ns)) ||
	    (kind == DUMP_LINES && !parse_lines(table, &record)))
		warn_once(table, offset, "the record is damaged");
}

/* Skips the header, if it is all there. */
static bool parse_dump_header(struct jit_table *table, struct cursor *c)
{
	uint32_t magic = cursor_u32(c);
	table->big_endian = c->big_endian = magic == __builtin_bswap32(DUMP_MAGIC);
	cursor_u32(c); /* version */
	uint32_t size = cursor_u32(c);
	cursor_u32(c); /* architecture */
	table->line_shift = cursor_u32(c) == V8_PADDING ? V8_LINE_SHIFT : 0;
	cursor_take(c, 12); /* pid and time */
	table->has_times = !(cursor_u64(c) & DUMP_FLAG_CPU_CLOCK);
	if (!c->failed && ((magic != DUMP_MAGIC && !c->big_endian) || size < DUMP_HEADER_SIZE))
		abandon(table, 0, "not a jitdump header");
	cursor_seek(c, size);
	return !c->failed && !table->abandoned;
}

static size_t parse_dump(struct jit_table *table, const struct buffer *bytes)
{
	struct cursor c = cursor_over(bytes->items, bytes->count);
	c.big_endian = table->big_endian;
	if (!table->consumed && !parse_dump_header(table, &c))
		return 0;
	while (cursor_left(&c) >= DUMP_RECORD_HEADER_SIZE) {
		uint64_t offset = table->consumed + c.pos;
		struct cursor header = c;
		cursor_u32(&header); /* kind */
		uint32_t size = cursor_u32(&header);
		if (size < DUMP_RECORD_HEADER_SIZE || size > ENTRY_SIZE_MAX)
			abandon(table, offset, "the record has an impossible size");
		if (table->abandoned || size > cursor_left(&c))
			break;
		parse_record(table, cursor_slice(&c, size), offset);
	}
	return c.pos;
}

static void parse_new_bytes(struct jit_table *table, bool final)
{
	AUTO(vector_deinit) struct buffer bytes = { 0 };
	for (uint64_t wanted = BLOCK_SIZE;
	     table->consumed < table->seen_size && !table->abandoned;) {
		uint64_t left = table->seen_size - table->consumed;
		vector_resize(&bytes, (size_t)MIN(wanted, left));
		if (error_discard(fd_read_at(table->fd, table->consumed, bytes.count, bytes.items)))
			return; /* it is being written afresh */
		bool at_end = bytes.count == left;
		size_t used = table->format == JIT_DUMP ? parse_dump(table, &bytes) :
							  parse_map(table, &bytes, final && at_end);
		table->consumed += used;
		if (at_end)
			return;
		if (!used && wanted >= ENTRY_SIZE_MAX)
			abandon(table, table->consumed, "the entry does not end");
		wanted *= used ? 1 : 2;
	}
}

static uint64_t hash_tail(const struct jit_table *table)
{
	uint8_t tail[TAIL_SIZE] = { 0 };
	size_t size = (size_t)MIN(table->consumed, TAIL_SIZE);
	error_discard(fd_read_at(table->fd, table->consumed - size, size, tail));
	return hash_bytes(tail, size);
}

static void sort_codes(struct jit_table *table)
{
	if (table->recent.count > 64 + table->older.count / 16) {
		vector_for_each(range, &table->recent)
			vector_push(&table->older, *range);
		table->recent.count = 0;
		ranges_sort(&table->older);
	}
	ranges_sort(&table->recent);
}

void jit_table_read(struct jit_table *table, uint64_t now_ns, uint64_t written_ns, bool final)
{
	struct stat status;
	table->from_ns = table->read_ns;
	table->to_ns = MAX(written_ns, table->from_ns);
	table->read_ns = now_ns;
	if (fstat(table->fd, &status))
		return;
	/* The JVM writes its whole map again each time that it is asked. */
	bool rewritten = table->consumed && hash_tail(table) != table->tail_hash;
	if (!rewritten && !final && (uint64_t)status.st_size == table->seen_size)
		return;
	table->from_offset = table->consumed = rewritten ? 0 : table->consumed;
	table->seen_size = (uint64_t)status.st_size;
	parse_new_bytes(table, final);
	table->tail_hash = hash_tail(table);
	sort_codes(table);
}

bool jit_table_lags(const struct jit_table *table)
{
	/* A full buffer is written out wherever in a record it happens to end. */
	return table->format == JIT_DUMP && !table->abandoned &&
	       (!table->consumed || table->consumed < table->seen_size);
}

static bool suits_better(const struct jit_code *code, const struct jit_code *best, uint64_t time_ns)
{
	if (!best)
		return true;
	bool loaded = code->loaded_ns <= time_ns;
	if (loaded != (best->loaded_ns <= time_ns))
		return loaded;
	bool newer = code->loaded_ns == best->loaded_ns ? code->id > best->id :
							  code->loaded_ns > best->loaded_ns;
	return newer == loaded;
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns)
{
	const struct ranges *parts[] = { &table->older, &table->recent };
	const struct jit_code *best = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		for (const struct range *range = ranges_find(parts[i], address); range;
		     range = ranges_find_outer(parts[i], range, address))
			if (suits_better(&table->codes.items[range->value], best, time_ns))
				best = &table->codes.items[range->value];
	return best;
}

const struct jit_code *jit_table_find_rival(const struct jit_table *table,
					    const struct jit_code *found, uint64_t address,
					    uint64_t first_ns, uint64_t last_ns)
{
	const struct ranges *parts[] = { &table->older, &table->recent };
	const struct jit_code *certain = NULL, *rival = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		for (const struct range *range = ranges_find(parts[i], address); range;
		     range = ranges_find_outer(parts[i], range, address)) {
			const struct jit_code *code = &table->codes.items[range->value];
			if (code->latest_ns <= first_ns && (!certain || code->id > certain->id))
				certain = code;
			if (code->earliest_ns <= last_ns && (!rival || code->id > rival->id) &&
			    !text_equal(code->function.name, found->function.name))
				rival = code;
		}
	}
	/* What was certainly loaded by then has replaced all that came before it. */
	return rival && (!certain || rival->id >= certain->id) ? rival : NULL;
}

const struct jit_code *jit_table_code(const struct jit_table *table, uint32_t id)
{
	return id < table->codes.count ? &table->codes.items[id] : NULL;
}

struct source_level jit_table_describe(const struct jit_table *table, const struct jit_code *code,
				       uint64_t address)
{
	const struct jit_line *best = NULL;
	for (uint32_t i = 0; i < code->line_count; i++) {
		const struct jit_line *line = &table->lines.items[code->first_line + i];
		if (line->offset <= address - code->address &&
		    (!best || line->offset >= best->offset))
			best = line;
	}
	struct source_level level = code->function;
	level.file = best ? string_text(&table->strings, best->file) : level.declared_file;
	level.line = best ? best->line : level.declared_line;
	return level;
}
