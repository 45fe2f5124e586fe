#include "symbol/dwarf_split.h"

#include <dwarf.h>

#include "base/file.h"
#include "symbol/debug_file.h"

/* The header of .debug_rnglists in 32-bit DWARF; its table of offsets follows. */
#define RNGLISTS_HEADER_SIZE 12

static bool is_package(const struct binary *found, const void *context)
{
	return elf_section_named(found, ".debug_cu_index");
}

static bool is_split_file(const struct binary *found, const void *context)
{
	return elf_section_named(found, ".debug_info.dwo");
}

struct binary *split_package_find(const struct debug_search *search)
{
	if (!search->path)
		return NULL;
	AUTO(mem_free) char *path = string_format("%s.dwp", search->path);
	return debug_file_open(search, path, is_package, NULL);
}

const char *split_unit_name(Dwarf_Die *skeleton)
{
	const char *name = die_string(skeleton, DW_AT_dwo_name);
	return name ? name : die_string(skeleton, DW_AT_GNU_dwo_name);
}

static uint64_t unit_id(Dwarf_Die *root)
{
	uint64_t id = 0;
	dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return die_number(root, DW_AT_GNU_dwo_id, id);
}

static struct binary_bytes bytes_slice(struct binary_bytes bytes, uint64_t offset, uint64_t size)
{
	if (offset >= bytes.size)
		return (struct binary_bytes){ 0 };
	return (struct binary_bytes){ bytes.data + offset, (size_t)MIN(size, bytes.size - offset) };
}

static uint32_t u32_at(struct cursor c, uint64_t index)
{
	cursor_take_array(&c, index, 4);
	return cursor_u32(&c);
}

/* Narrows a package's sections to one unit's share (DWARF 5, section 7.3.5.3). */
static bool select_from_package(const struct binary *package, uint64_t id,
				struct dwarf_sections *sections)
{
	struct binary_bytes index = { 0 };
	binary_section(package, ".debug_cu_index", &index);
	struct cursor c = binary_cursor(package, index);
	uint32_t version = cursor_u32(&c), columns = cursor_u32(&c);
	uint64_t rows = cursor_u32(&c), slots = cursor_u32(&c);
	struct cursor ids = cursor_slice(&c, slots * 8), row_numbers = cursor_slice(&c, slots * 4);

	uint64_t row = 0;
	for (uint64_t slot = 0; cursor_left(&ids) && !row; slot++)
		if (cursor_u64(&ids) == id)
			row = u32_at(row_numbers, slot);
	for (uint32_t column = 0; row && column < MIN(columns, DW_SECT_RNGLISTS); column++) {
		uint32_t kind = u32_at(c, column);
		struct binary_bytes *bytes =
			kind == DW_SECT_INFO	    ? &sections->of[DWARF_INFO] :
			kind == DW_SECT_ABBREV	    ? &sections->of[DWARF_ABBREV] :
			kind == DW_SECT_STR_OFFSETS ? &sections->of[DWARF_STR_OFFSETS] :
			kind == DW_SECT_RNGLISTS && version >= 5 ? &sections->of[DWARF_RNGLISTS] :
								   NULL;
		if (bytes)
			*bytes = bytes_slice(*bytes, u32_at(c, row * columns + column),
					     u32_at(c, (rows + row) * columns + column));
	}
	return row;
}

/* Where it was compiled, or else beside the binary. */
static struct binary *find_split_file(Dwarf_Die *skeleton, const struct debug_search *search)
{
	const char *name = split_unit_name(skeleton),
		   *folder = die_string(skeleton, DW_AT_comp_dir);
	AUTO(mem_free) char *compiled =
		folder && name[0] != '/' ? string_format("%s/%s", folder, name) : string_copy(name);
	struct binary *found = debug_file_open(search, compiled, is_split_file, NULL);
	if (found || !search->path)
		return found;
	AUTO(mem_free) char *beside = path_beside(search->path, path_base_name(name));
	return debug_file_open(search, beside, is_split_file, NULL);
}

