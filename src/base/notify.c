#include "base/notify.h"

void notify_warn(const struct notifier *notifier, const char *format, ...)
{
	if (!notifier || !notifier->warn)
		return;
	va_list args;
	va_start(args, format);
	AUTO(mem_free) char *text = string_vformat(format, args);
	va_end(args);
	notifier->warn(notifier->context, text);
}

void notify_error(const struct notifier *notifier, struct error *err)
{
	AUTO(mem_free) char *text = err ? error_take_text(err) : NULL;
	if (text)
		notify_warn(notifier, "%s", text);
}

void notify_progress(const struct notifier *notifier, const char *task, uint64_t done,
		     uint64_t total)
{
	if (notifier && notifier->progress)
		notifier->progress(notifier->context, task, done, total);
}
