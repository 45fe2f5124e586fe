/* How the lower layers reach the user without touching the terminal. */
#ifndef BASE_NOTIFY_H
#define BASE_NOTIFY_H

#include <stdint.h>

#include "base/error.h"

/* Either callback may be NULL, and either may be called from any thread. */
struct notifier {
	void (*warn)(void *context, const char *text);
	/* `done == total` ends the task. */
	void (*progress)(void *context, const char *task, uint64_t done, uint64_t total);
	void *context;
};

/* All three accept a NULL notifier. */
PRINTF_LIKE(2, 3) void notify_warn(const struct notifier *notifier, const char *format, ...);
/* Turns an error into a warning, and destroys it. Does nothing for NULL. */
void notify_error(const struct notifier *notifier, struct error *err);
void notify_progress(const struct notifier *notifier, const char *task, uint64_t done,
		     uint64_t total);

#endif
