/* A label: something known of a sample besides its thread, time and stack. See labels.def. */
#ifndef BASE_LABEL_H
#define BASE_LABEL_H

#include <stdbool.h>

#include "base/vector.h"

enum label_key {
	LABEL_FIELD, /* a field of a tracepoint, which has a name of its own */
#define LABEL(key, name, type, shared, help) LABEL_##key,
#include "base/labels.def"
#undef LABEL
	LABEL_KEY_COUNT
};

/* Stored in recordings: never renumber. */
enum label_type { LABEL_TYPE_FIELD, LABEL_TYPE_TEXT, LABEL_TYPE_NUMBER, LABEL_TYPE_ADDRESS };

struct label_info {
	const char *name;
	enum label_type type;
	bool shared;
};

const struct label_info *label_info(enum label_key key);
/* LABEL_FIELD if no label has this name. */
enum label_key label_key_named(const char *name);

/* Borrows its strings. */
struct label {
	enum label_key key;
	const char *text;
	uint64_t number; /* for the two types that are no text */
	const char *field_name; /* for LABEL_FIELD */
};

DEFINE_VECTOR(label_list, struct label);

#endif
