#include "symbol/dwarf_unit.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/search.h"
#include "base/text.h"
#include "symbol/demangle.h"

#define NONE UINT32_MAX
#define NESTING_MAX 512
#define ORIGINS_MAX 8

/* A function's code, or an inlined call. */
struct scope {
	Dwarf_Off offset;
	uint32_t caller; /* the scope that it was inlined into, or NONE */
	struct source_level described; /* without a name until first use; the line is its call's */
};

/* A namespace, class or function: what qualifies the names inside it. */
struct container {
	Dwarf_Off offset;
	uint32_t parent;
};

struct dwarf_unit {
	const struct binary *binary;
	struct string_table *strings;
	struct split_unit *split;
	Dwarf_Die root; /* has the lines */
	Dwarf_Die entries; /* has the functions: the same, or the split unit's root */
	bool qualifies_names;
	struct error *damage;

	VECTOR(struct scope) scopes;
	struct ranges ranges; /* the values are scopes; an inlined call comes after its caller */
	VECTOR(struct container) containers; /* by offset */
};

static void note_damage(struct dwarf_unit *unit, struct error *err)
{
	if (unit->damage)
		error_destroy(err);
	else
		unit->damage = err;
}

static void note_libdw_error(struct dwarf_unit *unit, const char *section, uint64_t offset)
{
	note_damage(unit, error_create("%s: byte %" PRIu64 " of %s: %s", unit->binary->name, offset,
				       section, dwarf_errmsg(-1)));
}

struct error *dwarf_unit_take_damage(struct dwarf_unit *unit)
{
	return TAKE(unit->damage);
}

bool die_add_ranges(Dwarf_Die *die, const struct split_unit *split, struct ranges *ranges,
		    uint32_t value)
{
	size_t before = ranges->count;
	Dwarf_Addr base = split ? split->base_address : 0, start, end;
	ptrdiff_t offset = split ? split_unit_ranges_offset(split, die) : 0;
	/* Linkers move the code that they discard to 0, to 1, or to the top. */
	while ((offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0)
		if (start > 1 && start < end)
			ranges_add(ranges, start, end, value);
	return ranges->count > before;
}

static uint32_t add_scope(struct dwarf_unit *unit, Dwarf_Die *die, uint32_t caller)
{
	uint32_t index = (uint32_t)unit->scopes.count;
	if (!die_add_ranges(die, unit->split, &unit->ranges, index))
		return NONE;
	vector_push(&unit->scopes, (struct scope){ dwarf_dieoffset(die), caller });
	return index;
}

static uint32_t add_container(struct dwarf_unit *unit, Dwarf_Die *die, uint32_t parent)
{
	if (!unit->qualifies_names)
		return NONE;
	vector_push(&unit->containers, (struct container){ dwarf_dieoffset(die), parent });
	return (uint32_t)unit->containers.count - 1;
}

struct place {
	uint32_t scope, container, depth;
};

/* Notes an entry, and moves `place` inside it. False if no code can be in there. */
static bool enter(struct dwarf_unit *unit, Dwarf_Die *die, struct place *place)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		place->container = add_container(unit, die, place->container);
		if (dwarf_hasattr(die, DW_AT_declaration))
			return false;
		place->scope = add_scope(unit, die, NONE);
		return true;
	case DW_TAG_inlined_subroutine:
		if (place->scope != NONE) {
			uint32_t scope = add_scope(unit, die, place->scope);
			place->scope = scope == NONE ? place->scope : scope;
		}
		return true;
	case DW_TAG_namespace:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		place->container = add_container(unit, die, place->container);
		return unit->qualifies_names;
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	default:
		return false;
	}
}

static void descend(struct dwarf_unit *unit, Dwarf_Die *parent, struct place outside)
{
	Dwarf_Die die = *parent;
	int status = dwarf_child(parent, &die);
	for (outside.depth++; !status; status = dwarf_siblingof(&die, &die)) {
		struct place inside = outside;
		if (enter(unit, &die, &inside) && inside.depth < NESTING_MAX)
			descend(unit, &die, inside);
		if (unit->damage)
			return;
	}
	if (status < 0)
		note_libdw_error(unit, ".debug_info", dwarf_dieoffset(&die));
}

