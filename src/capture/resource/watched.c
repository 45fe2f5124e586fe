#include "capture/resource/watched.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/select.h>

#include "base/file.h"
#include "capture/procfs.h"

#define WATCHED_MAX 64

static void read_poll(struct watched_list *list, uint32_t tid, uint64_t address, uint32_t count)
{
	struct pollfd fds[WATCHED_MAX];
	if (count > WATCHED_MAX ||
	    procfs_read_memory(tid, address, count * sizeof(*fds), fds) != count * sizeof(*fds))
		return;
	for (uint32_t i = 0; i < count; i++)
		if (fds[i].fd >= 0)
			vector_push(list, { fds[i].fd, fds[i].events & POLLIN });
}

static void read_select(struct watched_list *list, uint32_t tid, const uint64_t *arguments)
{
	fd_set reads = { 0 }, writes = { 0 };
	int count = (int)arguments[0];
	if (count < 0 || count > FD_SETSIZE)
		return;
	procfs_read_memory(tid, arguments[1], ((size_t)count + 7) / 8, &reads);
	procfs_read_memory(tid, arguments[2], ((size_t)count + 7) / 8, &writes);
	for (int fd = 0; fd < count; fd++)
		if (FD_ISSET(fd, &reads) || FD_ISSET(fd, &writes))
			vector_push(list, { fd, FD_ISSET(fd, &reads) });
}

/* Reading the list holds the epoll's lock, so one that is known to be long is left alone. */
static void read_epoll(struct watched_list *list, uint32_t tid, int epoll_fd)
{
	struct procfs_status status;
	char text[8192];
	if (!procfs_read_status(tid, tid, &status) || status.descriptor_room > 4 * WATCHED_MAX)
		return;
	ssize_t size =
		file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/fdinfo/%d", tid, epoll_fd);
	for (const char *at = text; size > 0 && (at = strstr(at, "tfd:")); at++) {
		int fd;
		unsigned int events;
		if (sscanf(at, "tfd: %d events: %x", &fd, &events) == 2)
			vector_push(list, { fd, events & POLLIN });
	}
}

void watched_list_read(struct watched_list *list, uint32_t tid, const struct system_call *call)
{
	enum call_kind kind = system_call_kind(call);
	if (kind == CALL_POLL)
		read_poll(list, tid, call->arguments[0], (uint32_t)call->arguments[1]);
	else if (kind == CALL_SELECT)
		read_select(list, tid, call->arguments);
	else if (kind == CALL_EPOLL)
		read_epoll(list, tid, (int)call->arguments[0]);
	if (list->count > WATCHED_MAX)
		list->count = 0;
}
