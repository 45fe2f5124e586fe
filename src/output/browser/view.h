/* What the browser's views share. A view is a table of callbacks that fill and act on lines. */
#ifndef OUTPUT_BROWSER_VIEW_H
#define OUTPUT_BROWSER_VIEW_H

#include "analysis/tables/calltree.h"
#include "output/browser/browser.h"

#define NO_FUNCTION UINT32_MAX
/* The rows above a view's lines: the title, the tabs and the column heads. One more is below. */
#define HEAD_ROWS 3

enum fold { FOLD_NONE, FOLD_CLOSED, FOLD_OPEN };

/* A line of a list, or a box of the flame graph. */
struct line {
	uint64_t id; /* made from names, so that it outlasts a refresh or a change of view */
	const char *name, *detail; /* these need last only until listing_add() returns */
	struct cost first, second; /* the columns of figures */
	uint32_t function; /* or NO_FUNCTION */
	uint32_t subject; /* whatever else the view wants to know of it */
	int depth;
	int column, width; /* of a box */
	enum fold fold;
	enum look look; /* of the name */
	bool has_figures;
};

struct listing {
	VECTOR_FIELDS(struct line);
	struct string_table texts;
	const char *first_title, *second_title; /* NULL for no such column */
	const char *name_title;
	struct cost whole; /* what the figures are shares of */
	enum weight_unit unit;
	size_t start; /* the line to select when the view is first shown */
};

/* Valid until the next one is added. */
struct line *listing_add(struct listing *listing, struct line line);
/* A line without figures for each line of `text`. */
void listing_add_text(struct listing *listing, const char *text);

/* What a view remembers while another is shown. */
struct pane {
	struct listing listing;
	bool filled;
	size_t selected, top;
	uint64_t selected_id; /* 0 until the user has moved */
	struct index_map folds; /* an enum fold for each id that the user opened or closed */
};

enum view_id {
	SHOW_FUNCTIONS,
	SHOW_TOP_DOWN,
	SHOW_BOTTOM_UP,
	SHOW_FLAME,
	SHOW_LOCKS,
	SHOW_THREADS,
	SHOW_SUMMARY,
	SHOW_RESOURCES,
	SHOW_CALLS,
	TAB_COUNT,
	SHOW_ANNOTATION = TAB_COUNT,
	SHOW_HELP,
	SHOW_COUNT
};

/* A function, by what outlasts a refresh. */
struct function_name {
	char *name; /* NULL for none */
	uint32_t object;
};

struct browser {
	const struct browser_options *options;
	struct screen screen;

	/* What is being looked at. */
	struct query_filter filter;
	uint32_t tid; /* the one thread that `filter` may be narrowed to */
	bool one_thread;
	char *resource; /* the one that `filter` is narrowed to, or NULL */
	struct function_name zoom; /* only the stacks that pass through it */
	struct function_name annotated;
	bool by_total, instructions;
	VECTOR(uint64_t) flame_zoom; /* the ids of the boxes that fill the width, outermost first */
	bool live, paused, whole_time;

	/* What follows from it. */
	struct query *query;
	struct group_list groups; /* by thread name */
	struct cost whole; /* before the zoom */
	uint32_t zoom_function; /* or NO_FUNCTION */
	struct calltree tree; /* see browser_tree() */

	enum view_id shown, tab; /* they differ while help or an annotation covers a tab */
	struct pane panes[SHOW_COUNT];
	struct buffer search;
	bool typing;
	char *message; /* for the last row, until the next key */
};

struct browser_view {
	const char *title;
	const char *hints; /* its own keys */
	void (*fill)(struct browser *browser, struct listing *listing);
	/* The rest may be NULL. Returns whether it took the key, before any general meaning. */
	bool (*take_key)(struct browser *browser, const struct line *selected, int key);
	/* In place of a list. */
	void (*draw)(struct browser *browser);
	/* Opens the way to a match of the search that is folded away. Returns its id, or 0. */
	uint64_t (*reveal)(struct browser *browser);
};

extern const struct browser_view functions_view, top_down_view, bottom_up_view, flame_view,
	locks_view, threads_view, summary_view, resources_view, calls_view, annotation_view,
	help_view;
extern const struct browser_view *const browser_views[SHOW_COUNT];

static inline struct pane *browser_pane(struct browser *browser)
{
	return &browser->panes[browser->shown];
}

/* The id of what is called `name` under `parent`. Never 0. */
static inline uint64_t line_id(uint64_t parent, const char *name, uint32_t number)
{
	uint64_t parts[] = { parent, hash_bytes(name, strlen(name)), number };
	return hash_bytes(parts, sizeof(parts)) | 1;
}

/* state.c */

/* Asks the question again after the filter, the zoom or the profile has changed. */
struct error *browser_reload(struct browser *browser);
/* Frees all but the screen. */
void browser_clear(struct browser *browser);
/* Has the shown view filled again before it is next used. */
void browser_refill(struct browser *browser);
/* The shown view's pane, filled. */
struct pane *browser_filled_pane(struct browser *browser);
void browser_select(struct browser *browser, size_t index);
/* Made when first needed. */
const struct calltree *browser_tree(struct browser *browser);
/* What the trees start from: the function that is zoomed to, else the root. */
void browser_trunk(struct browser *browser, struct branch *out);
/* A line for a function, without figures. */
struct line browser_function_line(const struct browser *browser, uint64_t parent,
				  uint32_t function);
void browser_name_function(const struct browser *browser, uint32_t function,
			   struct function_name *out);
uint32_t browser_find_function(const struct browser *browser, const struct function_name *name);
enum fold browser_fold(struct browser *browser, uint64_t id, bool open_at_first);
void browser_set_fold(struct browser *browser, uint64_t id, enum fold fold);
bool browser_matches(struct browser *browser, const char *name);
PRINTF_LIKE(2, 3) void browser_say(struct browser *browser, const char *format, ...);

/* These three reload, and say so if that fails. NO_FUNCTION and NULL undo them. */
void browser_zoom(struct browser *browser, uint32_t function);
void browser_choose_thread(struct browser *browser, const uint32_t *tid);
void browser_choose_resource(struct browser *browser, const char *resource);

/* draw.c */
void browser_draw(struct browser *browser);
/* The rows that a view's lines may take. */
static inline size_t browser_body_rows(const struct browser *browser)
{
	return (size_t)MAX(browser->screen.height - HEAD_ROWS - 1, 1);
}

/* keys.c. Returns false to quit. */
bool browser_take_key(struct browser *browser, int key);

#endif