static bool is_c(uint64_t language)
{
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

struct dwarf_unit *dwarf_unit_create(const struct binary *binary, Dwarf_Die *root,
				     struct split_unit *split, struct string_table *strings)
{
	struct dwarf_unit *unit = NEW(struct dwarf_unit);
	unit->binary = binary;
	unit->strings = strings;
	unit->split = split;
	unit->root = *root;
	unit->entries = split ? split->root : *root;
	unit->qualifies_names = !is_c(die_number(&unit->entries, DW_AT_language, 0));
	descend(unit, &unit->entries, (struct place){ NONE, NONE });
	ranges_sort(&unit->ranges);

	uint64_t lines = die_number(root, DW_AT_stmt_list, 0);
	note_damage(unit, dwarf_section_need(binary, DWARF_LINE, lines));
	size_t count;
	Dwarf_Lines *table;
	if (dwarf_hasattr(root, DW_AT_stmt_list) && dwarf_getsrclines(&unit->root, &table, &count))
		note_libdw_error(unit, ".debug_line", lines);
	return unit;
}

void dwarf_unit_destroy(struct dwarf_unit *unit)
{
	if (!unit)
		return;
	split_unit_destroy(unit->split);
	error_destroy(unit->damage);
	vector_deinit(&unit->scopes);
	vector_deinit(&unit->ranges);
	vector_deinit(&unit->containers);
	free(unit);
}

/* libdw leaves a path relative where the line table does. */
static const char *full_path(struct dwarf_unit *unit, Dwarf_Die *root, const char *path)
{
	if (!path || text_equal(path, "???"))
		return "";
	const char *folder = path[0] == '/' ? NULL : die_string(root, DW_AT_comp_dir);
	if (!folder || (text_starts_with(path, folder) && path[strlen(folder)] == '/'))
		return path;
	AUTO(mem_free) char *joined = string_format("%s/%s", folder, path);
	return string_keep(unit->strings, joined);
}

/* The file that an attribute of `die` gives by its number in the line table of its own unit. */
static const char *file_of(struct dwarf_unit *unit, Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Die root = unit->root;
	Dwarf_Files *files;
	uint64_t index = die_number(die, attribute, UINT64_MAX);
	if (index == UINT64_MAX ||
	    (die->cu != unit->entries.cu && !dwarf_diecu(die, &root, NULL, NULL)) ||
	    dwarf_getsrcfiles(&root, &files, NULL))
		return "";
	return full_path(unit, &root, dwarf_filesrc(files, (size_t)index, NULL, NULL));
}

/* Moves to the entry that this one is an instance or a definition of. */
static bool follow_origin(struct dwarf_unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute reference;
	if (!dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
	    !dwarf_attr(die, DW_AT_specification, &reference))
		return false;
	if (reference.form == DW_FORM_ref_addr) { /* in any other unit */
		note_damage(unit, dwarf_section_need(unit->binary, DWARF_INFO, UINT64_MAX));
		note_damage(unit, dwarf_section_need(unit->binary, DWARF_LINE, UINT64_MAX));
	}
	return dwarf_formref_die(&reference, die);
}

static const char *mangled_name(Dwarf_Die *die)
{
	const char *name = die_string(die, DW_AT_linkage_name);
	name = name ? name : die_string(die, DW_AT_MIPS_linkage_name);
	return name && name_is_mangled(name) ? name : NULL;
}

static int compare_containers(const void *a, const void *b)
{
	return COMPARE(((const struct container *)a)->offset,
		       ((const struct container *)b)->offset);
}

/* The container that `die` is, if the walk met it. */
static const struct container *container_of(const struct dwarf_unit *unit, Dwarf_Die *die)
{
	struct container key = { dwarf_dieoffset(die) };
	if (die->cu != unit->entries.cu || !unit->containers.count)
		return NULL;
	return bsearch(&key, unit->containers.items, unit->containers.count, sizeof(key),
		       compare_containers);
}

static Dwarf_Die entry_at(struct dwarf_unit *unit, Dwarf_Off offset)
{
	Dwarf_Die die = unit->entries;
	dwarf_offdie(dwarf_cu_getdwarf(die.cu), offset, &die);
	return die;
}

/* gcc gives no mangled name to what has no linkage: static functions and lambdas among them. */
static void append_name(struct dwarf_unit *unit, Dwarf_Die die, unsigned int depth,
			struct buffer *out)
{
	const char *name = NULL;
	unsigned int hops = 0;
	do {
		const char *mangled = mangled_name(&die);
		if (mangled) {
			demangle_append(out, mangled);
			return;
		}
		name = name ? name : die_string(&die, DW_AT_name);
	} while (++hops < ORIGINS_MAX && follow_origin(unit, &die));

	const struct container *self = container_of(unit, &die);
	if (self && self->parent != NONE && depth < ORIGINS_MAX) {
		append_name(unit, entry_at(unit, unit->containers.items[self->parent].offset),
			    depth + 1, out);
		buffer_append_text(out, "::");
	}
	if (name)
		buffer_append_text(out, name);
	else if (dwarf_tag(&die) == DW_TAG_namespace)
		buffer_append_text(out, "(anonymous namespace)");
	else if (depth) /* a class without a name, which has code */
		buffer_append_text(out, "{lambda}");
}

/*
 * Units reach one header by different paths, so only its name counts. Two source files of one name
 * are told apart by their folders.
 */
static const char *origin_of(struct dwarf_unit *unit, const struct source_level *level)
{
	const char *path = level->declared_file, *extension = strrchr(path_base_name(path), '.');
	bool is_source = extension && (extension[1] | 0x20) == 'c' && !strstr(path, "/../");
	AUTO(mem_free) char *origin = string_format(
		"%s:%" PRIu32, is_source ? path : path_base_name(path), level->declared_line);
	return string_keep(unit->strings, origin);
}

static const struct source_level *describe(struct dwarf_unit *unit, struct scope *scope)
{
	struct source_level *level = &scope->described;
	if (level->name)
		return level;
	Dwarf_Die die = entry_at(unit, scope->offset);
	AUTO(vector_deinit) struct buffer name = { 0 };
	append_name(unit, die, 0, &name);
	*level = source_level_named(string_keep(unit->strings, buffer_text(&name)));
	level->file = file_of(unit, &die, DW_AT_call_file);
	level->line = (uint32_t)die_number(&die, DW_AT_call_line, 0);

	const char *mangled = NULL;
	unsigned int hops = 0;
	do {
		mangled = mangled ?: mangled_name(&die);
		if (!level->declared_file[0])
			level->declared_file = file_of(unit, &die, DW_AT_decl_file);
		if (!level->declared_line)
			level->declared_line = (uint32_t)die_number(&die, DW_AT_decl_line, 0);
	} while (++hops < ORIGINS_MAX && follow_origin(unit, &die));

	if (mangled)
		level->parameters = demangle_parameters(unit->strings, mangled);
	/* C++ allows one function of a name and parameters, wherever its copies were compiled. */
	bool is_unique = *level->parameters && !name_has_internal_linkage(mangled);
	if (!is_unique && level->declared_line)
		level->origin = origin_of(unit, level);
	return level;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = 0;
	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static void read_row(struct dwarf_unit *unit, Dwarf_Line *row, struct source_level *reached)
{
	int line;
	if (!row || dwarf_lineno(row, &line))
		return;
	reached->file = full_path(unit, &unit->root, dwarf_linesrc(row, NULL, NULL));
	reached->line = (uint32_t)line;
}

/*
 * Each function that was folded into this code left its rows at these addresses. Those of
 * `function` are the nearest after its declaration.
 */
static struct source_level find_own_row(struct dwarf_unit *unit, uint64_t address,
					const struct source_level *function)
{
	struct source_level best = source_level_named("");
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(&unit->root, &rows, &count))
		return best;
	size_t end = COUNT_LEADING(i, count, row_address(rows, i) <= address);
	for (size_t i = end; i && row_address(rows, i - 1) == row_address(rows, end - 1); i--) {
		struct source_level row = source_level_named("");
		read_row(unit, dwarf_onesrcline(rows, i - 1), &row);
		if (text_equal(row.file, function->declared_file) &&
		    row.line >= function->declared_line && (!best.line || row.line < best.line))
			best = row;
	}
	return best;
}

const struct range *dwarf_unit_resolve(struct dwarf_unit *unit, uint64_t address, bool folded,
				       struct source_levels *levels)
{
	struct source_level reached = source_level_named("");
	Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
	read_row(unit, row, &reached);
	const struct range *range = ranges_find(&unit->ranges, address);
	if (!range) {
		if (row && !folded)
			vector_push(levels, reached);
		return NULL;
	}

	struct scope *scopes = unit->scopes.items;
	if (folded)
		reached = find_own_row(unit, address, describe(unit, &scopes[range->value]));
	size_t slot = levels->count;
	for (uint32_t at = range->value; at != NONE; at = scopes[at].caller)
		slot++;
	vector_resize(levels, slot);
	/* From the inside out: the line reached in each function is that of the call within. */
	for (uint32_t at = range->value; at != NONE; at = scopes[at].caller) {
		struct source_level *level = &levels->items[--slot];
		*level = *describe(unit, &scopes[at]);
		level->file = reached.file;
		level->line = reached.line;
		reached = scopes[at].described;
	}
	while (range && scopes[range->value].caller != NONE)
		range = ranges_find_outer(&unit->ranges, range, address);
	return range;
}
