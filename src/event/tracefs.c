/* Reaching tracefs, and looking tracepoints up in it. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/privilege.h"
#include "base/thread.h"
#include "event/tracepoint.h"

#define TRACEFS_PATH "/sys/kernel/tracing"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct private_mount {
	int fd;
	int errnum;
};

/* Runs as a thread of its own, whose mount namespace ends with it. */
static void *mount_in_namespace(void *context)
{
	struct private_mount *result = context;
	if (!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("tracefs", TRACEFS_PATH, "tracefs", 0, NULL))
		result->fd = open(TRACEFS_PATH, FOLDER_FLAGS);
	result->errnum = errno;
	return NULL;
}

static struct private_mount mount_privately(void)
{
	struct private_mount result = { .fd = -1 };
	AUTO(fd_close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	if (context >= 0 && !fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		result.fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	result.errnum = errno;

	pthread_t thread;
	if (context < 0 && errno == ENOSYS && /* before Linux 5.2 */
	    thread_start(&thread, mount_in_namespace, &result))
		pthread_join(thread, NULL);
	return result;
}

struct error *tracefs_open(int *fd)
{
	AUTO(fd_close) int mounted = open(TRACEFS_PATH, FOLDER_FLAGS);
	if (mounted >= 0 && !faccessat(mounted, "events/header_page", R_OK, AT_EACCESS)) {
		*fd = TAKE_FD(mounted);
		return NULL;
	}

	struct private_mount result = mount_privately();
	if (result.fd >= 0) {
		*fd = result.fd;
		return NULL;
	}
	struct error *err =
		result.errnum == ENODEV ?
			error_create("this kernel has no tracefs, and so no tracepoints") :
			error_advise(
				error_create("tracepoints need privilege: tracefs is not readable"),
				"%s", PRIVILEGE_REMEDY("SYS_ADMIN"));
	err->errnum = result.errnum;
	return err;
}

char *tracepoint_folder(const char *name)
{
	size_t length = strcspn(name, ":");
	return string_format("events/%.*s/%s", (int)length, name, name + length + !!name[length]);
}

static char *file_path(const char *name, const char *file)
{
	AUTO(mem_free) char *folder = tracepoint_folder(name);
	return string_format("%s/%s", folder, file);
}

/* The entries of a folder that match. Listing is slow here, so a plain name is taken on trust. */
static void match_in(int tracefs, const char *folder, const char *pattern, struct text_list *names)
{
	if (!strpbrk(pattern, "*?[")) {
		vector_push(names, string_copy(pattern));
		return;
	}
	AUTO(text_list_deinit) struct text_list all = { 0 };
	folder_list(tracefs, folder, &all);
	vector_for_each(name, &all) {
		if (!fnmatch(pattern, *name, 0))
			vector_push(names, TAKE(*name));
	}
}

void tracepoint_match(int tracefs, const char *pattern, struct text_list *names)
{
	AUTO(mem_free) char *copy = string_copy(pattern);
	char *event_pattern = copy;
	const char *subsystem_pattern = strsep(&event_pattern, ":");
	if (!event_pattern || strchr(pattern, '/'))
		return;

	AUTO(text_list_deinit) struct text_list subsystems = { 0 };
	match_in(tracefs, "events", subsystem_pattern, &subsystems);
	vector_for_each(subsystem, &subsystems) {
		AUTO(mem_free) char *folder = string_format("events/%s", *subsystem);
		AUTO(text_list_deinit) struct text_list events = { 0 };
		match_in(tracefs, folder, event_pattern, &events);
		vector_for_each(event, &events) {
			AUTO(mem_free) char *name = string_format("%s:%s", *subsystem, *event);
			AUTO(mem_free) char *path = file_path(name, "id");
			if (!faccessat(tracefs, path, F_OK, 0))
				vector_push(names, TAKE(name));
		}
	}
}

struct error *tracepoint_read_file(int tracefs, const char *name, const char *file,
				   struct buffer *text)
{
	AUTO(mem_free) char *path = file_path(name, file);
	AUTO(fd_close) int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
	struct error *err =
		fd < 0 ? error_from_errno(errno, "open") : fd_read_all(fd, 1 << 20, text);
	return err ? error_wrap(err, "reading the %s of tracepoint %s", file, name) : NULL;
}

struct error *tracepoint_read_id(int tracefs, const char *name, uint64_t *id)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	TRY(tracepoint_read_file(tracefs, name, "id", &text));
	*id = strtoull(buffer_text(&text), NULL, 10);
	return NULL;
}
