#include "symbol/kallsyms.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/lines.h"
#include "symbol/ranges.h"
#include "symbol/symbolizer.h"

#define KALLSYMS_SIZE_MAX (512 << 20)
/*
 * The list has no sizes. A symbol runs to the next one, but past the end of a module or program
 * lies code that is not listed: the last symbol before such a gap gets the rest of its page and one
 * more.
 */
#define GAP_MIN (256 << 10)
#define PAGE_BYTES 4096

struct entry {
	uint32_t name; /* an offset in `names` */
	uint32_t module; /* a string of `modules` */
	char type;
};

struct kallsyms {
	struct buffer names;
	struct string_table modules;
	VECTOR(struct entry) entries;
	struct ranges ranges; /* the values are entries */
};

static bool is_code(const struct entry *entry)
{
	return (entry->type | 0x20) == 't' || (entry->type | 0x20) == 'w';
}

static const char *name_of(const struct kallsyms *kallsyms, const struct entry *entry)
{
	return (const char *)kallsyms->names.items + entry->name;
}

static void append_name(struct buffer *names, struct span name)
{
	/* Only Rust's names are mangled. C's keep their clone suffixes, as in the kernel's logs. */
	if (span_length(name) > 2 && name.start[0] == '_' && name.start[1] == 'R') {
		AUTO(mem_free) char *mangled = string_copy_n(name.start, span_length(name));
		demangle_append(names, mangled);
	} else {
		buffer_append(names, name.start, span_length(name));
	}
	vector_push(names, 0);
}

/* "[module]", or 0 for anything else. */
static uint32_t intern_module(struct string_table *strings, struct span text)
{
	if (span_length(text) <= 2 || *text.start != '[')
		return 0;
	return string_intern_n(strings, text.start + 1,
			       span_length(text) - 1 - (text.end[-1] == ']'));
}

/* "ffffffffc0001000 t name\t[module]" */
static bool parse_line(struct kallsyms *kallsyms, struct span line)
{
	uint64_t address;
	if (!span_take_hex(&line, &address))
		return false;
	struct span type = span_take_word(&line), name = span_take_word(&line);
	if (span_length(type) != 1 || !span_length(name))
		return false;
	/* Absolute symbols are no places, and "$x" only marks where ARM code starts. */
	if (!address || (*type.start | 0x20) == 'a' || *name.start == '$')
		return true;

	struct entry entry = { .name = (uint32_t)kallsyms->names.count, .type = *type.start };
	entry.module = intern_module(&kallsyms->modules, line);
	append_name(&kallsyms->names, name);
	ranges_add(&kallsyms->ranges, address, address, (uint32_t)kallsyms->entries.count);
	vector_push(&kallsyms->entries, entry);
	return true;
}

static void set_ends(struct kallsyms *kallsyms)
{
	const struct range *next = NULL;
	for (size_t i = kallsyms->ranges.count; i--;) {
		struct range *range = &kallsyms->ranges.items[i];
		if (next && next->start == range->start)
			range->end = next->end;
		else if (next && next->start - range->start < GAP_MIN)
			range->end = next->start;
		else
			range->end = (range->start | (PAGE_BYTES - 1)) + 1 + PAGE_BYTES;
		next = range;
	}
	ranges_update_reach(&kallsyms->ranges);
}

struct kallsyms *kallsyms_parse(const char *text, size_t size, const char *name,
				const struct notifier *notifier)
{
	struct kallsyms *kallsyms = NEW(struct kallsyms);
	bool warned = false;
	for (struct span rest = { text, text + size }, line; span_take_line(&rest, &line);) {
		/* A last line that was cut short is no news. */
		if (parse_line(kallsyms, line) || warned || line.end == rest.end)
			continue;
		notify_warn(notifier, "%s: the line at byte %td is not \"ADDRESS TYPE NAME\"", name,
			    line.start - text);
		warned = true;
	}
	ranges_sort(&kallsyms->ranges);
	set_ends(kallsyms);
	return kallsyms;
}

struct error *kallsyms_read(const char *path, const struct notifier *notifier,
			    struct kallsyms **out)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	TRY(file_read_all(path, KALLSYMS_SIZE_MAX, &text));
	*out = kallsyms_parse(buffer_text(&text), text.count, path, notifier);
	return NULL;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vector_deinit(&kallsyms->names);
	string_table_deinit(&kallsyms->modules);
	vector_deinit(&kallsyms->entries);
	vector_deinit(&kallsyms->ranges);
	free(kallsyms);
}

