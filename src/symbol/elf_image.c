#include "symbol/elf_image.h"

#include <inttypes.h>

#include "base/text.h"
#include "symbol/inflate.h"

/* How .eh_frame_hdr points at .eh_frame with every linker: DW_EH_PE_pcrel | DW_EH_PE_sdata4. */
#define EH_POINTER_RELATIVE_32 0x1b

const struct elf_section *elf_section_named(const struct binary *binary, const char *name)
{
	vector_for_each(section, &binary->image->sections)
		if (section->data && text_equal(section->name, name))
			return section;
	return NULL;
}

const struct elf_section *elf_section_of_type(const struct binary *binary, uint32_t type)
{
	vector_for_each(section, &binary->image->sections)
		if (section->data && section->type == type)
			return section;
	return NULL;
}

const struct elf_section *elf_section_at(const struct binary *binary, uint64_t index)
{
	return index < binary->image->sections.count ? &binary->image->sections.items[index] : NULL;
}

struct error *elf_section_load(const struct binary *binary, const struct elf_section *section,
			       uint64_t wanted, struct binary_bytes *out)
{
	struct binary_bytes bytes = { section->data, (size_t)section->size, section->address };
	struct error *err = NULL;
	if (section->inflater)
		err = inflater_fill(section->inflater, wanted, &bytes.data, &bytes.size);
	if (err)
		return error_wrap(err, "%s: %s at byte %" PRIu64, binary->name, section->name,
				  section->file_offset);
	*out = bytes;
	return NULL;
}

struct cursor elf_section_cursor(const struct binary *binary, const struct elf_section *section)
{
	if (!section)
		return cursor_over(NULL, 0);
	return binary_cursor(binary, (struct binary_bytes){ section->data, (size_t)section->size });
}

const char *elf_string(const struct elf_section *table, uint64_t offset)
{
	if (!table || !table->data || offset >= table->size || table->data[table->size - 1])
		return "";
	return (const char *)table->data + offset;
}

bool elf_symbol_read(const struct binary *binary, struct cursor *table, struct elf_symbol *out)
{
	out->name = cursor_u32(table);
	if (binary->word_size == 4) {
		out->value = cursor_u32(table);
		out->size = cursor_u32(table);
	}
	uint8_t info = cursor_u8(table);
	out->type = ELF64_ST_TYPE(info);
	out->binding = ELF64_ST_BIND(info);
	out->visibility = ELF64_ST_VISIBILITY(cursor_u8(table));
	out->section = cursor_u16(table);
	if (binary->word_size != 4) {
		out->value = cursor_u64(table);
		out->size = cursor_u64(table);
	}
	return !table->failed;
}

uint64_t elf_dynamic_value(const struct binary *binary, uint64_t tag)
{
	struct cursor c = elf_section_cursor(binary, elf_section_of_type(binary, SHT_DYNAMIC));
	for (uint64_t found; (found = cursor_word(&c, binary->word_size)) != DT_NULL;) {
		uint64_t value = cursor_word(&c, binary->word_size);
		if (found == tag)
			return value;
	}
	return 0;
}

/* Returns the offset of its name. */
static uint32_t read_section_header(struct cursor *c, unsigned int word_size,
				    struct elf_section *out)
{
	uint32_t name = cursor_u32(c);
	out->type = cursor_u32(c);
	out->flags = cursor_word(c, word_size);
	out->address = cursor_word(c, word_size);
	out->file_offset = cursor_word(c, word_size);
	out->size = cursor_word(c, word_size);
	out->link = cursor_u32(c);
	cursor_take(c, 4 + 2 * word_size); /* info, alignment, entry size */
	return name;
}

static void prepare_inflater(const struct binary *binary, struct elf_section *section)
{
	struct cursor c = elf_section_cursor(binary, section);
	uint32_t format = INFLATE_ZLIB;
	uint64_t size;
	if (section->flags & SHF_COMPRESSED) {
		format = cursor_u32(&c);
		cursor_seek(&c, binary->word_size);
		size = cursor_word(&c, binary->word_size);
		cursor_word(&c, binary->word_size); /* alignment */
	} else if (text_starts_with(section->name, ".zdebug_")) {
		memmove(section->name + 1, section->name + 2, sizeof(section->name) - 2);
		cursor_take(&c, 4); /* "ZLIB" */
		c.big_endian = true;
		size = cursor_u64(&c);
	} else {
		return;
	}
	section->inflater = inflater_create(format, c.data + c.pos, cursor_left(&c), size);
}

/* False if the file does not hold what the header promises. */
static bool locate_contents(const struct binary *binary, struct elf_section *section)
{
	if (section->type == SHT_NULL || section->type == SHT_NOBITS || !section->size)
		return true;
	struct cursor file = binary_cursor(binary, binary->image->file);
	cursor_seek(&file, section->file_offset);
	section->data = cursor_take(&file, section->size);
	return section->data;
}

