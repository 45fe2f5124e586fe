/*
 * A binary put together again from the memory of a process that has loaded it, for when its file is
 * out of reach. It has the code, the unwind tables, the exported symbols and the build id. Loaders
 * map no full symbol table and no DWARF, and the process's variables are not read.
 */
#ifndef SYMBOL_LOADED_IMAGE_H
#define SYMBOL_LOADED_IMAGE_H

#include "symbol/binary.h"

struct process_memory {
	/* Returns how many of the bytes it could read. */
	size_t (*read)(void *context, uint64_t address, size_t size, void *bytes);
	void *context;
};

/* `start` is where the file's first byte is mapped. The errno is ENOEXEC if that is not ELF. */
struct error *loaded_image_open(const struct process_memory *memory, uint64_t start,
				const char *name, struct binary **out);

#endif
