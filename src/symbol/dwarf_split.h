/* Split DWARF: the entries of a unit lie in a .dwo file, or in a .dwp package of many. */
#ifndef SYMBOL_DWARF_SPLIT_H
#define SYMBOL_DWARF_SPLIT_H

#include "symbol/debug_search.h"
#include "symbol/dwarf_file.h"

struct split_unit {
	struct binary *binary; /* the .dwo file; NULL for a unit of the package */
	struct dwarf_file file;
	Dwarf_Die root;
	/* What the skeleton knows about range lists. */
	uint64_t base_address;
	uint64_t ranges_base;
};

/* The .dwp file beside the binary, which the caller owns, or NULL. */
struct binary *split_package_find(const struct debug_search *search);

/* The name of the unit's .dwo file, or NULL if this is no skeleton. */
const char *split_unit_name(Dwarf_Die *skeleton);

/* `package` may be NULL. It and `main` must outlive the unit. */
struct error *split_unit_open(Dwarf_Die *skeleton, const struct dwarf_file *main,
			      const struct binary *package, const struct debug_search *search,
			      struct split_unit **out);
void split_unit_destroy(struct split_unit *unit);
DEFINE_RELEASE(split_unit)

/* The offset with which to start dwarf_ranges() on one of the unit's entries. */
ptrdiff_t split_unit_ranges_offset(const struct split_unit *unit, Dwarf_Die *die);

#endif
