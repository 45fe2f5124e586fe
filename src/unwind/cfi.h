/* Running DWARF call frame instructions. */
#ifndef UNWIND_CFI_H
#define UNWIND_CFI_H

#include "unwind/fde.h"

/* The row for an address within the entry. False if its instructions are damaged. */
bool cfi_row(const struct fde *fde, uint64_t address, struct row *out);

#endif
