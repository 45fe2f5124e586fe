/* The things that samples are sorted, grouped and filtered by. Every label is one of them. */
#ifndef ANALYSIS_QUERY_DIMENSION_H
#define ANALYSIS_QUERY_DIMENSION_H

#include "analysis/query/query.h"

enum sort_kind {
	SORT_COMM,
	SORT_COMMAND,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_DSO,
	SORT_SYMBOL,
	SORT_SRCLINE,
	SORT_SRCFILE,
	SORT_EVENT,
	SORT_REASON,
	SORT_STATE,
	SORT_FIELD, /* of a tracepoint */
#define LABEL(key, name, type, shared, help) SORT_##key,
#include "base/labels.def"
#undef LABEL
	SORT_KIND_COUNT
};

static inline enum sort_kind sort_kind_of_label(enum label_key key)
{
	return SORT_FIELD + (int)key;
}

struct sort_key {
	enum sort_kind kind;
	char name[64];
};

/* What a dimension's value is asked of: a group, or one of the calls on its stack. */
struct subject {
	const struct query *query;
	const struct sort_key *key;
	const struct group *group;
	const struct call *call;
};

#define DIMENSION_NONE "[none]"
#define DIMENSION_UNKNOWN "[unknown]"

/* Exactly one of the two functions is set. */
struct dimension {
	const char *name;
	const char *title; /* of its column, or NULL for the name with a capital */
	void (*append_text)(struct buffer *out, const struct subject *subject);
	uint32_t (*number)(const struct subject *subject); /* UINT32_MAX where it is not known */
	struct grouping needs;
	bool of_calls; /* it is asked of calls, and not of groups */
};

struct dimension dimension_of(enum sort_kind kind);

/* Fails unless the word names a dimension, or a field of a tracepoint in the profile. */
struct error *sort_key_parse(const char *word, const struct profile *profile, struct sort_key *out);

/* Replaces `out` with a group's value for a label. Says whether it has one. */
bool group_label(const struct query *query, const struct group *group, enum label_key key,
		 struct buffer *out);

#endif
