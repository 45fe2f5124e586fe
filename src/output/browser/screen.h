/*
 * The terminal, taken over whole. It speaks the ANSI sequences that every terminal since the VT100
 * knows, so it needs neither a terminfo database nor a locale, which small boards lack.
 */
#ifndef OUTPUT_BROWSER_SCREEN_H
#define OUTPUT_BROWSER_SCREEN_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* A key is its character, or one of these. */
enum key {
	KEY_NONE = 0,
	KEY_TAB = '\t',
	KEY_ENTER = '\r',
	KEY_ESCAPE = 0x1b,
	KEY_BACKSPACE = 0x7f,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_LEFT,
	KEY_RIGHT,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_HOME,
	KEY_END,
	KEY_BACK_TAB,
	KEY_HANG_UP, /* the terminal is gone */
};

#define KEY_CONTROL(letter) ((letter)&0x1f)

enum look {
	LOOK_PLAIN,
	LOOK_BOLD,
	LOOK_DIM,
	LOOK_SELECTED,
	LOOK_HOT,
	LOOK_WAIT,
	LOOK_MATCH,
	/* The boxes of a flame graph. */
	LOOK_BOX_USER,
	LOOK_BOX_LIBRARY,
	LOOK_BOX_KERNEL,
	LOOK_BOX_LABEL,
	LOOK_BOX_WAIT,
	LOOK_BOX_MATCH,
	LOOK_COUNT
};

struct screen_row {
	struct buffer drawn, shown;
	int column; /* up to which it is drawn */
};

struct screen {
	int width, height;
	int input_fd;
	int colours; /* 0, 8 or 256 */
	bool unicode;
	VECTOR(struct screen_row) rows;
	struct buffer typed; /* read, and not yet decoded */
};

/* Whether standard output is a terminal that can show a screen, and has a keyboard. */
bool screen_is_possible(void);

/* One at a time. The terminal is put back by screen_deinit(), and if we crash. */
struct error *screen_init(struct screen *screen, bool colour);
/* Also accepts a zeroed one. */
void screen_deinit(struct screen *screen);

/* Reads the size again, and has the next flush draw everything. */
void screen_reset(struct screen *screen);
/* Gives the terminal back, stops the process as Ctrl-Z does, and takes the terminal again. */
void screen_suspend(struct screen *screen);

/*
 * Draws any bytes as plain text, padded or cut to `width` columns, and returns the next column.
 * Each row is drawn from left to right; what is off the screen is dropped.
 */
int screen_put(struct screen *screen, int row, int column, int width, enum look look,
	       const char *text);
/* Sends the rows that changed, and starts a blank frame. */
void screen_flush(struct screen *screen);

/* The next key, or KEY_NONE if none is waiting. */
int screen_key(struct screen *screen);

#endif
