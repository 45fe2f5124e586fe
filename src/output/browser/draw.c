/* The frame around every view, and the list that most of them are. */
#include <inttypes.h>

#include "output/browser/view.h"
#include "output/text/style.h"

#define SHARE_WIDTH 8
#define HOT_SHARE 0.05
/* The letters of a tab's title, where the screen has no room for them all. */
#define SHORT_TITLE 4

static void draw_title(struct browser *browser)
{
	const struct profile *profile = browser->options->profile;
	const struct query *query = browser->query;
	AUTO(vector_deinit) struct buffer facts = { 0 };
	buffer_printf(&facts, "  view %s: %s", view_names[query->filter.view],
		      format_weight(cost_weight(browser->whole), query->unit, 0).text);
	if (query->unit == UNIT_COUNT)
		buffer_printf(&facts, " %s", query_event_name(query));
	buffer_printf(&facts, ", %s samples", format_count(browser->whole.samples).text);
	if (browser->one_thread)
		buffer_printf(&facts, ", thread %" PRIu32, browser->tid);
	if (browser->resource)
		buffer_printf(&facts, ", on %s", browser->resource);
	if (query->filter.frames != FRAMES_LANGUAGE)
		buffer_printf(&facts, ", %s frames", frame_choice_names[query->filter.frames]);
	if (browser->paused)
		buffer_append_text(&facts, ", paused");
	else if (browser->live)
		buffer_append_text(&facts, browser->whole_time ? ", live" : ", live: last 10 s");
	else if (browser->options->refresh_ns)
		buffer_append_text(&facts, ", ended");

	struct screen *screen = &browser->screen;
	const char *command = profile_string(profile, profile->recording.command);
	int room = MAX(screen->width - (int)text_width(buffer_text(&facts)) - 1, 8);
	int column =
		screen_put(screen, 0, 1, MIN((int)text_width(command), room), LOOK_BOLD, command);
	screen_put(screen, 0, column, screen->width, LOOK_PLAIN, buffer_text(&facts));
}

static void draw_tabs(struct browser *browser)
{
	int column = 0, needed = 0;
	for (int tab = 0; tab < TAB_COUNT; tab++)
		needed += (int)(strlen("[1 ]") + strlen(browser_views[tab]->title));
	int letters = needed > browser->screen.width ? SHORT_TITLE : needed;
	for (int tab = 0; tab < TAB_COUNT; tab++) {
		char label[32];
		bool shown = tab == (int)browser->shown;
		int width = snprintf(label, sizeof(label), shown ? "[%d %.*s]" : " %d %.*s ",
				     tab + 1, shown ? needed : letters, browser_views[tab]->title);
		column = screen_put(&browser->screen, 1, column, width,
				    shown ? LOOK_SELECTED : LOOK_DIM, label);
	}
}

static void draw_footer(struct browser *browser)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (browser->typing)
		buffer_printf(&text, "/%s_", buffer_text(&browser->search));
	else if (browser->message)
		buffer_append_text(&text, browser->message);
	else if (browser->zoom.name && browser->shown < TAB_COUNT)
		buffer_printf(&text, "? keys  Esc leaves the zoom to %s", browser->zoom.name);
	else
		buffer_printf(&text, "? keys  q quit  v view  / search  %s",
			      browser_views[browser->shown]->hints);
	screen_put(&browser->screen, browser->screen.height - 1, 1, browser->screen.width,
		   browser->typing || browser->message ? LOOK_BOLD : LOOK_DIM, buffer_text(&text));
}

static int weight_width(const struct listing *listing)
{
	return listing->unit == UNIT_NS ? 9 : 16;
}

static void append_figures(struct buffer *out, const struct listing *listing,
			   const struct line *line)
{
	uint64_t whole = cost_weight(listing->whole);
	uint64_t samples = MAX(listing->whole.samples, listing->whole.waiting ? ENOUGH_SAMPLES : 0);
	struct short_text cells[3] = { 0 };
	if (line->has_figures) {
		cells[0] = format_share(share_of(cost_weight(line->first), whole), samples);
		cells[1] = format_weight(cost_weight(line->first), listing->unit,
					 line->first.waiting ? 0 : line->first.samples);
		if (cost_weight(line->second))
			cells[2] =
				format_share(share_of(cost_weight(line->second), whole), samples);
	}
	if (listing->first_title)
		buffer_printf(out, "%*s%*s", SHARE_WIDTH, cells[0].text, weight_width(listing),
			      cells[1].text);
	if (listing->second_title)
		buffer_printf(out, "%*s", SHARE_WIDTH, cells[2].text);
	buffer_append_text(out, listing->first_title ? "  " : " ");
}

