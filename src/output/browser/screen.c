#include "output/browser/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/file.h"
#include "base/suspend.h"
#include "output/text/style.h"

/* The alternate screen, no cursor, and no wrapping at the margin; and the way back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l\033[2J"
#define LEAVE "\033[0m\033[2J\033[H\033[?7h\033[?25h\033[?1049l"
/* How long the rest of a key's sequence may lag behind its escape. */
#define ESCAPE_MS 40

static const int fatal_signals[] = { SIGABRT, SIGFPE, SIGILL, SIGSEGV };

/* The process has one terminal, and a signal handler can reach only what is static. */
static struct {
	int fd;
	struct termios modes;
	struct sigaction actions[ARRAY_SIZE(fatal_signals)];
} original;

static void give_back(void)
{
	if (write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) < 0)
		errno = 0; /* it is gone, and nothing is left to restore */
	tcsetattr(original.fd, TCSANOW, &original.modes);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &original.actions[i], NULL);
}

static void give_back_and_die(int signal)
{
	give_back();
	raise(signal);
}

static struct error *take_over(int fd)
{
	original.fd = fd;
	if (tcgetattr(fd, &original.modes))
		return error_from_errno(errno, "reading the terminal's modes");
	struct termios raw = original.modes;
	raw.c_iflag &= ~(tcflag_t)(ICRNL | IXON);
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG | IEXTEN);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	if (tcsetattr(fd, TCSANOW, &raw))
		return error_from_errno(errno, "setting the terminal's modes");
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &(struct sigaction){ .sa_handler = give_back_and_die },
			  &original.actions[i]);
	error_discard(fd_write_all(STDOUT_FILENO, ENTER, strlen(ENTER)));
	return NULL;
}

/* Standard input may be carrying the recording. */
static int open_keyboard(void)
{
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) :
				      open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

bool screen_is_possible(void)
{
	if (!isatty(STDOUT_FILENO) || text_equal(variable("TERM") ?: "", "dumb"))
		return false;
	AUTO(fd_close) int keyboard = open_keyboard();
	return keyboard >= 0;
}

struct error *screen_init(struct screen *screen, bool colour)
{
	AUTO(fd_close) int keyboard = open_keyboard();
	if (keyboard < 0)
		return error_from_errno(errno, "opening the terminal");
	TRY(take_over(keyboard));
	const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "";
	*screen = (struct screen){
		.input_fd = TAKE_FD(keyboard),
		.unicode = strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8"),
	};
	if (colour)
		screen->colours =
			variable("COLORTERM") || strstr(variable("TERM") ?: "", "256") ? 256 : 8;
	screen_reset(screen);
	return NULL;
}

static void drop_rows(struct screen *screen)
{
	vector_for_each(row, &screen->rows) {
		vector_deinit(&row->drawn);
		vector_deinit(&row->shown);
	}
	vector_deinit(&screen->rows);
}

void screen_deinit(struct screen *screen)
{
	if (!screen->height)
		return;
	give_back();
	fd_close(&screen->input_fd);
	drop_rows(screen);
	vector_deinit(&screen->typed);
	screen->height = 0;
}

void screen_reset(struct screen *screen)
{
	/* A serial line does not know its size. */
	struct winsize size = { 0 };
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	screen->width = size.ws_col ?: 80;
	screen->height = size.ws_row ?: 24;
	drop_rows(screen);
	vector_resize(&screen->rows, (size_t)screen->height);
	vector_for_each(row, &screen->rows)
		buffer_append_text(&row->shown, "unknown");
}

void screen_suspend(struct screen *screen)
{
	give_back();
	suspend_process(SIGTSTP);
	error_discard(take_over(screen->input_fd));
	screen_reset(screen);
}

static const char *look_codes(const struct screen *screen, enum look look)
{
	/* Without colour, with 8 colours, and with 256. */
	static const char *const codes[LOOK_COUNT][3] = {
		[LOOK_PLAIN] = { "", "", "" },
		[LOOK_BOLD] = { "1", "1", "1" },
		[LOOK_DIM] = { "", "2", "2" },
		[LOOK_SELECTED] = { "7", "7", "7" },
		[LOOK_HOT] = { "", "31", "38;5;166" },
		[LOOK_WAIT] = { "", "36", "38;5;32" },
		[LOOK_MATCH] = { "1;4", "1;35", "1;38;5;170" },
		[LOOK_BOX_USER] = { "", "30;43", "38;5;16;48;5;215" },
		[LOOK_BOX_LIBRARY] = { "", "30;42", "38;5;16;48;5;186" },
		[LOOK_BOX_KERNEL] = { "", "37;41", "38;5;16;48;5;174" },
		[LOOK_BOX_LABEL] = { "", "30;47", "38;5;16;48;5;250" },
		[LOOK_BOX_WAIT] = { "", "30;46", "38;5;16;48;5;117" },
		[LOOK_BOX_MATCH] = { "1;4", "37;45", "38;5;16;48;5;213" },
	};
	return codes[look][(screen->colours > 0) + (screen->colours > 8)];
}

