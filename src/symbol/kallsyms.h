/* The kernel's symbols, in the layout of /proc/kallsyms. Any thread may use a table once read. */
#ifndef SYMBOL_KALLSYMS_H
#define SYMBOL_KALLSYMS_H

#include <stdint.h>

#include "base/intern.h"
#include "base/notify.h"

struct kallsyms;

/* Lines that make no sense are skipped, with one warning. `notifier` may be NULL. */
struct error *kallsyms_read(const char *path, const struct notifier *notifier,
			    struct kallsyms **out);
struct kallsyms *kallsyms_parse(const char *text, size_t size, const char *name,
				const struct notifier *notifier);
void kallsyms_destroy(struct kallsyms *kallsyms);
DEFINE_RELEASE(kallsyms)

/* For another boot of the same kernel: moves its symbols, and forgets those of modules. */
void kallsyms_move_kernel(struct kallsyms *kallsyms, uint64_t distance);

/* Whether it gave no addresses, as the kernel does for those who may not know them. */
bool kallsyms_hidden(const struct kallsyms *kallsyms);

/* Its strings are valid for as long as the table. */
struct kernel_symbol {
	const char *name;
	const char *module; /* without brackets; "" for the kernel itself */
	uint64_t address;
	uint64_t size; /* the distance to the next symbol */
};

bool kallsyms_resolve(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *out);
/* Variables are listed only by kernels built with CONFIG_KALLSYMS_ALL. */
bool kallsyms_resolve_data(const struct kallsyms *kallsyms, uint64_t address,
			   struct kernel_symbol *out);

/*
 * Reads what the kernel prints for an address with "%pS": "name+0x1f/0x80 [module]", or the bare
 * address if no symbol holds it. The strings are kept in `strings`.
 */
bool kernel_symbol_parse(const char *text, uint64_t address, struct string_table *strings,
			 struct kernel_symbol *out);

/* Where the kernel's own symbol of this name is. Searches the whole table. */
bool kallsyms_find(const struct kallsyms *kallsyms, const char *name, uint64_t *address);

struct symbolizer;

/* What to subtract from a running kernel's address to get the address in its vmlinux. */
bool kallsyms_relocation(const struct kallsyms *kallsyms, struct symbolizer *vmlinux,
			 uint64_t *slide);

#endif
