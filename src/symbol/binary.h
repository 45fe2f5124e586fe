/*
 * An ELF file of any class and byte order: its identity, segments and sections.
 *
 * Opening one maps it and reads only its headers. It does not change afterwards, so any thread
 * may use it. If the file is truncated meanwhile, the missing bytes read as zeros.
 *
 * An "address" here is a link-time address, as the file's own tables give it.
 */
#ifndef SYMBOL_BINARY_H
#define SYMBOL_BINARY_H

#include "base/arch.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/trust.h"
#include "base/vector.h"

/* A PT_LOAD segment. */
struct binary_segment {
	uint64_t file_offset, file_size;
	uint64_t address, memory_size;
	bool executable, writable;
	const uint8_t *data; /* its `file_size` bytes, or NULL if they lie outside the file */
};

/* Bytes of a binary, valid for as long as it is. */
struct binary_bytes {
	const uint8_t *data;
	size_t size;
	uint64_t address; /* of the first byte; 0 if they are not loaded */
};

struct binary {
	char *name; /* for messages */
	enum arch arch;
	uint8_t word_size;
	bool big_endian;
	bool is_executable; /* a program, position-independent or not, rather than a library */
	bool has_interpreter; /* it is started by a dynamic linker */
	bool is_partial; /* it has only some of its file: no more than a loader maps */
	struct build_id build_id;
	uint64_t file_size;
	uint64_t modified_ns; /* since 1970; 0 for one from memory */
	uid_t author; /* USER_UNKNOWN, unless its opener sets it from file_author() */
	uint64_t entry_address; /* without ARM's Thumb bit; 0 if it has none */
	bool entry_is_thumb;
	VECTOR(struct binary_segment) segments;
	char *damage; /* what is wrong with its section headers, with the offset, or NULL */
	struct elf_image *image; /* for this layer alone */
};

/* `fd` stays the caller's, and may be closed at once. Errors mention `name`; their errno is ENOEXEC
 * for a file that is not ELF. */
struct error *binary_open(int fd, const char *name, struct binary **out);
/* Copies the bytes: a vdso, for one. */
struct error *binary_open_memory(const void *bytes, size_t size, const char *name,
				 struct binary **out);
/* Takes `bytes`, which lack the section headers and whatever else is in no segment. */
struct error *binary_open_segments(uint8_t *bytes, size_t size, const char *name,
				   struct binary **out);
void binary_destroy(struct binary *binary);
DEFINE_RELEASE(binary)

/* Whether the file was overwritten in place since it was opened: its bytes are another's now. */
bool binary_was_overwritten(const struct binary *binary);

/* False where no segment holds the byte. */
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset);

/* The bytes from `address` to the end of its segment. */
bool binary_bytes_at(const struct binary *binary, uint64_t address, struct binary_bytes *out);

/*
 * A section's contents, decompressed on first use if need be. False if it is absent, empty or
 * damaged. ".eh_frame_hdr", ".eh_frame" and ".ARM.exidx" are found through the program headers
 * when there is no section header; ".eh_frame" then runs to the end of its segment.
 */
bool binary_section(const struct binary *binary, const char *name, struct binary_bytes *out);

/* The build id among ELF notes, wherever they come from; an empty one if there is none. */
struct build_id binary_build_id_in_notes(struct cursor notes, unsigned int alignment);

/* A cursor in the binary's byte order. */
static inline struct cursor binary_cursor(const struct binary *binary, struct binary_bytes bytes)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);
	cursor.big_endian = binary->big_endian;
	return cursor;
}

#endif
