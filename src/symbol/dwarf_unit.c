#include "symbol/dwarf_unit.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/dwarf_lines.h"

#define NONE UINT32_MAX
#define NESTING_MAX 512
#define ORIGINS_MAX 8

/* A function's code, or an inlined call. */
struct scope {
	Dwarf_Off offset;
	uint32_t caller; /* the scope that it was inlined into, or NONE */
	struct source_level described; /* without a name until first use; the line is its call's */
};

/* A function's scopes, of which the first is its own. They are read when it is first asked for. */
struct body {
	VECTOR(struct scope) scopes;
	struct ranges
		ranges; /* of the inlined calls, each after its caller; the values are scopes */
};

struct unit_function {
	Dwarf_Off offset;
	struct body *body; /* or NULL */
};

/* A namespace, class or function: what qualifies the names inside it. */
struct container {
	Dwarf_Off offset;
	uint32_t parent;
};

struct dwarf_unit {
	const struct binary *binary;
	const struct dwarf_file *file;
	struct string_table *strings;
	struct split_unit *split;
	Dwarf_Die root; /* has the lines */
	Dwarf_Die entries; /* has the functions: the same, or the split unit's root */
	bool qualifies_names;
	struct error *damage;

	struct line_table lines;
	VECTOR(struct unit_function) functions;
	struct ranges ranges; /* the values are functions */
	VECTOR(struct container) containers; /* by offset */
};

static void note_damage(struct dwarf_unit *unit, struct error *err)
{
	if (unit->damage)
		error_destroy(err);
	else
		unit->damage = err;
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

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die)
{
	if (die_add_ranges(die, unit->split, &unit->ranges, (uint32_t)unit->functions.count))
		vector_push(&unit->functions, (struct unit_function){ dwarf_dieoffset(die) });
}

/* The new scope; or `caller`, if the entry has no code. */
static uint32_t add_scope(struct dwarf_unit *unit, struct body *body, Dwarf_Die *die,
			  uint32_t caller)
{
	uint32_t index = (uint32_t)body->scopes.count;
	if (!die_add_ranges(die, unit->split, &body->ranges, index))
		return caller;
	vector_push(&body->scopes, (struct scope){ dwarf_dieoffset(die), caller });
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
	struct body *body; /* that is being read; NULL in the walk that finds the functions */
	uint32_t scope, container, depth;
};

