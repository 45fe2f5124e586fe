#include "symbol/dwarf_file.h"

#include <gelf.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER == __BIG_ENDIAN)
#define NAME_SIZE 24
#define LENGTH_SIZE_MAX 12

static const char section_names[DWARF_SECTION_COUNT][NAME_SIZE] = {
	[DWARF_INFO] = ".debug_info",	      [DWARF_LINE] = ".debug_line",
	[DWARF_ABBREV] = ".debug_abbrev",     [DWARF_STR] = ".debug_str",
	[DWARF_LINE_STR] = ".debug_line_str", [DWARF_STR_OFFSETS] = ".debug_str_offsets",
	[DWARF_ADDR] = ".debug_addr",	      [DWARF_RANGES] = ".debug_ranges",
	[DWARF_RNGLISTS] = ".debug_rnglists",
};

struct error *dwarf_sections_load(const struct binary *binary, enum dwarf_loading loading,
				  struct dwarf_sections *out)
{
	struct dwarf_sections sections = { 0 };
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		AUTO(mem_free) char *name = string_format(
			"%s%s", section_names[i], loading == DWARF_LOAD_SPLIT ? ".dwo" : "");
		const struct elf_section *section = elf_section_named(binary, name);
		bool later = loading == DWARF_LOAD_LAZILY && (i == DWARF_INFO || i == DWARF_LINE);
		struct binary_bytes *bytes = &sections.of[i];
		if (section)
			TRY(elf_section_load(binary, section, later ? 0 : UINT64_MAX, bytes));
		/* libdw takes it on trust that the last string ends. */
		while ((i == DWARF_STR || i == DWARF_LINE_STR) && bytes->size &&
		       bytes->data[bytes->size - 1])
			bytes->size--;
	}
	*out = sections;
	return NULL;
}

uint64_t dwarf_read_length(struct cursor *c, unsigned int *offset_size)
{
	uint32_t length = cursor_u32(c);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor_u64(c) : length;
}

struct error *dwarf_section_need(const struct binary *binary, enum dwarf_section which,
				 uint64_t offset)
{
	const struct elf_section *section = elf_section_named(binary, section_names[which]);
	struct binary_bytes bytes;
	if (!section)
		return NULL;
	TRY(elf_section_load(binary, section, MAX(offset, offset + LENGTH_SIZE_MAX), &bytes));

	struct cursor c = binary_cursor(binary, bytes);
	unsigned int offset_size;
	cursor_seek(&c, offset);
	cursor_take(&c, dwarf_read_length(&c, &offset_size));
	return elf_section_load(binary, section, c.pos, &bytes);
}

struct made_up_elf {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + DWARF_SECTION_COUNT]; /* none, the names, then ours */
	char names[DWARF_SECTION_COUNT][NAME_SIZE];
};

/* Its sections are placeholders, which all hold the names. */
static struct made_up_elf *make_up_elf(const struct dwarf_sections *sections)
{
	struct made_up_elf *elf = NEW(struct made_up_elf);
	elf->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     HOST_IS_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct made_up_elf, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(elf->sections),
		.e_shstrndx = 1,
	};
	memcpy(elf->names, section_names, sizeof(section_names));
	elf->sections[1] = (Elf64_Shdr){ .sh_name = NAME_SIZE - 1,
					 .sh_type = SHT_STRTAB,
					 .sh_offset = offsetof(struct made_up_elf, names),
					 .sh_size = sizeof(elf->names) };
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		Elf64_Shdr *section = &elf->sections[2 + i];
		*section = elf->sections[1];
		section->sh_name = (Elf64_Word)(i * NAME_SIZE);
		section->sh_type = sections->of[i].size ? SHT_PROGBITS : SHT_NOBITS;
	}
	return elf;
}

static void point_at(Elf_Data *data, struct binary_bytes bytes)
{
	if (data && bytes.size) {
		data->d_buf = (void *)bytes.data;
		data->d_size = bytes.size;
	}
}

struct error *dwarf_file_init(struct dwarf_file *file, const struct binary *binary,
			      const struct dwarf_sections *sections)
{
	*file = (struct dwarf_file){ .sections = *sections };
	if (binary->big_endian != HOST_IS_BIG_ENDIAN)
		return error_create("%s: DWARF of the other byte order is not read", binary->name);

	elf_version(EV_CURRENT);
	file->headers = make_up_elf(sections);
	file->elf = elf_memory(file->headers, sizeof(struct made_up_elf));
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		/* Which of the two libdw asks for depends on its release. */
		Elf_Scn *section = elf_getscn(file->elf, 2 + i);
		point_at(elf_getdata(section, NULL), sections->of[i]);
		point_at(elf_rawdata(section, NULL), sections->of[i]);
	}
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return file->dwarf ? NULL : error_create("%s: %s", binary->name, dwarf_errmsg(-1));
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	free(file->headers);
	*file = (struct dwarf_file){ 0 };
}

uint64_t die_number(Dwarf_Die *die, unsigned int name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? fallback : value;
}

const char *die_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}
