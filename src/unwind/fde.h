/* Finding and decoding the entries of .eh_frame and .debug_frame. */
#ifndef UNWIND_FDE_H
#define UNWIND_FDE_H

#include <pthread.h>

#include "base/vector.h"
#include "unwind/rule.h"

struct fde_start {
	uint64_t address;
	size_t offset;
};

/* One of the two sections. Lookups may come from any thread. */
struct fde_section {
	struct unwind_bytes bytes;
	bool is_debug_frame;
	enum arch arch;
	/* The sorted table in .eh_frame_hdr, where there is one. */
	const uint8_t *pairs;
	size_t pair_count;
	uint64_t pairs_base;
	/* Else our own, built by the first lookup. */
	pthread_mutex_t lock;
	bool indexed;
	VECTOR(struct fde_start) index;
};

/* A frame description entry, with what its CIE adds. */
struct fde {
	const struct fde_section *section;
	struct extent extent;
	struct cursor initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool signal_frame;
};

void fde_section_init_eh(struct fde_section *section, const struct unwind_sections *sections);
void fde_section_init_debug(struct fde_section *section, const struct unwind_sections *sections);
void fde_section_deinit(struct fde_section *section);

bool fde_find(struct fde_section *section, uint64_t address, struct fde *out);

/* Reads the operand of DW_CFA_set_loc. */
uint64_t fde_read_address(const struct fde *fde, struct cursor *c);

#endif