/* `shift` is how many levels of a deep tree have scrolled off to the left. */
static void draw_line(struct browser *browser, int row, const struct line *line, int shift,
		      bool selected)
{
	static const char *const marks[] = {
		[FOLD_NONE] = "  ", [FOLD_CLOSED] = "+ ", [FOLD_OPEN] = "- "
	};
	struct screen *screen = &browser->screen;
	const struct listing *listing = &browser_pane(browser)->listing;
	AUTO(vector_deinit) struct buffer text = { 0 };
	append_figures(&text, listing, line);
	enum look look = line->first.waiting > line->first.running ? LOOK_WAIT : LOOK_HOT;
	if (share_of(cost_weight(line->first), cost_weight(listing->whole)) < HOT_SHARE)
		look = LOOK_PLAIN;
	int column = screen_put(screen, row, 0, (int)text.count, selected ? LOOK_SELECTED : look,
				buffer_text(&text));

	text.count = 0;
	if (line->depth || line->fold)
		buffer_printf(&text, "%*s%s", MAX(line->depth - shift, 0), "", marks[line->fold]);
	int room = screen->width - column;
	/* Prose and source code are only cut at the edge. */
	bool is_name = line->function != NO_FUNCTION && browser->shown != SHOW_ANNOTATION;
	AUTO(mem_free) char *name = text_shorten(
		line->name, is_name ? (size_t)MAX(room - (int)text.count, 0) : SIZE_MAX);
	buffer_append_text(&text, name);
	int spare = MAX(room - (int)text_width(buffer_text(&text)) - 2, 0);
	int detail_width = MIN((int)text_width(line->detail) + 1, spare);
	look = browser_matches(browser, line->name) ? LOOK_MATCH : line->look;
	column = screen_put(screen, row, column, room - detail_width,
			    selected ? LOOK_SELECTED : look, buffer_text(&text));
	screen_put(screen, row, column, detail_width, selected ? LOOK_SELECTED : LOOK_DIM,
		   line->detail);
}

static void draw_list(struct browser *browser)
{
	struct pane *pane = browser_pane(browser);
	const struct listing *listing = &pane->listing;
	AUTO(vector_deinit) struct buffer heads = { 0 };
	if (listing->first_title)
		buffer_printf(&heads, "%*s%*s", SHARE_WIDTH, listing->first_title,
			      weight_width(listing), unit_info(listing->unit)->title);
	if (listing->second_title)
		buffer_printf(&heads, "%*s", SHARE_WIDTH, listing->second_title);
	buffer_printf(&heads, "%s%s", heads.count ? "  " : " ", listing->name_title ?: "");
	screen_put(&browser->screen, HEAD_ROWS - 1, 0, browser->screen.width, LOOK_BOLD,
		   buffer_text(&heads));

	size_t rows = browser_body_rows(browser);
	if (pane->selected < pane->top || pane->selected > pane->top + rows)
		pane->top = pane->selected -
			    MIN(pane->selected, pane->selected + 1 == pane->top ? 0 : rows / 2);
	else if (pane->selected == pane->top + rows)
		pane->top++;
	pane->top = MIN(pane->top, listing->count - MIN(listing->count, rows));
	int shift = MAX(listing->items[pane->selected].depth - browser->screen.width / 4, 0);
	for (size_t i = pane->top; i < MIN(listing->count, pane->top + rows); i++)
		draw_line(browser, HEAD_ROWS + (int)(i - pane->top), &listing->items[i], shift,
			  i == pane->selected);
}

void browser_draw(struct browser *browser)
{
	const struct browser_view *view = browser_views[browser->shown];
	const struct pane *pane = browser_filled_pane(browser);
	bool unmeasured = view_has_waits(browser->filter.view) &&
			  !(browser->options->profile->recording.flags & RECORDING_WAITS);
	draw_footer(browser);
	draw_title(browser);
	draw_tabs(browser);
	if (!pane->listing.count)
		screen_put(&browser->screen, HEAD_ROWS, 1, browser->screen.width, LOOK_DIM,
			   unmeasured ? "Waits were not recorded." : "No samples.");
	else if (view->draw)
		view->draw(browser);
	else
		draw_list(browser);
	screen_flush(&browser->screen);
}
