#include "base/buffer.h"

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!size)
		return;
	vector_reserve(buffer, buffer->count + size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(mem_free) char *text = string_vformat(format, args);
	va_end(args);
	buffer_append_text(buffer, text);
}

void buffer_append_le(struct buffer *buffer, uint64_t value, unsigned int size)
{
	for (; size; size--, value >>= 8)
		vector_push(buffer, (uint8_t)value);
}

char *buffer_text(struct buffer *buffer)
{
	vector_reserve(buffer, buffer->count + 1);
	buffer->items[buffer->count] = '\0';
	return (char *)buffer->items;
}

char *buffer_take_text(struct buffer *buffer)
{
	char *text = buffer_text(buffer);
	*buffer = (struct buffer){ 0 };
	return text;
}
