#include "cli/open_page.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>

#include "base/file.h"
#include "cli/output_file.h"
#include "cli/terminal.h"
#include "output/export/export.h"

/* $BROWSER is a list parted by colons, of which we take the first; "%s" stands for the page. */
static void browser_words(const char *page, struct text_list *words)
{
	const char *chosen = getenv("BROWSER") ?: "";
	AUTO(mem_free) char *first = string_copy_n(chosen, strcspn(chosen, ":"));
	text_list_split(words, first, " ");
	if (words->count > 1 && text_equal(*vector_last(words), "%s"))
		free(words->items[--words->count]);
	if (!words->count)
		vector_push(words, string_copy("xdg-open"));
	vector_push(words, string_copy(page));
	vector_push(words, NULL);
}

/* In a session of its own and off the terminal, as it outlives us. */
static struct error *start_browser(const char *page)
{
	AUTO(text_list_deinit) struct text_list words = { 0 };
	browser_words(page, &words);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	pid_t pid;
	int errnum =
		posix_spawnp(&pid, words.items[0], &actions, &attributes, words.items, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return errnum ? error_from_errno(errnum, "cannot start %s", words.items[0]) : NULL;
}

struct error *open_page(const struct reading *reading, bool with_arguments)
{
	const char *name =
		text_equal(reading->path, "-") ? "hotwait" : path_base_name(reading->path);
	AUTO(mem_free) char *folder = get_current_dir_name();
	AUTO(mem_free) char *path = string_format("%s/%s.html", folder ?: ".", name);
	AUTO(output_file_close) struct output_file file = { 0 };
	struct error *err = output_file_open(&file, path);
	if (err)
		return error_advise(err, "write it elsewhere with: hotwait export -o FILE.html");
	struct export_options options = { .with_arguments = with_arguments };
	TRY(export_write(html_write, reading->profile, reading->query, &options, file.stream));
	TRY(output_file_commit(&file));

	text_print(stdout, path);
	putchar('\n');
	if (getenv("BROWSER") || getenv("DISPLAY") || getenv("WAYLAND_DISPLAY"))
		notify_error(&terminal_notifier, start_browser(path));
	else
		notify_warn(&terminal_notifier, "there is no display here: copy the page to where "
						"there is a browser; it needs no other file");
	return NULL;
}
