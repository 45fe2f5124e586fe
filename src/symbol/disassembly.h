/* Instructions as text, from objdump: no library keeps up with new instructions as it does. */
#ifndef SYMBOL_DISASSEMBLY_H
#define SYMBOL_DISASSEMBLY_H

#include "base/arch.h"
#include "base/error.h"
#include "base/vector.h"

struct instruction {
	uint64_t address;
	char *text;
	uint64_t target; /* the address that it names, as a jump or a call does; or 0 */
};

DEFINE_VECTOR(instruction_list, struct instruction);
void instruction_list_deinit(struct instruction_list *list);

struct disassembly_request {
	const char *objdump; /* NULL: the first on the PATH that knows the architecture */
	const char *style; /* for its -M, such as "intel"; or NULL */
	enum arch arch;
	int fd; /* an ELF file; or with `raw`, bare code that starts at `start` */
	bool raw;
	bool thumb; /* for ARM code that has no symbols to say so */
	uint64_t start, end;
};

/* Appends to `out`. */
struct error *disassemble(const struct disassembly_request *request, struct instruction_list *out);

#endif
