/* The syntax of -e, and a tracepoint's format. Nothing is opened for counting. */
#include "event/event.h"
#include "event/tracepoint.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(mem_free) char *text = string_copy_n((const char *)data, size);
	AUTO(event_list_deinit) struct event_list list = { 0 };
	error_discard(event_list_parse(&list, text));

	AUTO(tracepoint_format_release) struct tracepoint_format *format = NULL;
	AUTO(vector_deinit) struct buffer fields = { 0 };
	if (!error_discard(tracepoint_format_parse((const char *)data, size, size % 2, &format)))
		tracepoint_decode(format, data, size, &fields);
	return 0;
}
