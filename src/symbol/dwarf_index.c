#include "symbol/dwarf_index.h"

#include <inttypes.h>

#include "symbol/debug_file.h"
#include "symbol/dwarf_unit.h"

/* Of a large file, about this much stays in memory after it has been read. */
#define RESIDENT_BYTES (64 << 20)
/* The kernel maps this much around each page that is touched. */
#define TOUCH_BYTES (64 << 10)

struct unit_slot {
	uint64_t offset; /* of its header */
	struct dwarf_unit *unit;
	bool tried;
};

struct dwarf_index {
	const struct binary *binary;
	const struct debug_search *search;
	struct string_table *strings;
	struct dwarf_file file;
	bool warned;
	uint64_t read_bytes; /* since the file's pages were last given back */

	struct binary *shared_binary; /* from dwz */
	struct dwarf_file shared;
	struct binary *package; /* of split units */
	bool sought_package;

	VECTOR(struct unit_slot) units;
	struct index_map units_by_offset;
	struct ranges ranges; /* the values are units */
	bool scanned; /* the units that .debug_aranges leaves out are in there too */
};

static void warn_once(struct dwarf_index *index, struct error *err)
{
	if (err && !index->warned)
		notify_warn(index->search->notifier, "%s; some lines and inlined calls are lost",
			    err->message);
	index->warned |= error_discard(err);
}

static void count_reading(struct dwarf_index *index, uint64_t bytes)
{
	const struct file_mapping *mapping = &index->binary->image->mapping;
	index->read_bytes += bytes + TOUCH_BYTES;
	if (index->read_bytes < RESIDENT_BYTES || mapping->size < RESIDENT_BYTES)
		return;
	file_mapping_release(mapping);
	index->read_bytes = 0;
}

static uint32_t unit_number(struct dwarf_index *index, uint64_t offset)
{
	bool added;
	uint32_t *number = index_map_insert(&index->units_by_offset, offset, &added);
	if (added) {
		*number = (uint32_t)index->units.count;
		vector_push(&index->units, (struct unit_slot){ .offset = offset });
	}
	return *number;
}

/* dwarf_getaranges() would read the header of every unit, and so decompress them all. */
static void read_address_ranges(struct dwarf_index *index)
{
	struct binary_bytes bytes = { 0 };
	binary_section(index->binary, ".debug_aranges", &bytes);
	for (struct cursor c = binary_cursor(index->binary, bytes); cursor_left(&c);) {
		unsigned int offset_size;
		size_t start = c.pos;
		uint64_t length = dwarf_read_length(&c, &offset_size);
		size_t length_size = c.pos - start;
		struct cursor set = cursor_slice(&c, length);
		cursor_u16(&set); /* version */
		uint64_t unit = cursor_word(&set, offset_size);
		unsigned int word_size = index->binary->word_size;
		cursor_u16(&set); /* the sizes of an address and a segment */
		cursor_take(&set, -(length_size + set.pos) % (2 * word_size));
		while (cursor_left(&set)) {
			uint64_t address = cursor_word(&set, word_size);
			uint64_t size = cursor_word(&set, word_size);
			if (address > 1 && size)
				ranges_add(&index->ranges, address, address + size,
					   unit_number(index, unit));
		}
	}
	ranges_sort(&index->ranges);
}

static struct error *read_root(struct dwarf_index *index, uint64_t offset, Dwarf_Die *root,
			       Dwarf_Off *next)
{
	size_t header_size;
	TRY(dwarf_section_need(index->binary, DWARF_INFO, offset));
	if (dwarf_next_unit(index->file.dwarf, offset, next, &header_size, NULL, NULL, NULL, NULL,
			    NULL, NULL) ||
	    !dwarf_offdie(index->file.dwarf, offset + header_size, root) || dwarf_tag(root) <= 0)
		return error_create("%s: byte %" PRIu64 " of .debug_info starts no valid unit",
				    index->binary->name, offset);
	return NULL;
}

