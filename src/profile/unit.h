/* What weights are measured in, and how each unit is printed and exported. */
#ifndef PROFILE_UNIT_H
#define PROFILE_UNIT_H

#include "base/text.h"

/* Stored in recordings: never renumber. */
enum weight_unit { UNIT_NS, UNIT_COUNT, UNIT_BYTES, UNIT_KINDS };

struct unit_info {
	const char *name; /* in JSON */
	const char *title; /* of a column */
	const char *pprof_name, *speedscope_name, *firefox_name, *callgrind_name;
	uint64_t folded_divisor; /* folded stacks count microseconds */
	struct short_text (*format)(uint64_t weight);
};

const struct unit_info *unit_info(enum weight_unit unit);

#endif
