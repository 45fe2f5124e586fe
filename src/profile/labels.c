#include "profile/labels.h"

#include <inttypes.h>

#include "profile/sharing.h"

const struct profile_label *labels_find(const struct profile *profile, uint32_t set,
					enum label_key key)
{
	labels_for_each(label, profile, set)
		if (label->key == key)
			return label;
	return NULL;
}

const struct profile_label *labels_find_field(const struct profile *profile, uint32_t set,
					      uint32_t name)
{
	labels_for_each(label, profile, set)
		if (label->key == LABEL_FIELD && name && label->name == name)
			return label;
	return NULL;
}

const char *labels_text(const struct profile *profile, uint32_t set, enum label_key key)
{
	const struct profile_label *label = labels_find(profile, set, key);
	return label ? profile_string(profile, label->text) : "";
}

void label_append(struct buffer *out, const struct profile *profile,
		  const struct profile_label *label)
{
	if (label->type == LABEL_TYPE_NUMBER)
		buffer_printf(out, "%" PRIu64, label->number);
	else if (label->type == LABEL_TYPE_ADDRESS)
		buffer_printf(out, "0x%" PRIx64, label->number);
	else
		buffer_append_text(out, profile_string(profile, label->text));
	if (!label->process)
		return;
	/* Its last program, since a shell's child has its pipes before it has its name. */
	const struct profile_thread *process = &profile->threads.items[label->process];
	AUTO(mem_free) char *program =
		command_program(profile_string(profile, process->public_command));
	buffer_append_text(out, *program ? program : profile_string(profile, process->name));
}
