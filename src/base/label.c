#include "base/label.h"

#include "base/text.h"

static const struct label_info labels[LABEL_KEY_COUNT] = {
	[LABEL_FIELD] = { "", LABEL_TYPE_FIELD, false },
#define LABEL(key, name, type, shared, help) [LABEL_##key] = { name, LABEL_TYPE_##type, shared },
#include "base/labels.def"
#undef LABEL
};

const struct label_info *label_info(enum label_key key)
{
	return &labels[key];
}

enum label_key label_key_named(const char *name)
{
	enum label_key key = LABEL_KEY_COUNT - 1;
	while (key != LABEL_FIELD && !text_equal(labels[key].name, name))
		key--;
	return key;
}
