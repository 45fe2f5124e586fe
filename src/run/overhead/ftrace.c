#include "run/overhead/ftrace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "event/event.h"
#include "event/tracepoint.h"

static struct error *list_tracepoints(const struct capture_options *options,
				      struct text_list *folders)
{
	AUTO(event_list_deinit) struct event_list events = { 0 };
	vector_for_each(text, &options->events)
		TRY(event_list_parse(&events, *text));
	vector_for_each(event, &events) {
		if (event_is_tracepoint(event))
			vector_push(folders, tracepoint_folder(event->tracepoint));
	}
	return folders->count ? NULL : error_usage("--ftrace needs a tracepoint among the events");
}

struct error *ftrace_check(const struct capture_options *options)
{
	AUTO(text_list_deinit) struct text_list folders = { 0 };
	return list_tracepoints(options, &folders);
}

static struct error *set(const struct ftrace_instance *instance, const char *folder,
			 const char *file, const char *value)
{
	AUTO(mem_free) char *path = string_format("%s/%s/%s", instance->path, folder, file);
	AUTO(fd_close) int fd = openat(instance->tracefs, path, O_WRONLY | O_CLOEXEC);
	struct error *err =
		fd < 0 ? error_from_errno(errno, "open") : fd_write_all(fd, value, strlen(value));
	return err ? error_wrap(err, "setting %s/%s of an ftrace instance", folder, file) : NULL;
}

struct error *ftrace_instance_init(struct ftrace_instance *instance,
				   const struct capture_options *options, pid_t pid)
{
	AUTO(text_list_deinit) struct text_list folders = { 0 };
	TRY(list_tracepoints(options, &folders));
	TRY(tracefs_open(&instance->tracefs));
	AUTO(mem_free) char *path = string_format("instances/hotwait-%d", getpid());
	if (mkdirat(instance->tracefs, path, 0700))
		return error_from_errno(errno, "making an ftrace instance");
	instance->path = TAKE(path);

	/* The task comes before any event, so that no other is ever traced. */
	AUTO(mem_free) char *task = string_format("%d", pid);
	TRY(set(instance, ".", "set_event_pid", task));
	TRY(set(instance, "options", "event-fork", options->no_children ? "0" : "1"));
	vector_for_each(folder, &folders) {
		if (options->tracepoint_filter)
			TRY(set(instance, *folder, "filter", options->tracepoint_filter));
		TRY(set(instance, *folder, "enable", "1"));
	}
	return NULL;
}

void ftrace_instance_deinit(struct ftrace_instance *instance)
{
	if (instance->path)
		unlinkat(instance->tracefs, instance->path, AT_REMOVEDIR);
	free(TAKE(instance->path));
	if (instance->tracefs > 0)
		fd_close(&instance->tracefs);
}
