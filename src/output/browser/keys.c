/* The keys that mean the same in every view. */
#include "output/browser/view.h"

#define SEARCH_MAX 200

/* Selects the nearest match, `first` lines on in the direction of `step`, going round the end. */
static bool find(struct browser *browser, size_t first, int step)
{
	const struct pane *pane = browser_filled_pane(browser);
	size_t count = pane->listing.count;
	for (size_t distance = first; count && distance < first + count; distance++) {
		size_t ahead = step > 0 ? distance : count - distance % count;
		size_t index = (pane->selected + ahead) % count;
		if (browser_matches(browser, pane->listing.items[index].name)) {
			browser_select(browser, index);
			return true;
		}
	}
	return false;
}

static void search(struct browser *browser, size_t first, int step)
{
	const struct browser_view *view = browser_views[browser->shown];
	if (!browser->search.count || find(browser, first, step))
		return;
	uint64_t id = view->reveal ? view->reveal(browser) : 0;
	if (id)
		browser_pane(browser)->selected_id = id;
	else
		browser_say(browser, "Not found here: %s", buffer_text(&browser->search));
}

static void type(struct browser *browser, int key)
{
	struct buffer *text = &browser->search;
	if (key == KEY_ENTER) {
		browser->typing = false;
		search(browser, 0, 1);
	} else if (key == KEY_ESCAPE) {
		browser->typing = false;
		text->count = 0;
	} else if (key == KEY_BACKSPACE) {
		while (text->count && (text->items[--text->count] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key <= UINT8_MAX && text->count < SEARCH_MAX) {
		vector_push(text, (uint8_t)key);
	}
}

static void show(struct browser *browser, enum view_id view)
{
	browser->shown = view;
	if (view < TAB_COUNT)
		browser->tab = view;
}

static void next_time_view(struct browser *browser)
{
	for (;;) {
		browser->filter.view = (browser->filter.view + 1) % VIEW_COUNT;
		if (view_is_heap(browser->filter.view) &&
		    !(browser->options->profile->recording.flags & RECORDING_HEAP))
			continue;
		/* The cpu view cannot fail. The wall view does for an event that is no time. */
		AUTO(error_release) struct error *err = browser_reload(browser);
		if (!err)
			return;
		browser_say(browser, "Skipped: %s", err->message);
	}
}

/* Undoes one thing, the most local first. */
static void go_back(struct browser *browser)
{
	if (browser->shown != browser->tab)
		browser->shown = browser->tab;
	else if (browser->search.count)
		browser->search.count = 0;
	else if (browser->zoom.name)
		browser_zoom(browser, NO_FUNCTION);
	else if (browser->resource)
		browser_choose_resource(browser, NULL);
	else if (browser->one_thread)
		browser_choose_thread(browser, NULL);
}

static bool move(struct browser *browser, int key)
{
	const struct pane *pane = browser_pane(browser);
	size_t at = pane->selected, page = browser_body_rows(browser);
	if (key == KEY_UP || key == KEY_PAGE_UP)
		browser_select(browser, at - MIN(at, key == KEY_UP ? 1 : page));
	else if (key == KEY_DOWN || key == KEY_PAGE_DOWN)
		browser_select(browser, at + (key == KEY_DOWN ? 1 : page));
	else if (key == KEY_HOME || key == KEY_END)
		browser_select(browser, key == KEY_HOME ? 0 : SIZE_MAX);
	else
		return false;
	return true;
}

static bool fold(struct browser *browser, const struct line *line, int key)
{
	const struct pane *pane = browser_pane(browser);
	size_t at = pane->selected;
	if (line->fold == FOLD_CLOSED && (key == KEY_RIGHT || key == KEY_ENTER)) {
		browser_set_fold(browser, line->id, FOLD_OPEN);
	} else if (line->fold == FOLD_OPEN && (key == KEY_LEFT || key == KEY_ENTER)) {
		browser_set_fold(browser, line->id, FOLD_CLOSED);
	} else if (line->fold == FOLD_OPEN && key == KEY_RIGHT) {
		at++;
	} else if (line->depth && key == KEY_LEFT) {
		while (at && pane->listing.items[at].depth >= line->depth)
			at--;
	} else {
		return false;
	}
	browser_select(browser, at);
	return true;
}

static bool act_on_function(struct browser *browser, const struct line *line, int key)
{
	if (line->function == NO_FUNCTION || (key != 'z' && key != 'a'))
		return false;
	if (key == 'z') {
		browser_zoom(browser, line->function);
		return true;
	}
	browser_name_function(browser, line->function, &browser->annotated);
	show(browser, SHOW_ANNOTATION);
	browser_pane(browser)->selected_id = 0;
	browser_refill(browser);
	return true;
}

static int plain_meaning(int key)
{
	static const int aliases[][2] = {
		{ 'k', KEY_UP },
		{ 'j', KEY_DOWN },
		{ 'h', KEY_LEFT },
		{ 'l', KEY_RIGHT },
		{ 'g', KEY_HOME },
		{ 'G', KEY_END },
		{ ' ', KEY_PAGE_DOWN },
		{ KEY_BACKSPACE, KEY_ESCAPE },
		{ 't', '1' + SHOW_THREADS },
		{ 'f', '1' + SHOW_FLAME },
	};
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (key == aliases[i][0])
			return aliases[i][1];
	return key;
}

static void take_general_key(struct browser *browser, int key)
{
	if (key >= '1' && key < '1' + TAB_COUNT)
		show(browser, key - '1');
	switch (key) {
	case KEY_TAB:
	case KEY_BACK_TAB:
		show(browser, (browser->tab + (key == KEY_TAB ? 1 : TAB_COUNT - 1)) % TAB_COUNT);
		break;
	case '?':
		show(browser, browser->shown == SHOW_HELP ? browser->tab : SHOW_HELP);
		break;
	case 'v':
		next_time_view(browser);
		break;
	case 'F':
		browser->filter.frames = (browser->filter.frames + 1) % FRAME_CHOICE_COUNT;
		error_discard(browser_reload(browser));
		break;
	case '/':
		browser->typing = true;
		browser->search.count = 0;
		break;
	case 'n':
	case 'N':
		search(browser, 1, key == 'n' ? 1 : -1);
		break;
	case KEY_ESCAPE:
		go_back(browser);
		break;
	case 'p':
		browser->paused = browser->live && !browser->paused;
		break;
	case 'w':
		browser->whole_time = !browser->whole_time;
		error_discard(browser_reload(browser));
		break;
	default:
		break;
	}
}

bool browser_take_key(struct browser *browser, int key)
{
	free(TAKE(browser->message));
	if (key == KEY_CONTROL('c') || key == KEY_HANG_UP)
		return false;
	if (browser->typing) {
		type(browser, key);
		return true;
	}
	key = plain_meaning(key);
	if (key == 'q' && browser->shown == browser->tab)
		return false;
	if (key == 'q')
		key = KEY_ESCAPE;

	const struct browser_view *view = browser_views[browser->shown];
	const struct pane *pane = browser_filled_pane(browser);
	if (pane->listing.count) {
		const struct line *line = &pane->listing.items[pane->selected];
		if ((view->take_key && view->take_key(browser, line, key)) || move(browser, key) ||
		    fold(browser, line, key) || act_on_function(browser, line, key))
			return true;
	}
	take_general_key(browser, key);
	return true;
}
