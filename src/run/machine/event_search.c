#include "run/machine/event_search.h"

#include <fnmatch.h>

#include "event/catalog.h"
#include "event/machine.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

static bool names_kind(const char *word, enum event_kind kind)
{
	return text_equal(word, event_kind_name(kind)) ||
	       (kind == EVENT_HARDWARE && text_equal(word, "hw")) ||
	       (kind == EVENT_SOFTWARE && text_equal(word, "sw"));
}

static bool matches(const struct catalog_entry *entry, const char *word)
{
	for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		/* "cache" is as likely to be a search word. */
		if (names_kind(word, kind) && (kind != EVENT_CACHE || entry->kind == EVENT_CACHE))
			return (int)entry->kind == kind;
	}
	if (strpbrk(word, "*?["))
		return !fnmatch(word, entry->name, FNM_CASEFOLD);
	return strcasestr(entry->name, word) || strcasestr(entry->description, word);
}

static bool matches_any(const struct catalog_entry *entry, char *const *words)
{
	for (char *const *word = words; *word; word++) {
		if (matches(entry, *word))
			return true;
	}
	return !words[0];
}

/* Opens it disabled, so that it never counts. */
static struct error *try_event(struct event *event, struct found_event *found)
{
	struct event_place place = EVENT_THIS_THREAD;
	if (event->is_uncore && event->cpus.count)
		place = (struct event_place){ -1, (int)event->cpus.items[0], -1 };
	event->attr.disabled = 1;
	AUTO(fd_close) int fd = -1;
	TRY(event_attempt(event, place, &fd));
	if (event->is_uncore)
		found->limit = "needs -a";
	else if (event_is_user_only(event))
		found->limit = "user code only";
	return NULL;
}

static struct error *try_name(const char *name, struct found_event *found)
{
	AUTO(event_list_deinit) struct event_list events = { 0 };
	TRY(event_list_parse(&events, name));
	struct error *err = NULL;
	vector_for_each(event, &events) {
		error_destroy(err);
		if (!(err = try_event(event, found)))
			break;
	}
	return err;
}

/* There may be thousands, so the usual ones do not go through the parser and sysfs. */
static struct error *try_vendor_name(const char *name, const struct event_access *access,
				     struct found_event *found)
{
	struct event event = { 0 };
	if (!access->has_pmu)
		return error_create("%s", event_no_pmu_reason(access));
	if (vendor_event_encode(name, &event.attr) && event_is_hardware(&event))
		return try_event(&event, found);
	return try_name(name, found);
}

/* Closing a tracepoint takes the kernel tens of milliseconds, and one opens if any does. */
static struct error *try_tracepoints(const struct event_access *access)
{
	if (access->kernel)
		return NULL;
	struct event stand_in = { .attr = EVENT_DUMMY_ATTR, .kernel_required = true };
	return try_event(&stand_in, &(struct found_event){ 0 });
}

static struct error *try_found(enum event_kind kind, const struct event_access *access,
			       struct found_event *found)
{
	if (kind == EVENT_TRACEPOINT)
		return try_tracepoints(access);
	if (kind == EVENT_VENDOR)
		return try_vendor_name(found->name, access, found);
	return try_name(found->name, found);
}

static char *list_fields(int tracefs, const char *name)
{
	AUTO(tracepoint_format_release) struct tracepoint_format *format = NULL;
	struct buffer text = { 0 };
	const char *field;
	if (!error_discard(tracepoint_format_read(tracefs, name, &format))) {
		for (size_t i = 0; (field = tracepoint_format_field(format, i)); i++)
			buffer_printf(&text, "%s%s", i ? " " : "", field);
	}
	return buffer_take_text(&text);
}

void event_search(char *const *words, struct found_events *found)
{
	AUTO(catalog_deinit) struct catalog catalog = { 0 };
	catalog_load(NULL, &catalog);
	struct event_access access = event_access_probe();
	AUTO(fd_close) int tracefs = -1;
	if (catalog.tracefs_refusal)
		found->no_tracepoints = error_take_text(TAKE(catalog.tracefs_refusal));
	else
		error_discard(tracefs_open(&tracefs));

	vector_for_each(entry, &catalog) {
		/* The "ftrace" subsystem holds the records of tracers, which are no tracepoints. */
		if (!matches_any(entry, words) || text_starts_with(entry->name, "ftrace:"))
			continue;
		bool is_tracepoint = entry->kind == EVENT_TRACEPOINT;
		struct found_event event = {
			.name = TAKE(entry->name),
			.kind = event_kind_name(entry->kind),
		};
		event.description =
			is_tracepoint ? list_fields(tracefs, event.name) : TAKE(entry->description);
		struct error *err = try_found(entry->kind, &access, &event);
		event.reason = err ? error_take_text(err) : NULL;
		vector_push(found, event);
	}
}

void found_events_deinit(struct found_events *found)
{
	vector_for_each(event, found) {
		free(event->name);
		free(event->description);
		free(event->reason);
	}
	vector_deinit(found);
	free(TAKE(found->no_tracepoints));
}
