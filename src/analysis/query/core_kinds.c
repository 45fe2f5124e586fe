#include "analysis/query/core_kinds.h"

#include "base/text.h"

/* What follows the name of a core's PMU and its slash, or NULL. */
static const char *after_core_pmu(const char *name)
{
	static const char *const prefixes[] = { "cpu_", "armv", "apple_" };
	const char *slash = strchr(name, '/');
	for (size_t i = 0; slash && i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return slash + 1;
	return NULL;
}

bool core_kinds_same_event(const char *a, const char *b)
{
	const char *left = after_core_pmu(a), *right = after_core_pmu(b);
	return left && right && text_equal(left, right);
}

char *core_kinds_common_name(const char *name)
{
	const char *event = after_core_pmu(name) ?: name;
	size_t length = strcspn(event, "/");
	const char *modifiers = event + length + strspn(event + length, "/:");
	return string_format("%.*s%s%s", (int)length, event, *modifiers ? ":" : "", modifiers);
}
