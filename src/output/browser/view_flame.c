/* The flame graph, root on top. Its lines are the boxes, each before those that it calls. */
#include <math.h>

#include "output/browser/view.h"
#include "output/text/style.h"

#define DEPTH_MAX 1000
/* A narrower box has no columns to spare for dots. */
#define SHORTENED_LEAST 16

static enum look box_look(const struct browser *browser, const struct line *box)
{
	static const enum look looks[] = { [CODE_USER] = LOOK_BOX_USER,
					   [CODE_LIBRARY] = LOOK_BOX_LIBRARY,
					   [CODE_KERNEL] = LOOK_BOX_KERNEL,
					   [CODE_LABEL] = LOOK_BOX_LABEL };
	if (box->function == NO_FUNCTION)
		return LOOK_BOX_LABEL;
	if (box->first.waiting > box->first.running)
		return LOOK_BOX_WAIT;
	return looks[browser->query->functions.items[box->function].code];
}

/* The callee that is zoomed to at this depth, or NULL. */
static const struct branch *zoomed_callee(const struct browser *browser, const struct line *box,
					  const struct branch_list *callees)
{
	if ((size_t)box->depth < browser->flame_zoom.count)
		vector_for_each(callee, callees)
			if (browser_function_line(browser, box->id, callee->function).id ==
			    browser->flame_zoom.items[box->depth])
				return callee;
	return NULL;
}

/* `left` and `span` are in columns, and keep their fractions so that no error adds up. */
static void add_box(struct browser *browser, struct listing *listing, const struct branch *branch,
		    struct line box, double left, double span)
{
	box.column = (int)lround(left);
	box.width = (int)lround(left + span) - box.column;
	box.first = branch->cost;
	box.look = box_look(browser, &box);
	if (box.width < 1 || box.depth >= DEPTH_MAX)
		return;
	uint32_t index = (uint32_t)listing->count;
	listing_add(listing, box);

	AUTO(branch_list_deinit) struct branch_list callees;
	branch_split(branch, browser_tree(browser), TOWARD_CALLEES, 0, &callees);
	const struct branch *only = zoomed_callee(browser, &box, &callees);
	vector_for_each(callee, &callees) {
		double part = only ? span :
				     span * share_of(cost_weight(callee->cost),
						     cost_weight(branch->cost));
		if ((only && callee != only) || part < 0.5)
			continue;
		struct line inner = browser_function_line(browser, box.id, callee->function);
		inner.depth = box.depth + 1;
		inner.subject = index;
		add_box(browser, listing, callee, inner, left, part);
		left += part;
	}
}

static void fill(struct browser *browser, struct listing *listing)
{
	AUTO(vector_deinit) struct branch trunk;
	browser_trunk(browser, &trunk);
	struct line root = { .id = line_id(0, "", 0), .name = "all", .function = NO_FUNCTION };
	if (browser->zoom_function != NO_FUNCTION)
		root = browser_function_line(browser, 0, browser->zoom_function);
	if (cost_weight(trunk.cost))
		add_box(browser, listing, &trunk, root, 0, browser->screen.width);
}

static void draw(struct browser *browser)
{
	struct screen *screen = &browser->screen;
	struct pane *pane = browser_pane(browser);
	const struct listing *listing = &pane->listing;
	const struct line *selected = &listing->items[pane->selected];
	AUTO(vector_deinit) struct buffer text = { 0 };
	buffer_printf(
		&text, " %s  %s  %s  %s",
		format_share(share_of(cost_weight(selected->first), cost_weight(listing->whole)),
			     listing->whole.samples)
			.text,
		format_weight(cost_weight(selected->first), listing->unit,
			      selected->first.waiting ? 0 : selected->first.samples)
			.text,
		selected->name, selected->detail);
	screen_put(screen, HEAD_ROWS - 1, 0, screen->width, LOOK_BOLD, buffer_text(&text));

	/* Half a screen of callees stays in sight below the selection, where there are so many. */
	int rows = (int)browser_body_rows(browser), levels = 0;
	vector_for_each(box, listing)
		levels = MAX(levels, box->depth + 1);
	int top = MAX(MIN(selected->depth - rows / 2, levels - rows), 0);
	vector_for_each(box, listing) {
		if (box->depth < top || box->depth >= top + rows)
			continue;
		enum look look = browser_matches(browser, box->name) ? LOOK_BOX_MATCH : box->look;
		text.count = 0;
		AUTO(mem_free) char *name = text_shorten(box->name, box->width > SHORTENED_LEAST ?
									    (size_t)box->width - 1 :
									    SIZE_MAX);
		buffer_printf(&text, "%s%s", screen->unicode ? "▏" : "|", name);
		screen_put(screen, HEAD_ROWS + box->depth - top, box->column, box->width,
			   box == selected ? LOOK_SELECTED : look, buffer_text(&text));
	}
}

static void select_beside(struct browser *browser, int step)
{
	const struct pane *pane = browser_pane(browser);
	const struct listing *listing = &pane->listing;
	for (size_t at = pane->selected + (size_t)step; at < listing->count; at += (size_t)step) {
		if (listing->items[at].depth == listing->items[pane->selected].depth) {
			browser_select(browser, at);
			return;
		}
	}
}

static void zoom_to(struct browser *browser, const struct line *box)
{
	const struct listing *listing = &browser_pane(browser)->listing;
	vector_resize(&browser->flame_zoom, (size_t)box->depth);
	for (; box->depth; box = &listing->items[box->subject])
		browser->flame_zoom.items[box->depth - 1] = box->id;
	browser_refill(browser);
}

static bool take_key(struct browser *browser, const struct line *selected, int key)
{
	const struct pane *pane = browser_pane(browser);
	size_t next = pane->selected + 1;
	switch (key) {
	case KEY_UP:
		browser_select(browser, selected->subject);
		return true;
	case KEY_DOWN:
		if (next < pane->listing.count && pane->listing.items[next].depth > selected->depth)
			browser_select(browser, next);
		return true;
	case KEY_LEFT:
	case KEY_RIGHT:
		select_beside(browser, key == KEY_LEFT ? -1 : 1);
		return true;
	case KEY_ENTER:
		zoom_to(browser, selected);
		return true;
	case KEY_ESCAPE:
		if (!browser->flame_zoom.count)
			return false;
		zoom_to(browser, pane->listing.items);
		return true;
	default:
		return false;
	}
}

const struct browser_view flame_view = {
	.title = "Flame",
	.hints = "arrows move  Enter widen  Esc back",
	.fill = fill,
	.take_key = take_key,
	.draw = draw,
};
