#include "symbol/loaded_image.h"

#include <endian.h>

#include "symbol/elf_image.h"

/* The program headers follow the ELF header. */
#define HEADERS_SIZE 4096
#define IMAGE_SIZE_MAX (sizeof(void *) == 8 ? UINT64_C(1) << 30 : UINT64_C(1) << 27)

static bool holds_table_address(uint64_t tag)
{
	return tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_STRTAB || tag == DT_SYMTAB;
}

/* glibc's loader adds the bias to the addresses in the dynamic section. musl's does not. */
static void unrelocate(const struct binary *headers, uint8_t *dynamic, size_t size, uint64_t bias)
{
	unsigned int word_size = headers->word_size;
	struct cursor c = binary_cursor(headers, (struct binary_bytes){ dynamic, size });
	for (uint64_t tag; (tag = cursor_word(&c, word_size)) != DT_NULL;) {
		uint8_t *stored = dynamic + c.pos;
		uint64_t address = cursor_word(&c, word_size);
		if (c.failed || !holds_table_address(tag) || address < bias)
			continue;
		uint64_t linked = htole64(address - bias);
		memcpy(stored, &linked, word_size);
	}
}

static struct error *copy_part(const struct process_memory *memory, uint64_t bias,
			       const struct binary_segment *part, uint8_t *image)
{
	size_t size = (size_t)part->file_size;
	if (memory->read(memory->context, bias + part->address, size, image + part->file_offset) !=
	    size)
		return error_create("its memory cannot be read");
	return NULL;
}

static bool fits(const struct binary_segment *part)
{
	return part->file_offset <= IMAGE_SIZE_MAX &&
	       part->file_size <= IMAGE_SIZE_MAX - part->file_offset;
}

static struct error *assemble(const struct process_memory *memory, uint64_t start,
			      const struct binary *headers, struct binary **out)
{
	const struct binary_segment *dynamic = &headers->image->dynamic;
	if (!headers->segments.count || headers->big_endian || !fits(dynamic))
		return error_create("no loader has mapped it");
	uint64_t size = MAX(HEADERS_SIZE, dynamic->file_offset + dynamic->file_size), copied = 0;
	vector_for_each(segment, &headers->segments) {
		copied += segment->file_size;
		if (!fits(segment) || copied > IMAGE_SIZE_MAX)
			return error_create("it is too large to copy");
		size = MAX(size, segment->file_offset + segment->file_size);
	}

	const struct binary_segment *first = headers->segments.items;
	uint64_t bias = start - (first->address - first->file_offset);
	AUTO(mem_free) uint8_t *image = mem_alloc((size_t)size, 1);
	memcpy(image, headers->image->file.data, HEADERS_SIZE);
	vector_for_each(segment, &headers->segments)
		if (!segment->writable || segment->executable)
			TRY(copy_part(memory, bias, segment, image));
	TRY(copy_part(memory, bias, dynamic, image));
	unrelocate(headers, image + dynamic->file_offset, (size_t)dynamic->file_size, bias);
	return binary_open_segments(TAKE(image), (size_t)size, headers->name, out);
}

struct error *loaded_image_open(const struct process_memory *memory, uint64_t start,
				const char *name, struct binary **out)
{
	AUTO(mem_free) uint8_t *bytes = mem_alloc(HEADERS_SIZE, 1);
	if (memory->read(memory->context, start, HEADERS_SIZE, bytes) != HEADERS_SIZE)
		return error_create("%s: its memory cannot be read", name);
	AUTO(binary_release) struct binary *headers = NULL;
	TRY(binary_open_segments(TAKE(bytes), HEADERS_SIZE, name, &headers));
	struct error *err = assemble(memory, start, headers, out);
	return err ? error_wrap(err, "%s", name) : NULL;
}
