/* The sections of a binary, for the rest of this layer. */
#ifndef SYMBOL_ELF_IMAGE_H
#define SYMBOL_ELF_IMAGE_H

#include <elf.h>

#include "base/mapping.h"
#include "symbol/binary.h"

struct elf_section {
	char name[32]; /* longer ones are cut; ".zdebug_x" is given as ".debug_x" */
	uint32_t type, link;
	uint64_t flags;
	uint64_t address, size, file_offset;
	const uint8_t *data; /* as stored; NULL if the file does not hold them */
	struct inflater *inflater; /* if it is compressed */
};

struct elf_image {
	struct file_mapping mapping;
	uint8_t *copy; /* in place of the mapping, for a binary from memory */
	struct binary_bytes file;
	uint64_t fingerprint;
	struct binary_segment dynamic; /* where PT_DYNAMIC says that it is */
	/* By their index in the file; then those that the program headers imply. */
	VECTOR(struct elf_section) sections;
};

/* The first section of this name that has contents, or NULL. */
const struct elf_section *elf_section_named(const struct binary *binary, const char *name);
const struct elf_section *elf_section_of_type(const struct binary *binary, uint32_t type);
/* NULL for an index out of range. */
const struct elf_section *elf_section_at(const struct binary *binary, uint64_t index);

/*
 * The whole section, of which at least the first `wanted` bytes are decompressed. The rest read as
 * zeros until a later call fills them in, in place.
 */
struct error *elf_section_load(const struct binary *binary, const struct elf_section *section,
			       uint64_t wanted, struct binary_bytes *out);

/* A cursor over the stored bytes: an empty one for NULL. */
struct cursor elf_section_cursor(const struct binary *binary, const struct elf_section *section);

/* The string at `offset` in a string table, or "". */
const char *elf_string(const struct elf_section *table, uint64_t offset);

struct elf_symbol {
	uint64_t value, size;
	uint32_t name; /* in the table's string section */
	uint16_t section;
	uint8_t type, binding, visibility;
};

/* Reads the next entry of a symbol table. False at its end. */
bool elf_symbol_read(const struct binary *binary, struct cursor *table, struct elf_symbol *out);

/* The value of an entry of the dynamic section, or 0. */
uint64_t elf_dynamic_value(const struct binary *binary, uint64_t tag);

/* For binary.c: adds the sections that a table of section headers lists. */
struct error *elf_sections_read(struct binary *binary, uint64_t table_offset, uint64_t count,
				uint32_t names_index);
/* For binary.c: adds a section that lies at `address`, unless it is listed. 0 sizes are unknown. */
struct elf_section *elf_section_imply(struct binary *binary, const char *name, uint32_t type,
				      uint64_t address, uint64_t size);
/* For binary.c: adds the unlisted sections that others point to. */
void elf_sections_imply_rest(struct binary *binary);

#endif
