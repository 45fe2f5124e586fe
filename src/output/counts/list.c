#include "output/counts/list.h"

#define NAME_WIDTH 36
#define EXAMPLES 3

static void print_event(FILE *stream, const struct found_event *event,
			const struct text_style *style)
{
	const char *remark = event->reason ?: event->limit;
	AUTO(mem_free) char *rest = remark ? string_format("%s [%s]", event->description, remark) :
					     string_copy(event->description);
	size_t used = 2 + MAX(text_width(event->name), NAME_WIDTH) + 1;
	fputs("  ", stream);
	text_print_fitted(stream, event->name, used - 2, *rest);
	text_print_fitted(stream, rest, style->width > used + 10 ? style->width - used : SIZE_MAX,
			  false);
	fputc('\n', stream);
}

static void print_reasons(FILE *stream, const struct found_events *found)
{
	AUTO(vector_deinit) VECTOR(const char *) told = { 0 };
	vector_for_each(first, found) {
		bool is_new = first->reason;
		vector_for_each(reason, &told)
			is_new = is_new && !text_equal(*reason, first->reason);
		if (!is_new)
			continue;
		vector_push(&told, first->reason);

		size_t count = 0;
		fputs("Not available: ", stream);
		vector_for_each(event, found) {
			if (event->reason && text_equal(event->reason, first->reason) &&
			    count++ < EXAMPLES)
				fprintf(stream, "%s%s", count > 1 ? ", " : "", event->name);
		}
		if (count > EXAMPLES)
			fprintf(stream, " and %zu more (--all names them)", count - EXAMPLES);
		fprintf(stream, "\n  Why: %s\n", first->reason);
	}
}

void found_events_print(FILE *stream, const struct found_events *found, bool all,
			const struct text_style *style)
{
	const char *kind = NULL;
	vector_for_each(event, found) {
		if (event->reason && !all)
			continue;
		if (event->kind != kind)
			fprintf(stream, "%s%s%s events%s%s\n", kind ? "\n" : "",
				ink(style, INK_BOLD), event->kind,
				text_equal(event->kind, "tracepoint") ? ", with their fields" : "",
				ink(style, INK_PLAIN));
		kind = event->kind;
		print_event(stream, event, style);
	}
	if (kind)
		fputc('\n', stream);
	if (!all)
		print_reasons(stream, found);
	if (found->no_tracepoints)
		fprintf(stream, "Not available: tracepoints\n  Why: %s\n", found->no_tracepoints);
}

json_t *found_events_json(const struct found_events *found, bool all)
{
	json_t *document = json_document();
	json_t *events = json_put(document, "events", json_array());
	vector_for_each(event, found) {
		if (event->reason && !all)
			continue;
		json_t *object = json_push(events, json_object());
		json_put(object, "name", json_text(event->name));
		json_put(object, "kind", json_text(event->kind));
		json_put(object, "description", json_text(event->description));
		json_put(object, "limit", json_text(event->limit));
		json_put(object, "reason", json_text(event->reason));
	}
	json_put(document, "no_tracepoints", json_text(found->no_tracepoints));
	return document;
}