static bool is_block(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* Notes an entry of a function, and moves `place` inside it. False if no call can be in there. */
static bool enter_code(struct dwarf_unit *unit, Dwarf_Die *die, struct place *place)
{
	int tag = dwarf_tag(die);
	if (tag != DW_TAG_inlined_subroutine)
		return is_block(tag);
	place->scope = add_scope(unit, place->body, die, place->scope);
	return true;
}

/* Notes an entry, and moves `place` inside it. False if no function can be in there. */
static bool enter(struct dwarf_unit *unit, Dwarf_Die *die, struct place *place)
{
	int tag = dwarf_tag(die);
	switch (tag) {
	case DW_TAG_subprogram:
		place->container = add_container(unit, die, place->container);
		if (dwarf_hasattr(die, DW_AT_declaration))
			return false;
		add_function(unit, die);
		return true;
	case DW_TAG_namespace:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		place->container = add_container(unit, die, place->container);
		return unit->qualifies_names;
	default:
		return tag == DW_TAG_module || tag == DW_TAG_inlined_subroutine || is_block(tag);
	}
}

/* False if it met damage, which ends the walk. */
static bool descend(struct dwarf_unit *unit, Dwarf_Die *parent, struct place outside)
{
	Dwarf_Die die = *parent;
	int status = dwarf_child(parent, &die);
	for (outside.depth++; !status; status = dwarf_siblingof(&die, &die)) {
		struct place inside = outside;
		if ((inside.body ? enter_code : enter)(unit, &die, &inside) &&
		    inside.depth < NESTING_MAX && !descend(unit, &die, inside))
			return false;
	}
	if (status < 0)
		note_damage(unit, error_create("%s: byte %" PRIu64 " of .debug_info: %s",
					       unit->binary->name, (uint64_t)dwarf_dieoffset(&die),
					       dwarf_errmsg(-1)));
	return status > 0;
}

static bool is_c(uint64_t language)
{
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static void read_lines(struct dwarf_unit *unit, bool every_row)
{
	note_damage(unit, line_table_read(&unit->lines, unit->binary, unit->file, &unit->root,
					  every_row, unit->strings));
}

struct dwarf_unit *dwarf_unit_create(const struct binary *binary, const struct dwarf_file *file,
				     Dwarf_Die *root, struct split_unit *split,
				     struct string_table *strings)
{
	struct dwarf_unit *unit = NEW(struct dwarf_unit);
	unit->binary = binary;
	unit->file = file;
	unit->strings = strings;
	unit->split = split;
	unit->root = *root;
	unit->entries = split ? split->root : *root;
	unit->qualifies_names = !is_c(die_number(&unit->entries, DW_AT_language, 0));
	descend(unit, &unit->entries, (struct place){ .container = NONE });
	ranges_sort(&unit->ranges);
	read_lines(unit, false);
	return unit;
}

void dwarf_unit_destroy(struct dwarf_unit *unit)
{
	if (!unit)
		return;
	split_unit_destroy(unit->split);
	error_destroy(unit->damage);
	line_table_deinit(&unit->lines);
	vector_for_each(function, &unit->functions) {
		if (!function->body)
			continue;
		vector_deinit(&function->body->scopes);
		vector_deinit(&function->body->ranges);
		free(function->body);
	}
	vector_deinit(&unit->functions);
	vector_deinit(&unit->ranges);
	vector_deinit(&unit->containers);
	free(unit);
}

/* The file that an attribute of `die` gives by its number in the line table of its own unit. */
static const char *file_of(struct dwarf_unit *unit, Dwarf_Die *die, unsigned int attribute)
{
	uint64_t index = die_number(die, attribute, UINT64_MAX);
	if (die->cu == unit->entries.cu)
		return line_table_file(&unit->lines, index);
	Dwarf_Die root;
	Dwarf_Files *files;
	if (index == UINT64_MAX || !dwarf_diecu(die, &root, NULL, NULL) ||
	    dwarf_getsrcfiles(&root, &files, NULL))
		return "";
	return unit_file_path(&root, dwarf_filesrc(files, (size_t)index, NULL, NULL),
			      unit->strings);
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

	level->symbol = mangled ? string_keep(unit->strings, mangled) : NULL;
	if (mangled)
		level->parameters = demangle_parameters(unit->strings, mangled);
	/* C++ allows one function of a name and parameters, wherever its copies were compiled. */
	bool is_unique = *level->parameters && !name_has_internal_linkage(mangled);
	if (!is_unique && level->declared_line)
		level->origin = origin_of(unit, level);
	return level;
}

static struct body *body_of(struct dwarf_unit *unit, struct unit_function *function)
{
	if (function->body)
		return function->body;
	struct body *body = function->body = NEW(struct body);
	Dwarf_Die die = entry_at(unit, function->offset);
	vector_push(&body->scopes, (struct scope){ function->offset, NONE });
	descend(unit, &die, (struct place){ body });
	ranges_sort(&body->ranges);
	return body;
}

static struct source_level place_of(const struct dwarf_unit *unit, const struct line_row *row)
{
	struct source_level place = source_level_named("");
	if (row) {
		place.file = line_table_file(&unit->lines, row->file);
		place.line = row->line;
	}
	return place;
}

/*
 * Each function that was folded into this code left its rows at these addresses. Those of
 * `function` are the nearest after its declaration.
 */
static struct source_level find_own_row(struct dwarf_unit *unit, uint64_t address,
					const struct source_level *function)
{
	if (!unit->lines.has_every_row)
		read_lines(unit, true);
	struct source_level best = source_level_named("");
	const struct line_row *rows = unit->lines.rows.items;
	const struct line_row *last = line_table_find(&unit->lines, address);
	for (size_t i = last ? (size_t)(last - rows) + 1 : 0;
	     i && rows[i - 1].address == last->address; i--) {
		struct source_level row = place_of(unit, &rows[i - 1]);
		if (text_equal(row.file, function->declared_file) &&
		    row.line >= function->declared_line && (!best.line || row.line < best.line))
			best = row;
	}
	return best;
}

const struct range *dwarf_unit_resolve(struct dwarf_unit *unit, uint64_t address, bool folded,
				       struct source_levels *levels)
{
	const struct line_row *row = line_table_find(&unit->lines, address);
	struct source_level reached = place_of(unit, row);
	const struct range *function = ranges_find(&unit->ranges, address);
	if (!function) {
		if (row && !folded)
			vector_push(levels, reached);
		return NULL;
	}

	struct body *body = body_of(unit, &unit->functions.items[function->value]);
	const struct range *call = ranges_find(&body->ranges, address);
	uint32_t innermost = call ? call->value : 0;
	struct scope *scopes = body->scopes.items;
	if (folded)
		reached = find_own_row(unit, address, describe(unit, &scopes[innermost]));
	size_t slot = levels->count;
	for (uint32_t at = innermost; at != NONE; at = scopes[at].caller)
		slot++;
	vector_resize(levels, slot);
	/* From the inside out: the line reached in each function is that of the call within. */
	for (uint32_t at = innermost; at != NONE; at = scopes[at].caller) {
		struct source_level *level = &levels->items[--slot];
		*level = *describe(unit, &scopes[at]);
		level->file = reached.file;
		level->line = reached.line;
		reached = scopes[at].described;
	}
	return function;
}
