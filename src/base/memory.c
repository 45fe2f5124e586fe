#include "base/memory.h"

#include <string.h>

static void *checked(void *pointer)
{
	if (!pointer)
		mem_exhausted();
	return pointer;
}

void *mem_alloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *items, size_t count, size_t size)
{
	return checked(reallocarray(items, MAX(count, 1), MAX(size, 1)));
}

void *mem_copy(const void *bytes, size_t size)
{
	void *copy = mem_resize(NULL, size, 1);
	return size ? memcpy(copy, bytes, size) : copy;
}

char *string_copy(const char *text)
{
	return checked(strdup(text));
}

char *string_copy_n(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *string_vformat(const char *format, va_list args)
{
	char *text = NULL;
	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = string_vformat(format, args);
	va_end(args);
	return text;
}