/* gcc gives each type unit a section of its own, all of one name (DWARF 5, section 7.5.1). */
static struct error *find_compile_unit(struct split_unit *unit, struct binary_bytes *info)
{
	vector_for_each(section, &unit->binary->image->sections) {
		struct binary_bytes bytes;
		if (!section->data || !text_equal(section->name, ".debug_info.dwo"))
			continue;
		TRY(elf_section_load(unit->binary, section, UINT64_MAX, &bytes));
		struct cursor c = binary_cursor(unit->binary, bytes);
		unsigned int offset_size;
		dwarf_read_length(&c, &offset_size);
		if (cursor_u16(&c) < 5 || cursor_u8(&c) != DW_UT_split_type) {
			*info = bytes;
			break;
		}
	}
	return NULL;
}

static bool find_root(struct split_unit *unit, uint64_t id)
{
	size_t header_size;
	for (Dwarf_Off offset = 0, next;
	     !dwarf_next_unit(unit->file.dwarf, offset, &next, &header_size, NULL, NULL, NULL, NULL,
			      NULL, NULL);
	     offset = next)
		if (dwarf_offdie(unit->file.dwarf, offset + header_size, &unit->root) &&
		    unit_id(&unit->root) == id)
			return true;
	return false;
}

struct error *split_unit_open(Dwarf_Die *skeleton, const struct dwarf_file *main,
			      const struct binary *package, const struct debug_search *search,
			      struct split_unit **out)
{
	AUTO(split_unit_release) struct split_unit *unit = NEW(struct split_unit);
	struct dwarf_sections sections;
	uint64_t id = unit_id(skeleton);
	const struct binary *source = package;
	if (package)
		TRY(dwarf_sections_load(package, DWARF_LOAD_SPLIT, &sections));
	if (!package || !select_from_package(package, id, &sections)) {
		source = unit->binary = find_split_file(skeleton, search);
		if (!source)
			return error_create("%s is missing", split_unit_name(skeleton));
		TRY(dwarf_sections_load(source, DWARF_LOAD_SPLIT, &sections));
		TRY(find_compile_unit(unit, &sections.of[DWARF_INFO]));
	}

	/*
	 * Addresses need relocating, so they stay in the binary; before DWARF 5, range lists too.
	 */
	uint64_t addresses =
		die_number(skeleton, DW_AT_addr_base, die_number(skeleton, DW_AT_GNU_addr_base, 0));
	sections.of[DWARF_ADDR] = bytes_slice(main->sections.of[DWARF_ADDR], addresses, UINT64_MAX);
	sections.of[DWARF_RANGES] = main->sections.of[DWARF_RANGES];
	unit->ranges_base = die_number(skeleton, DW_AT_GNU_ranges_base, 0);
	Dwarf_Addr base;
	if (!dwarf_lowpc(skeleton, &base))
		unit->base_address = base;

	TRY(dwarf_file_init(&unit->file, source, &sections));
	if (!find_root(unit, id))
		return error_create("%s is from another build", source->name);
	*out = TAKE(unit);
	return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_file_deinit(&unit->file);
	binary_destroy(unit->binary);
	free(unit);
}

ptrdiff_t split_unit_ranges_offset(const struct split_unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, DW_AT_ranges, &attribute))
		return 0;
	/* The value as it is stored: dwarf_formudata() would apply bases of its own. */
	struct binary_bytes info = unit->file.sections.of[DWARF_INFO];
	struct binary_bytes lists = unit->file.sections.of[DWARF_RNGLISTS];
	struct cursor value = cursor_over(info.data, info.size);
	cursor_seek(&value, (uint64_t)(attribute.valp - info.data));
	if (attribute.form != DW_FORM_rnglistx)
		return (ptrdiff_t)(unit->ranges_base + cursor_u32(&value));

	struct cursor offsets = cursor_over(lists.data, lists.size);
	cursor_seek(&offsets, RNGLISTS_HEADER_SIZE);
	return RNGLISTS_HEADER_SIZE + (ptrdiff_t)u32_at(offsets, cursor_uleb(&value));
}
