#include "symbol/binary.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/map.h"
#include "symbol/elf_image.h"
#include "symbol/inflate.h"

/* A file starts with its headers and its build id, and ends with its section headers. */
#define FINGERPRINT_BYTES 1024

struct file_header {
	uint16_t type;
	uint64_t segments_offset, sections_offset;
	uint16_t segment_count, section_count, names_index;
};

struct program_header {
	uint32_t type, flags;
	uint64_t file_offset, address, file_size, memory_size, alignment;
};

static uint64_t fingerprint(struct binary_bytes file)
{
	size_t size = MIN(file.size, FINGERPRINT_BYTES);
	return XXH3_64bits(file.data, size) + 3 * XXH3_64bits(file.data + file.size - size, size);
}

static struct error *read_file_header(struct binary *binary, struct file_header *header)
{
	struct cursor c = binary_cursor(binary, binary->image->file);
	const uint8_t *ident = cursor_take(&c, EI_NIDENT);
	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0) {
		struct error *err = error_create("not an ELF file");
		err->errnum = ENOEXEC;
		return err;
	}
	if (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64)
		return error_create("unknown ELF class at byte %d", EI_CLASS);
	binary->word_size = ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	binary->big_endian = c.big_endian = ident[EI_DATA] == ELFDATA2MSB;

	header->type = cursor_u16(&c);
	binary->arch = arch_from_elf_machine(cursor_u16(&c));
	cursor_u32(&c); /* version */
	binary->entry_address = cursor_word(&c, binary->word_size);
	binary->entry_is_thumb = binary->arch == ARCH_ARM && binary->entry_address & 1;
	binary->entry_address -= binary->entry_is_thumb;
	header->segments_offset = cursor_word(&c, binary->word_size);
	header->sections_offset = cursor_word(&c, binary->word_size);
	cursor_take(&c, 8); /* flags, and the sizes of this header and of a program header */
	header->segment_count = cursor_u16(&c);
	cursor_u16(&c); /* the size of a section header */
	header->section_count = cursor_u16(&c);
	header->names_index = cursor_u16(&c);
	return c.failed ? error_create("ELF header: cut off at byte %zu", c.size) : NULL;
}

static struct program_header read_program_header(struct cursor *c, unsigned int word_size)
{
	struct program_header header = { .type = cursor_u32(c) };
	if (word_size == 8)
		header.flags = cursor_u32(c);
	header.file_offset = cursor_word(c, word_size);
	header.address = cursor_word(c, word_size);
	cursor_word(c, word_size); /* physical address */
	header.file_size = cursor_word(c, word_size);
	header.memory_size = cursor_word(c, word_size);
	if (word_size == 4)
		header.flags = cursor_u32(c);
	header.alignment = cursor_word(c, word_size);
	return header;
}

static struct cursor file_slice(const struct binary *binary, uint64_t offset, uint64_t size)
{
	struct cursor file = binary_cursor(binary, binary->image->file);
	cursor_seek(&file, offset);
	return cursor_slice(&file, size);
}

struct build_id binary_build_id_in_notes(struct cursor notes, unsigned int alignment)
{
	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, name_size);
		cursor_take(&notes, -notes.pos % alignment);
		const uint8_t *contents = cursor_take(&notes, size);
		if (name && contents && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			return build_id_from(contents, size);
		cursor_take(&notes, -notes.pos % alignment);
	}
	return (struct build_id){ 0 };
}

static void find_build_id(struct binary *binary, struct cursor notes, unsigned int alignment)
{
	if (!binary->build_id.size)
		binary->build_id = binary_build_id_in_notes(notes, alignment);
}

static void add_segment(struct binary *binary, const struct program_header *header)
{
	struct cursor contents = file_slice(binary, header->file_offset, header->file_size);
	vector_push(&binary->segments, (struct binary_segment){
					       .file_offset = header->file_offset,
					       .file_size = header->file_size,
					       .address = header->address,
					       .memory_size = header->memory_size,
					       .executable = header->flags & PF_X,
					       .writable = header->flags & PF_W,
					       .data = contents.failed ? NULL : contents.data,
				       });
}

static void use_program_header(struct binary *binary, const struct program_header *header)
{
	uint64_t address = header->address, size = header->file_size;
	if (!size)
		return;
	if (header->type == PT_DYNAMIC)
		binary->image->dynamic =
			(struct binary_segment){ header->file_offset, size, address };
	if (header->type == PT_INTERP)
		binary->has_interpreter = true;
	else if (header->type == PT_NOTE)
		find_build_id(binary, file_slice(binary, header->file_offset, size),
			      header->alignment == 8 ? 8 : 4);
	else if (header->type == PT_DYNAMIC)
		elf_section_imply(binary, ".dynamic", SHT_DYNAMIC, address, size);
	else if (header->type == PT_GNU_EH_FRAME)
		elf_section_imply(binary, ".eh_frame_hdr", SHT_PROGBITS, address, size);
	else if (header->type == PT_ARM_EXIDX && binary->arch == ARCH_ARM)
		elf_section_imply(binary, ".ARM.exidx", SHT_ARM_EXIDX, address, size);
}

