/* Reading a sample's labels. A set is a list, named by the index of its first row; 0 is empty. */
#ifndef PROFILE_LABELS_H
#define PROFILE_LABELS_H

#include "profile/profile.h"

/* `label` points at each label of the set in turn. Those that were withheld have no name. */
#define labels_for_each(label, profile, set)                                    \
	for (const struct profile_label *label = &(profile)->labels.items[set]; \
	     label != (profile)->labels.items; label = &(profile)->labels.items[label->rest])

/* NULL if the set has none. */
const struct profile_label *labels_find(const struct profile *profile, uint32_t set,
					enum label_key key);
/* The same for a tracepoint's field, whose name is a string of the profile. */
const struct profile_label *labels_find_field(const struct profile *profile, uint32_t set,
					      uint32_t name);

/* The text, or "" if the set has no such label. It lacks the name of any process. */
const char *labels_text(const struct profile *profile, uint32_t set, enum label_key key);

/* Appends the value as people read it. */
void label_append(struct buffer *out, const struct profile *profile,
		  const struct profile_label *label);

#endif
