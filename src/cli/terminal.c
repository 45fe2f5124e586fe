#include "cli/terminal.h"

#include <sys/ioctl.h>

#include "base/text.h"

#define CLEAR_LINE "\r\033[K"

static bool is_capable(FILE *stream)
{
	const char *term = getenv("TERM");
	return isatty(fileno(stream)) && !(term && text_equal(term, "dumb"));
}

bool terminal_has_colour(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	return is_capable(stream) && !(no_colour && *no_colour);
}

unsigned int terminal_width(FILE *stream)
{
	struct winsize size;
	return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

/* In one write, so that lines from several threads, or from the target, do not mix. */
static void print_line(const char *prefix, const char *text)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	buffer_append_text(&line, prefix);
	text_append_printable(&line, text);
	buffer_append_text(&line, "\n");
	fputs(buffer_text(&line), stderr);
}

void terminal_print_error(const struct error *err)
{
	print_line("hotwait: ", err->message);
	if (err->remedy)
		print_line("hint: ", err->remedy);
}

static void print_warning(void *context, const char *text)
{
	print_line("hotwait: warning: ", text);
}

static void print_progress(void *context, const char *task, uint64_t done, uint64_t total)
{
	if (!is_capable(stderr))
		return;
	AUTO(vector_deinit) struct buffer line = { 0 };
	buffer_append_text(&line, CLEAR_LINE);
	if (done < total) {
		text_append_printable(&line, task);
		/* The cursor goes back, so that whatever is printed next covers this. */
		buffer_printf(&line, ": %.0f%%\r", 100.0 * (double)done / (double)total);
	}
	fputs(buffer_text(&line), stderr);
}

const struct notifier terminal_notifier = { .warn = print_warning, .progress = print_progress };
