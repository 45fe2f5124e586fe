#include "cli/oprofile/settings.h"

#include "base/file.h"
#include "base/folder.h"
#include "daemon/store.h"
#include "symbol/open.h"

#define SETTINGS_NAME ".opcontrol"
#define SETTINGS_SIZE_MAX 65536

static void split_settings(char *text, struct text_list *lines)
{
	for (char *line; (line = strsep(&text, "\r\n"));) {
		line = text_trim(line);
		if (*line)
			vector_push(lines, string_copy(line));
	}
}

void settings_read(const char *session, struct text_list *lines)
{
	/* They become options, so they count only in a folder that is ours alone. */
	AUTO(store_deinit) struct store store = { 0 };
	AUTO(fd_close) int fd = -1;
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (!error_discard(store_init(&store, session, false)		      ?:
				   open_in_root(store.fd, SETTINGS_NAME, &fd) ?:
				   fd_read_all(fd, SETTINGS_SIZE_MAX, &text)))
		split_settings(buffer_text(&text), lines);
}

static bool is_replaced(const char *old, const struct text_list *lines)
{
	old += text_starts_with(old, "no-") ? strlen("no-") : 0;
	vector_for_each(line, lines) {
		const char *name = *line + (text_starts_with(*line, "no-") ? strlen("no-") : 0);
		if (strncmp(old, name, strcspn(name, "=") + 1) == 0)
			return true;
	}
	return false;
}

struct error *settings_update(const char *session, const struct text_list *lines)
{
	AUTO(text_list_deinit) struct text_list old = { 0 };
	settings_read(session, &old);
	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(line, &old)
		if (!is_replaced(*line, lines))
			buffer_printf(&text, "%s\n", *line);
	vector_for_each(line, lines)
		buffer_printf(&text, "%s\n", *line);

	AUTO(store_deinit) struct store store = { 0 };
	TRY(store_init(&store, session, true));
	AUTO(fd_close) int fd = -1;
	TRY(folder_create_file(store.fd, SETTINGS_NAME, 0600, &fd));
	return fd_write_all(fd, text.items, text.count);
}