bool kallsyms_hidden(const struct kallsyms *kallsyms)
{
	return !kallsyms->ranges.count;
}

/* Lower is better: a function over a mark of the linker's, then strong, global and plain names. */
static size_t alias_penalty(const struct kallsyms *kallsyms, const struct entry *entry)
{
	const char *name = name_of(kallsyms, entry);
	bool mark = text_ends_with(name, "text_start") || text_ends_with(name, "text_end") ||
		    text_equal(name, "_text") || text_equal(name, "_stext");
	size_t penalty = mark;
	penalty = penalty << 1 | ((entry->type | 0x20) == 'w');
	penalty = penalty << 1 | (entry->type >= 'a');
	penalty = penalty << 4 | MIN(strspn(name, "_"), 15);
	/* __x64_sys_getpid, not the __ia32_sys_getpid that shares its code. */
	return penalty << 1 | text_starts_with(name, "__ia32_");
}

static bool resolve(const struct kallsyms *kallsyms, uint64_t address, bool code,
		    struct kernel_symbol *out)
{
	const struct ranges *ranges = &kallsyms->ranges;
	const struct entry *best = NULL;
	for (const struct range *range = ranges_find(ranges, address); range;
	     range = ranges_find_outer(ranges, range, address)) {
		const struct entry *entry = &kallsyms->entries.items[range->value];
		if (is_code(entry) != code ||
		    (best && alias_penalty(kallsyms, entry) >= alias_penalty(kallsyms, best)))
			continue;
		best = entry;
		*out = (struct kernel_symbol){ name_of(kallsyms, entry),
					       string_text(&kallsyms->modules, entry->module),
					       range->start, range->end - range->start };
	}
	return best;
}

bool kallsyms_resolve(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *out)
{
	return resolve(kallsyms, address, true, out);
}

bool kallsyms_resolve_data(const struct kallsyms *kallsyms, uint64_t address,
			   struct kernel_symbol *out)
{
	return resolve(kallsyms, address, false, out);
}

bool kernel_symbol_parse(const char *text, uint64_t address, struct string_table *strings,
			 struct kernel_symbol *out)
{
	const char *plus = strchr(text, '+'), *slash = plus ? strchr(plus, '/') : NULL;
	if (!slash)
		return false;
	struct span rest = { slash + 1, slash + strlen(slash) };
	uint64_t offset, size;
	if (!span_take_hex(&(struct span){ plus + 1, slash }, &offset) ||
	    !span_take_hex(&rest, &size))
		return false;
	AUTO(vector_deinit) struct buffer name = { 0 };
	append_name(&name, (struct span){ text, plus });
	*out = (struct kernel_symbol){ string_keep(strings, (const char *)name.items),
				       string_text(strings, intern_module(strings, rest)),
				       address - offset, size };
	return true;
}

void kallsyms_move_kernel(struct kallsyms *kallsyms, uint64_t distance)
{
	struct ranges moved = { 0 };
	vector_for_each(range, &kallsyms->ranges)
		if (!kallsyms->entries.items[range->value].module)
			ranges_add(&moved, range->start + distance, range->end + distance,
				   range->value);
	ranges_sort(&moved);
	vector_deinit(&kallsyms->ranges);
	kallsyms->ranges = moved;
}

bool kallsyms_find(const struct kallsyms *kallsyms, const char *name, uint64_t *address)
{
	vector_for_each(range, &kallsyms->ranges) {
		const struct entry *entry = &kallsyms->entries.items[range->value];
		if (!entry->module && text_equal(name_of(kallsyms, entry), name)) {
			*address = range->start;
			return true;
		}
	}
	return false;
}

bool kallsyms_relocation(const struct kallsyms *kallsyms, struct symbolizer *vmlinux,
			 uint64_t *slide)
{
	static const char *const anchors[] = { "_stext", "_text", "schedule" };
	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++) {
		uint64_t running, linked;
		if (kallsyms_find(kallsyms, anchors[i], &running) &&
		    symbolizer_find(vmlinux, anchors[i], &linked)) {
			*slide = running - linked;
			return true;
		}
	}
	return false;
}
