/* The views that are only text: the summary, the calls and the help. */
#include "output/browser/view.h"
#include "output/calls/calls.h"
#include "output/text/summary.h"

static void fill_summary(struct browser *browser, struct listing *listing)
{
	AUTO(summary_release) struct summary *summary = NULL;
	AUTO(error_release) struct error *err =
		summary_create(browser->options->profile, &browser->query->filter, &summary);
	if (err) {
		listing_add_text(listing, err->message);
		return;
	}
	/* A file that is being written is incomplete, which is no news. */
	vector_for_each(finding, &summary->findings)
		finding->minor |= browser->live && text_equal(finding->id, "incomplete-file");

	AUTO(mem_free) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return;
	summary_print(stream, summary, NULL,
		      &(struct text_style){ .width = (unsigned int)browser->screen.width - 1 });
	if (fclose(stream) == 0)
		listing_add_text(listing, text);
}

const struct browser_view summary_view = { .title = "Summary", .hints = "", .fill = fill_summary };

static void fill_calls(struct browser *browser, struct listing *listing)
{
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	AUTO(error_release) struct error *err = calls_find(browser->query, &reports);
	if (err) {
		listing_add_text(listing, err->message);
		return;
	}
	AUTO(mem_free) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return;
	calls_print(stream, &reports, true);
	if (fclose(stream) == 0)
		listing_add_text(listing, text);
}

const struct browser_view calls_view = { .title = "Calls", .hints = "", .fill = fill_calls };

static void fill_help(struct browser *browser, struct listing *listing)
{
	listing->name_title = "Keys";
	listing_add_text(
		listing,
		"1 to 9, Tab      change tab (f is the flame graph, t the threads)\n"
		"v                change view: cpu (running), wait (off the CPU), wall (both)\n"
		"F                change frames: a language's, the native ones, all\n"
		"arrows, h j k l  move; also PgUp, PgDn, Space, Home, End, g, G\n"
		"Enter            open or close a line of a tree; also Right and Left\n"
		"                 on a function: its callers (Right: its callees)\n"
		"                 on a box of the flame graph: widen it to the screen\n"
		"                 on a thread: show only that thread\n"
		"                 on a resource: show only the waits on it\n"
		"z                zoom: keep only the stacks through this function\n"
		"a                annotate this function; again: source or instructions\n"
		"s                sort the functions by self or by total\n"
		"/, n, N          search; the next match; the one before\n"
		"Esc, Backspace   undo the search, then the zoom, the resource and the thread\n"
		"p                in top: pause\n"
		"w                in top: the last 10 seconds, or the whole time\n"
		"Ctrl-Z, Ctrl-L   suspend; draw again\n"
		"q, Ctrl-C        quit\n");
}

const struct browser_view help_view = { .title = "Keys", .hints = "Esc back", .fill = fill_help };
