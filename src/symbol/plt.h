/* Names for the stubs through which a binary calls into others. No symbol table lists them. */
#ifndef SYMBOL_PLT_H
#define SYMBOL_PLT_H

#include "symbol/elf_image.h"
#include "symbol/ranges.h"

struct plt_stub {
	const char *target; /* the linker name of the function called, or NULL */
	uint64_t resolver; /* else the address of the indirect function that picks it, or 0 */
};

/* A zeroed one is empty. */
struct plt {
	VECTOR(struct plt_stub) stubs;
	struct ranges ranges; /* the values are indexes of `stubs` */
};

/* Whether the address lies in a section of stubs. */
bool plt_holds(const struct binary *binary, uint64_t address);

/* `binary` must outlive it. */
void plt_init(struct plt *plt, const struct binary *binary);
void plt_deinit(struct plt *plt);

#endif
