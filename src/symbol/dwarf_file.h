/*
 * libdw over sections that we supply. Left to itself it decompresses every section at once, knows
 * zstd only in recent releases, and opens whatever paths the file names, in our root and as us.
 */
#ifndef SYMBOL_DWARF_FILE_H
#define SYMBOL_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "symbol/elf_image.h"

/* What lines and inlined calls need: not location lists, macros or indexes. */
enum dwarf_section {
	DWARF_INFO,
	DWARF_LINE,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_LINE_STR,
	DWARF_STR_OFFSETS,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_SECTION_COUNT
};

struct dwarf_sections {
	struct binary_bytes of[DWARF_SECTION_COUNT];
};

/* A zeroed one is closed. */
struct dwarf_file {
	struct dwarf_sections sections;
	void *headers; /* a made-up ELF file that lists them */
	Elf *elf;
	Dwarf *dwarf;
};

enum dwarf_loading {
	DWARF_LOAD_ALL,
	DWARF_LOAD_LAZILY, /* DWARF_INFO and DWARF_LINE are zeros until dwarf_section_need() */
	DWARF_LOAD_SPLIT, /* all of the ".dwo" sections */
};

struct error *dwarf_sections_load(const struct binary *binary, enum dwarf_loading loading,
				  struct dwarf_sections *out);
/* Decompresses a section through the unit that starts at `offset`; for UINT64_MAX, to its end. */
struct error *dwarf_section_need(const struct binary *binary, enum dwarf_section which,
				 uint64_t offset);

/* The sections' bytes must outlive it. Deinitialise it even if this fails. */
struct error *dwarf_file_init(struct dwarf_file *file, const struct binary *binary,
			      const struct dwarf_sections *sections);
void dwarf_file_deinit(struct dwarf_file *file);

/* Reads the length that starts a unit or table. It also tells the size of offsets within. */
uint64_t dwarf_read_length(struct cursor *c, unsigned int *offset_size);

/* An attribute of the entry itself, or `fallback`. */
uint64_t die_number(Dwarf_Die *die, unsigned int name, uint64_t fallback);
/* Likewise, or NULL. */
const char *die_string(Dwarf_Die *die, unsigned int name);

#endif