struct error *elf_sections_read(struct binary *binary, uint64_t table_offset, uint64_t count,
				uint32_t names_index)
{
	struct cursor file = binary_cursor(binary, binary->image->file);
	cursor_seek(&file, table_offset);

	/* Numbers too large for the file header are kept in section 0. */
	struct cursor table = file;
	struct elf_section first = { 0 }, names = { 0 };
	read_section_header(&table, binary->word_size, &first);
	count = count ? count : first.size;
	names_index = names_index == SHN_XINDEX ? first.link : names_index;

	size_t header_size = binary->word_size == 4 ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
	table = file;
	if (!cursor_take_array(&file, count, header_size))
		return error_create("the section headers at byte %" PRIu64 " are cut off",
				    table_offset);
	cursor_seek(&file, table_offset + (uint64_t)names_index * header_size);
	read_section_header(&file, binary->word_size, &names);
	locate_contents(binary, &names);

	struct error *damage = NULL;
	vector_resize(&binary->image->sections, (size_t)count);
	vector_for_each(section, &binary->image->sections) {
		size_t at = table.pos;
		const char *name =
			elf_string(&names, read_section_header(&table, binary->word_size, section));
		memcpy(section->name, name, strnlen(name, sizeof(section->name) - 1));
		if (!locate_contents(binary, section) && !damage)
			damage = error_create(
				"the section header at byte %zu points outside the file", at);
		if (section->data)
			prepare_inflater(binary, section);
	}
	return damage;
}

struct elf_section *elf_section_imply(struct binary *binary, const char *name, uint32_t type,
				      uint64_t address, uint64_t size)
{
	struct binary_bytes bytes;
	vector_for_each(section, &binary->image->sections)
		if (text_equal(section->name, name) &&
		    (section->data || section->type == SHT_NOBITS))
			return NULL;
	if (!address || !binary_bytes_at(binary, address, &bytes))
		return NULL;

	struct elf_section section = {
		.type = type,
		.flags = SHF_ALLOC,
		.address = address,
		.size = size ? MIN(size, bytes.size) : bytes.size,
		.file_offset = (uint64_t)(bytes.data - binary->image->file.data),
		.data = bytes.data,
	};
	snprintf(section.name, sizeof(section.name), "%s", name);
	return vector_push(&binary->image->sections, section);
}

static void imply_eh_frame(struct binary *binary)
{
	const struct elf_section *header = elf_section_named(binary, ".eh_frame_hdr");
	struct cursor c = elf_section_cursor(binary, header);
	cursor_u8(&c); /* version */
	uint8_t encoding = cursor_u8(&c);
	cursor_u16(&c); /* the encodings of the search table */
	int32_t distance = (int32_t)cursor_u32(&c);
	if (header && !c.failed && encoding == EH_POINTER_RELATIVE_32)
		elf_section_imply(binary, ".eh_frame", SHT_PROGBITS,
				  header->address + 4 + (uint64_t)distance, 0);
}

static struct cursor dynamic_table(const struct binary *binary, uint64_t tag)
{
	struct binary_bytes bytes = { 0 };
	uint64_t address = elf_dynamic_value(binary, tag);
	if (address)
		binary_bytes_at(binary, address, &bytes);
	return binary_cursor(binary, bytes);
}

/* Only the hash tables tell: DT_HASH outright, DT_GNU_HASH by where its last chain ends. */
static uint64_t count_dynamic_symbols(const struct binary *binary)
{
	struct cursor c = dynamic_table(binary, DT_HASH);
	if (cursor_u32(&c))
		return cursor_u32(&c);

	c = dynamic_table(binary, DT_GNU_HASH);
	uint32_t buckets = cursor_u32(&c), first = cursor_u32(&c), bloom_words = cursor_u32(&c);
	cursor_u32(&c); /* bloom shift */
	cursor_take_array(&c, bloom_words, binary->word_size);
	uint64_t last = 0;
	for (uint32_t i = 0; i < buckets && !c.failed; i++) {
		uint32_t start = cursor_u32(&c);
		last = MAX(last, start);
	}
	cursor_take_array(&c, last - first, 4);
	while (!(cursor_u32(&c) & 1) && !c.failed)
		last++;
	return c.failed ? 0 : last + 1;
}

static void imply_dynamic_symbols(struct binary *binary)
{
	uint32_t strings_index = (uint32_t)binary->image->sections.count;
	if (!elf_section_imply(binary, ".dynstr", SHT_STRTAB, elf_dynamic_value(binary, DT_STRTAB),
			       elf_dynamic_value(binary, DT_STRSZ)))
		return;
	size_t entry_size = binary->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
	uint64_t size = count_dynamic_symbols(binary) * entry_size;
	struct elf_section *table = NULL;
	if (size)
		table = elf_section_imply(binary, ".dynsym", SHT_DYNSYM,
					  elf_dynamic_value(binary, DT_SYMTAB), size);
	if (table)
		table->link = strings_index;
}

void elf_sections_imply_rest(struct binary *binary)
{
	imply_eh_frame(binary);
	imply_dynamic_symbols(binary);
}