static struct error *read_program_headers(struct binary *binary, const struct file_header *file)
{
	AUTO(vector_deinit) VECTOR(struct program_header) headers = { 0 };
	struct cursor c = binary_cursor(binary, binary->image->file);
	cursor_seek(&c, file->segments_offset);
	for (unsigned int i = 0; i < file->segment_count; i++) {
		vector_push(&headers, read_program_header(&c, binary->word_size));
		if (c.failed)
			return error_create("the program headers at byte %" PRIu64 " are cut off",
					    file->segments_offset);
	}
	vector_for_each(header, &headers)
		if (header->type == PT_LOAD)
			add_segment(binary, header);
	vector_for_each(header, &headers)
		use_program_header(binary, header);
	return NULL;
}

static struct error *parse(struct binary *binary)
{
	struct file_header header = { 0 };
	TRY(read_file_header(binary, &header));
	binary->file_size = binary->image->file.size;
	binary->image->fingerprint = fingerprint(binary->image->file);

	/* A program runs without its section headers, so damage there is no reason to give up. */
	AUTO(error_release) struct error *damage = NULL;
	if (header.sections_offset && !binary->is_partial)
		damage = elf_sections_read(binary, header.sections_offset, header.section_count,
					   header.names_index);
	if (damage)
		binary->damage = string_format("%s: %s", binary->name, damage->message);
	binary->is_partial |= header.sections_offset >= binary->file_size;
	vector_for_each(section, &binary->image->sections)
		if (section->type == SHT_NOTE)
			find_build_id(binary, elf_section_cursor(binary, section), 4);

	TRY(read_program_headers(binary, &header));
	elf_sections_imply_rest(binary);
	/* libc.so.6 can be run too; its SONAME gives it away. */
	binary->is_executable = header.type == ET_EXEC ||
				elf_dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE ||
				(binary->has_interpreter && !elf_dynamic_value(binary, DT_SONAME));
	return NULL;
}

static struct binary *binary_create(const char *name)
{
	struct binary *binary = NEW(struct binary);
	binary->name = string_copy(name);
	binary->author = USER_UNKNOWN;
	binary->image = NEW(struct elf_image);
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	vector_for_each(section, &binary->image->sections)
		inflater_destroy(section->inflater);
	vector_deinit(&binary->image->sections);
	file_mapping_deinit(&binary->image->mapping);
	free(binary->image->copy);
	free(binary->image);
	vector_deinit(&binary->segments);
	free(binary->damage);
	free(binary->name);
	free(binary);
}

static struct error *map_and_parse(struct binary *binary, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno(errno, "stat");
	if (!S_ISREG(status.st_mode))
		return error_create("not a regular file");
	binary->modified_ns = timespec_ns(status.st_mtim);

	struct elf_image *image = binary->image;
	TRY(file_mapping_init(&image->mapping, fd, (uint64_t)status.st_size));
	image->file = (struct binary_bytes){ image->mapping.data, image->mapping.size };
	return parse(binary);
}

struct error *binary_open(int fd, const char *name, struct binary **out)
{
	AUTO(binary_release) struct binary *binary = binary_create(name);
	struct error *err = map_and_parse(binary, fd);
	if (err)
		return error_wrap(err, "%s", name);
	*out = TAKE(binary);
	return NULL;
}

/* Takes `bytes`. */
static struct error *open_bytes(uint8_t *bytes, size_t size, bool is_partial, const char *name,
				struct binary **out)
{
	AUTO(binary_release) struct binary *binary = binary_create(name);
	binary->is_partial = is_partial;
	binary->image->copy = bytes;
	binary->image->file = (struct binary_bytes){ binary->image->copy, size };
	struct error *err = parse(binary);
	if (err)
		return error_wrap(err, "%s", name);
	*out = TAKE(binary);
	return NULL;
}

struct error *binary_open_memory(const void *bytes, size_t size, const char *name,
				 struct binary **out)
{
	return open_bytes(mem_copy(bytes, size), size, false, name, out);
}

struct error *binary_open_segments(uint8_t *bytes, size_t size, const char *name,
				   struct binary **out)
{
	return open_bytes(bytes, size, true, name, out);
}

bool binary_was_overwritten(const struct binary *binary)
{
	return fingerprint(binary->image->file) != binary->image->fingerprint;
}

static const struct binary_segment *segment_at(const struct binary *binary, uint64_t address)
{
	vector_for_each(segment, &binary->segments)
		if (address - segment->address < segment->file_size)
			return segment;
	return NULL;
}

bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset)
{
	const struct binary_segment *segment = segment_at(binary, address);
	if (segment)
		*file_offset = address - segment->address + segment->file_offset;
	return segment;
}

bool binary_bytes_at(const struct binary *binary, uint64_t address, struct binary_bytes *out)
{
	const struct binary_segment *segment = segment_at(binary, address);
	if (!segment || !segment->data)
		return false;
	size_t skip = (size_t)(address - segment->address);
	*out = (struct binary_bytes){ segment->data + skip, (size_t)segment->file_size - skip,
				      address };
	return true;
}

bool binary_section(const struct binary *binary, const char *name, struct binary_bytes *out)
{
	const struct elf_section *section = elf_section_named(binary, name);
	return section && !error_discard(elf_section_load(binary, section, UINT64_MAX, out));
}
