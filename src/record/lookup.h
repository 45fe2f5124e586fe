/* What a naming thread does: finds out what addresses mean. One thread for each `struct lookup`. */
#ifndef RECORD_LOOKUP_H
#define RECORD_LOOKUP_H

#include "record/object.h"
#include "symbol/symbolizer.h"

DEFINE_MAP(symbolizer_map, uintptr_t, struct symbolizer *);

struct lookup {
	const struct recorder_options *options;
	struct symbolizer_map symbolizers; /* by object */
	struct debuginfod *debuginfod;
	struct string_table made_up_names;
	struct source_level level;

	bool kernel_loaded;
	struct kallsyms *kallsyms;
	struct binary *vmlinux;
	struct symbolizer *vmlinux_symbolizer;
	uint64_t kernel_slide;
};

/* Every string that a lookup gives is valid until this. */
void lookup_deinit(struct lookup *lookup);

void lookup_forget(struct lookup *lookup, const struct object *object);

/* `out->levels` is valid until the next call. */
bool lookup_code(struct lookup *lookup, const struct object *object, uint64_t address,
		 struct resolved_code *out);
/* "symbol" or "symbol+0x28"; NULL if no variable holds the address. */
const char *lookup_data(struct lookup *lookup, const struct object *object, uint64_t address);
/* For an object that has a binary. */
struct symbolizer_status lookup_status(struct lookup *lookup, const struct object *object);

#endif
