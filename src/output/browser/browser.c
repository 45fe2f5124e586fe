#include "output/browser/browser.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "output/browser/view.h"

struct signals {
	int fd;
	sigset_t before;
};

static struct error *signals_init(struct signals *signals)
{
	static const int wanted[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		sigaddset(&set, wanted[i]);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return error_from_errno(errno, "watching for signals");
	pthread_sigmask(SIG_BLOCK, &set, &signals->before);
	return NULL;
}

static void signals_deinit(struct signals *signals)
{
	if (signals->fd >= 0)
		pthread_sigmask(SIG_SETMASK, &signals->before, NULL);
	fd_close(&signals->fd);
}

/* Returns the signal that ends the browser, or 0. */
static int take_signals(struct browser *browser, int fd)
{
	for (struct signalfd_siginfo info; read(fd, &info, sizeof(info)) == sizeof(info);) {
		if (info.ssi_signo == SIGWINCH)
			screen_reset(&browser->screen);
		else if (info.ssi_signo == SIGTSTP)
			screen_suspend(&browser->screen);
		else
			return (int)info.ssi_signo;
		browser->panes[SHOW_FLAME].filled = browser->panes[SHOW_SUMMARY].filled = false;
	}
	return 0;
}

/* Takes all that were typed before drawing again. Returns false to quit. */
static bool take_keys(struct browser *browser)
{
	for (int key; (key = screen_key(&browser->screen));) {
		if (key == KEY_CONTROL('z'))
			screen_suspend(&browser->screen);
		else if (key == KEY_CONTROL('l'))
			screen_reset(&browser->screen);
		else if (!browser_take_key(browser, key))
			return false;
	}
	return true;
}

static struct error *refresh(struct browser *browser, bool ended)
{
	browser->live = !ended;
	browser->paused = false;
	bool grew = profile_refresh(browser->options->profile);
	return grew || ended ? browser_reload(browser) : NULL;
}

static struct error *interact(struct browser *browser, int signal_fd, int *signal)
{
	const struct browser_options *options = browser->options;
	uint64_t refresh_at_ns = 0;
	for (;;) {
		browser_draw(browser);
		bool following = browser->live && !browser->paused;
		struct pollfd watched[] = {
			{ browser->screen.input_fd, POLLIN },
			{ signal_fd, POLLIN },
			{ following ? options->ended_fd : -1, POLLIN },
		};
		int timeout_ms = (int)(elapsed_ns(clock_now_ns(), refresh_at_ns) / NS_PER_MS) + 1;
		if (poll(watched, ARRAY_SIZE(watched), following ? timeout_ms : -1) < 0 &&
		    errno != EINTR)
			return error_from_errno(errno, "waiting for a key");
		if ((*signal = take_signals(browser, signal_fd)) || !take_keys(browser))
			return NULL;
		if (following && !browser->paused &&
		    (watched[2].revents || clock_now_ns() >= refresh_at_ns)) {
			TRY(refresh(browser, watched[2].revents));
			refresh_at_ns = clock_now_ns() + options->refresh_ns;
		}
	}
}

struct error *browser_run(const struct browser_options *options, int *signal)
{
	*signal = 0;
	AUTO(browser_clear) struct browser browser = { .options = options,
						       .filter = *options->filter,
						       .live = options->refresh_ns };
	TRY(browser_reload(&browser));
	AUTO(signals_deinit) struct signals signals = { .fd = -1 };
	TRY(signals_init(&signals));
	TRY(screen_init(&browser.screen, options->colour));
	struct error *err = interact(&browser, signals.fd, signal);
	screen_deinit(&browser.screen);
	return err;
}