/* Appends what fits of `text` in `room` columns, and returns the columns that are left. */
static int append_fitting(const struct screen *screen, struct buffer *out, const char *text,
			  int room)
{
	AUTO(vector_deinit) struct buffer printable = { 0 };
	text_append_printable(&printable, text);
	for (const char *at = buffer_text(&printable); *at;) {
		uint32_t code_point;
		unsigned int size = utf8_decode(at, &code_point);
		int columns = screen->unicode ? (int)character_width(code_point) : 1;
		if (columns > room)
			break;
		if (screen->unicode || size == 1)
			buffer_append(out, at, size);
		else
			buffer_append_text(out, code_point == 0xb1 /* plus-minus */ ? "~" : "?");
		room -= columns;
		at += size;
	}
	return room;
}

int screen_put(struct screen *screen, int row, int column, int width, enum look look,
	       const char *text)
{
	if (row < 0 || row >= screen->height)
		return column + width;
	struct screen_row *line = &screen->rows.items[row];
	int room = MIN(width, screen->width - column);
	if (room <= 0 || column < line->column)
		return column + MAX(width, 0);
	buffer_printf(&line->drawn, "%*s\033[%sm", column - line->column, "",
		      look_codes(screen, look));
	int left = append_fitting(screen, &line->drawn, text, room);
	buffer_printf(&line->drawn, "%*s\033[m", left, "");
	line->column = column + room;
	return column + width;
}

void screen_flush(struct screen *screen)
{
	AUTO(vector_deinit) struct buffer out = { 0 };
	for (int i = 0; i < screen->height; i++) {
		struct screen_row *row = &screen->rows.items[i];
		struct buffer drawn = row->drawn;
		if (!text_equal(buffer_text(&drawn), buffer_text(&row->shown)))
			buffer_printf(&out, "\033[%d;1H%s%s", i + 1, buffer_text(&drawn),
				      row->column < screen->width ? "\033[K" : "");
		*row = (struct screen_row){ .drawn = row->shown, .shown = drawn };
		row->drawn.count = 0;
	}
	/* A terminal that has gone away is noticed when its keys are read. */
	error_discard(fd_write_all(STDOUT_FILENO, out.items, out.count));
}

/* The next byte; -1 if none comes in time, and -2 at the end of input. */
static int next_byte(struct screen *screen, int timeout_ms)
{
	struct buffer *typed = &screen->typed;
	if (!typed->count) {
		if (poll(&(struct pollfd){ screen->input_fd, POLLIN }, 1, timeout_ms) <= 0)
			return -1;
		vector_reserve(typed, 64);
		ssize_t size = read(screen->input_fd, typed->items, 64);
		if (size <= 0)
			return size < 0 && (errno == EINTR || errno == EAGAIN) ? -1 : -2;
		typed->count = (size_t)size;
	}
	int byte = typed->items[0];
	memmove(typed->items, typed->items + 1, --typed->count);
	return byte;
}

/* What follows ESC [ or ESC O: numbers, and a final letter or tilde (ECMA-48, 5.4). */
static int read_sequence(struct screen *screen)
{
	static const char letters[] = "ABDCHFZ";
	static const int by_letter[] = { KEY_UP,   KEY_DOWN, KEY_LEFT,	  KEY_RIGHT,
					 KEY_HOME, KEY_END,  KEY_BACK_TAB };
	static const int by_number[] = { [1] = KEY_HOME,      [4] = KEY_END,  [5] = KEY_PAGE_UP,
					 [6] = KEY_PAGE_DOWN, [7] = KEY_HOME, [8] = KEY_END };
	unsigned int number = 0;
	int byte;
	while ((byte = next_byte(screen, ESCAPE_MS)) >= '0' && byte <= '?')
		number = byte <= '9' ? number * 10 + (unsigned int)(byte - '0') : number;
	if (byte == '~')
		return number < ARRAY_SIZE(by_number) ? by_number[number] : KEY_NONE;
	const char *letter = byte > 0 ? strchr(letters, byte) : NULL;
	return letter ? by_letter[letter - letters] : KEY_NONE;
}

int screen_key(struct screen *screen)
{
	for (int byte; (byte = next_byte(screen, 0)) != -1;) {
		if (byte == -2)
			return KEY_HANG_UP;
		if (byte == '\n')
			return KEY_ENTER;
		if (byte == KEY_CONTROL('h'))
			return KEY_BACKSPACE;
		if (byte && byte != KEY_ESCAPE)
			return byte;
		if (!byte)
			continue;

		int next = next_byte(screen, ESCAPE_MS);
		if (next == '[' || next == 'O') {
			int key = read_sequence(screen);
			if (key)
				return key;
			continue;
		}
		if (next >= 0) {
			struct buffer *typed = &screen->typed;
			memmove(typed->items + 1, typed->items, typed->count++);
			typed->items[0] = (uint8_t)next;
		}
		return KEY_ESCAPE;
	}
	return KEY_NONE;
}
