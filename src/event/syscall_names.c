#include "event/syscall_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/syscall.h>

#define NUMBER_DIGITS_MAX 6

static const struct {
	const char *name;
	uint32_t number;
} calls[] = {
#define SYSCALL(name) { #name, SYS_##name },
#include "syscall_list.h"
};

static void add_once(struct id_list *numbers, uint32_t number)
{
	vector_for_each(present, numbers) {
		if (*present == number)
			return;
	}
	vector_push(numbers, number);
}

struct error *syscall_numbers(const char *pattern, struct id_list *numbers)
{
	size_t digits = strspn(pattern, "0123456789");
	if (digits && digits <= NUMBER_DIGITS_MAX && !pattern[digits]) {
		add_once(numbers, (uint32_t)strtoul(pattern, NULL, 10));
		return NULL;
	}

	AUTO(text_list_deinit) struct text_list others = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (fnmatch(pattern, calls[i].name, 0))
			vector_push(&others, string_copy(calls[i].name));
		else
			add_once(numbers, calls[i].number);
	}
	if (others.count < ARRAY_SIZE(calls))
		return NULL;
	struct error *err =
		error_usage("there is no system call '%s' on this architecture", pattern);
	const char *nearest = text_list_nearest(&others, pattern);
	return nearest ? error_advise(err, "did you mean %s?", nearest) : err;
}

const char *syscall_known_name(uint32_t number)
{
	for (size_t i = ARRAY_SIZE(calls); i-- > 0;)
		if (calls[i].number == number)
			return calls[i].name;
	return NULL;
}

struct short_text syscall_name(uint32_t number)
{
	struct short_text name;
	const char *known = syscall_known_name(number);
	if (known)
		snprintf(name.text, sizeof(name.text), "%s", known);
	else
		snprintf(name.text, sizeof(name.text), "%" PRIu32, number);
	return name;
}
