#include "output/text/daemon_status.h"

#include "base/text.h"

static uint64_t number(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* Nothing at all where the text is null. */
static void print_text(FILE *stream, const char *before, const json_t *object, const char *key,
		       const char *after)
{
	const char *text = json_string_value(json_object_get(object, key));
	if (!text)
		return;
	fputs(before, stream);
	text_print(stream, text);
	fputs(after, stream);
}

void daemon_status_print(FILE *stream, const json_t *status)
{
	fprintf(stream, "The daemon (pid %u) ", (unsigned int)number(status, "pid"));
	print_text(stream, "is ", status, "state", ".\n");
	print_text(stream, "! ", status, "failure", "\n");
	print_text(stream, "", status, "dir", ": ");
	fprintf(stream, "%s recording%s, %s of at most %s.\n",
		format_count(number(status, "files")).text, plural(number(status, "files")),
		format_size(number(status, "bytes")).text,
		format_size(number(status, "size_limit")).text);

	const json_t *push = json_object_get(status, "push");
	if (!json_is_object(push))
		return;
	print_text(stream, "Pushing to ", push, "url", ": ");
	fprintf(stream,
		"%s sent, %s queued, %s refused by the server, %s dropped from a full queue.\n",
		format_count(number(push, "sent")).text, format_count(number(push, "queued")).text,
		format_count(number(push, "refused")).text,
		format_count(number(push, "dropped")).text);
	print_text(stream, "! The last attempt failed: ", push, "failure", "\n");
}