/* clang writes no .debug_aranges, so a binary may have none, or some for its libraries only. */
static struct error *scan_units(struct dwarf_index *index)
{
	size_t size = index->file.sections.of[DWARF_INFO].size;
	for (Dwarf_Off offset = 0, next = 0; offset < size; offset = next) {
		Dwarf_Die root;
		TRY(read_root(index, offset, &root, &next));
		count_reading(index, 0);
		if (!index_map_find(&index->units_by_offset, offset))
			die_add_ranges(&root, NULL, &index->ranges, unit_number(index, offset));
	}
	return NULL;
}

static struct error *open_shared(struct dwarf_index *index)
{
	struct dwarf_sections sections;
	index->shared_binary = debug_file_find_shared(index->binary, index->search);
	if (!index->shared_binary)
		return NULL;
	TRY(dwarf_sections_load(index->shared_binary, DWARF_LOAD_ALL, &sections));
	/* It may hold only strings, which libdw would not take for DWARF. */
	if (!sections.of[DWARF_INFO].size)
		sections.of[DWARF_INFO] = (struct binary_bytes){ (const uint8_t *)"", 1 };
	TRY(dwarf_file_init(&index->shared, index->shared_binary, &sections));
	dwarf_setalt(index->file.dwarf, index->shared.dwarf);
	return NULL;
}

static struct error *open_files(struct dwarf_index *index)
{
	struct dwarf_sections sections;
	TRY(dwarf_sections_load(index->binary, DWARF_LOAD_LAZILY, &sections));
	TRY(dwarf_file_init(&index->file, index->binary, &sections));
	read_address_ranges(index);
	return open_shared(index);
}

struct dwarf_index *dwarf_index_create(const struct binary *binary,
				       const struct debug_search *search,
				       struct string_table *strings)
{
	struct dwarf_index *index = NEW(struct dwarf_index);
	index->binary = binary;
	index->search = search;
	index->strings = strings;
	warn_once(index, open_files(index));
	return index;
}

void dwarf_index_destroy(struct dwarf_index *index)
{
	if (!index)
		return;
	vector_for_each(slot, &index->units)
		dwarf_unit_destroy(slot->unit);
	vector_deinit(&index->units);
	index_map_deinit(&index->units_by_offset);
	vector_deinit(&index->ranges);
	dwarf_file_deinit(&index->file);
	dwarf_file_deinit(&index->shared);
	binary_destroy(index->shared_binary);
	binary_destroy(index->package);
	free(index);
}

/* NULL if the unit is whole, or its other half is lost: the skeleton still has the lines. */
static struct split_unit *open_split(struct dwarf_index *index, Dwarf_Die *root)
{
	if (!split_unit_name(root))
		return NULL;
	if (!index->sought_package)
		index->package = split_package_find(index->search);
	index->sought_package = true;
	struct split_unit *split = NULL;
	struct error *err =
		split_unit_open(root, &index->file, index->package, index->search, &split);
	if (err)
		warn_once(index, error_wrap(err, "%s", index->binary->name));
	return split;
}

static struct error *open_unit(struct dwarf_index *index, struct unit_slot *slot)
{
	Dwarf_Die root;
	Dwarf_Off next;
	slot->tried = true;
	TRY(read_root(index, slot->offset, &root, &next));
	slot->unit = dwarf_unit_create(index->binary, &index->file, &root, open_split(index, &root),
				       index->strings);
	count_reading(index, next - slot->offset);
	return NULL;
}

const struct range *dwarf_index_resolve(struct dwarf_index *index, uint64_t address, bool folded,
					struct source_levels *levels)
{
	if (!index->file.dwarf)
		return NULL;
	if (!index->scanned && !ranges_find(&index->ranges, address)) {
		index->scanned = true;
		warn_once(index, scan_units(index));
		ranges_sort(&index->ranges);
	}
	const struct range *covering = ranges_find(&index->ranges, address);
	if (!covering)
		return NULL;

	struct unit_slot *slot = &index->units.items[covering->value];
	if (!slot->tried)
		warn_once(index, open_unit(index, slot));
	if (!slot->unit)
		return NULL;
	const struct range *function = dwarf_unit_resolve(slot->unit, address, folded, levels);
	warn_once(index, dwarf_unit_take_damage(slot->unit));
	count_reading(index, 0);
	return function;
}
