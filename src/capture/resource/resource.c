#include "capture/resource/resource.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/procfs.h"
#include "capture/resource/watched.h"

void resource_finder_deinit(struct resource_finder *finder)
{
	sockets_deinit(&finder->sockets);
	other_ends_deinit(&finder->other_ends);
	vector_deinit(&finder->name);
	vector_deinit(&finder->link);
}

void resource_name(struct resource_finder *finder, const struct open_file *file,
		   enum call_kind kind, struct raw_cause *cause)
{
	/* sendfile() to a socket may be waiting for the disk, and a descriptor may be replaced. */
	if (cause->reason != file->reason && cause->reason != REASON_POLL &&
	    cause->reason != REASON_OTHER && cause->reason != REASON_FILE_LOCK &&
	    cause->reason != REASON_PAGE_FAULT)
		return;
	struct buffer *name = &finder->name;
	name->count = 0;
	bool is_pair = file->socket && file->socket->family == FAMILY_UNIX;
	if (!file->socket || !socket_append_name(name, file->socket))
		buffer_append_text(name, file->path);
	if (!name->count && (is_pair || file->reason == REASON_PIPE)) {
		buffer_append_text(name, is_pair ? "unix socket" : "pipe");
		cause->resource.preposition = is_pair		     ? " with " :
					      call_kind_writes(kind) ? " to " :
								       " from ";
	}
	cause->resource.name = name->count ? buffer_text(name) : NULL;
}

/* /proc/locks lists each lock that is held, and then with an arrow those that it keeps waiting. */
static uint32_t file_lock_holder(struct resource_finder *finder, uint32_t pid, uint64_t inode)
{
	if (!budget_begin(&finder->locks_budget))
		return 0;
	AUTO(stream_close) FILE *locks = fopen("/proc/locks", "re");
	char line[256];
	long holder = 0, found = 0;
	while (locks && !found && fgets(line, sizeof(line), locks)) {
		const char *arrow = strstr(line, "->"),
			   *fields = arrow ? arrow + 2 : strchrnul(line, ' ');
		long owner;
		uint64_t locked;
		if (sscanf(fields, "%*s %*s %*s %ld %*x:%*x:%" SCNu64, &owner, &locked) != 2)
			continue;
		if (!arrow)
			holder = owner;
		else if (locked == inode && owner == (long)pid)
			found = holder;
	}
	budget_end(&finder->locks_budget);
	return (uint32_t)MAX(found, 0);
}

static const struct known_socket *find_socket(struct resource_finder *finder, uint64_t inode)
{
	const struct known_socket *known = sockets_find(&finder->sockets, inode);
	/* It may have been listed before it was connected. */
	bool is_settled = known && (known->facts.is_listening || known->facts.peer_port ||
				    known->peer_inode || known->facts.path[0] ||
				    known->facts.path[1] || known->facts.local_port);
	return is_settled || !sockets_refresh(&finder->sockets) ?
		       known :
		       sockets_find(&finder->sockets, inode);
}

void resource_find_peer(struct resource_finder *finder, uint32_t pid, const struct open_file *file,
			enum call_kind kind, struct raw_cause *cause)
{
	struct end_key end = { 0, call_kind_writes(kind) ? S_IRUSR : S_IWUSR, pid };
	const struct known_socket *socket =
		cause->reason == REASON_SOCKET ? find_socket(finder, file->inode) : NULL;
	if (socket)
		end.inode = socket->peer_inode;
	else if (file->reason == REASON_PIPE)
		end.inode = file->inode;
	if (cause->reason == REASON_FILE_LOCK)
		cause->resource.peer_pid = file_lock_holder(finder, pid, file->inode);
	else if (end.inode)
		cause->resource.peer_pid = other_ends_find(&finder->other_ends, end);
}

static bool read_open_file(struct resource_finder *finder, uint32_t tid, int fd,
			   struct open_file *out)
{
	char path[48];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%d", tid, fd);
	vector_reserve(&finder->link, PATH_MAX);
	ssize_t size = readlink(path, (char *)finder->link.items, PATH_MAX - 1);
	/* The thread may be waiting for a file server, and we must not join it. */
	struct statx status;
	if (size <= 0 || statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
		return false;
	finder->link.count = (size_t)size;
	if (text_ends_with(buffer_text(&finder->link), " (deleted)"))
		finder->link.count -= strlen(" (deleted)");
	const char *link = buffer_text(&finder->link);
	*out = (struct open_file){ status.stx_ino,
				   cause_of_file(status.stx_mode, status.stx_rdev_major),
				   *link == '/' ? link : "" };
	if (text_starts_with(link, "anon_inode:")) {
		out->path = strchr(link, ':') + 1;
		out->reason = cause_of_anonymous_file(out->path);
	}
	const struct known_socket *socket =
		S_ISSOCK(status.stx_mode) ? find_socket(finder, out->inode) : NULL;
	out->socket = socket ? &socket->facts : NULL;
	return true;
}

static void inspect_descriptor(struct resource_finder *finder, uint32_t pid, uint32_t tid, int fd,
			       enum call_kind kind, struct raw_cause *cause)
{
	struct open_file file;
	if (!read_open_file(finder, tid, fd, &file))
		return;
	resource_name(finder, &file, kind, cause);
	if (cause->resource.name)
		resource_find_peer(finder, pid, &file, kind, cause);
}

static bool may_be_outgoing(const struct known_socket *socket)
{
	return !socket || (socket->facts.is_stream && !socket->facts.is_listening &&
			   !socket->facts.is_accepted);
}

/* Nothing shows what will end a poll. But one peer may be seen to owe the thread an answer. */
static void name_awaited_peer(struct resource_finder *finder, uint32_t tid,
			      const struct watched_list *watched, struct raw_cause *cause)
{
	AUTO(vector_deinit) VECTOR(uint64_t) inodes = { 0 };
	vector_for_each(each, watched) {
		char path[48], link[32] = "";
		uint64_t inode;
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%d", tid, each->fd);
		if (readlink(path, link, sizeof(link) - 1) > 0 &&
		    sscanf(link, "socket:[%" SCNu64, &inode) == 1 &&
		    may_be_outgoing(sockets_find(&finder->sockets, inode)))
			vector_push(&inodes, inode);
	}
	if (!inodes.count || !sockets_refresh(&finder->sockets))
		return;
	const struct socket_facts *awaited = NULL;
	vector_for_each(inode, &inodes) {
		const struct known_socket *socket = sockets_find(&finder->sockets, *inode);
		if (!socket || !may_be_outgoing(socket) || !socket->awaits_answer)
			continue;
		if (awaited &&
		    (awaited->peer_port != socket->facts.peer_port ||
		     memcmp(awaited->peer, socket->facts.peer, sizeof(awaited->peer)) != 0))
			return;
		awaited = &socket->facts;
	}
	if (awaited)
		resource_name(finder, &(struct open_file){ .socket = awaited }, CALL_POLL, cause);
}

/* The path as the program gave it, which is all there is before the file is open. */
static void name_opened(struct resource_finder *finder, uint32_t tid, uint64_t address,
			struct raw_cause *cause)
{
	vector_reserve(&finder->name, PATH_MAX);
	size_t size = procfs_read_memory(tid, address, PATH_MAX, finder->name.items);
	if (size && memchr(finder->name.items, 0, size) && *finder->name.items)
		cause->resource.name = (const char *)finder->name.items;
}

void resource_inspect(struct resource_finder *finder, uint32_t pid, uint32_t tid,
		      const struct system_call *call, struct raw_cause *cause)
{
	enum call_kind kind = system_call_kind(call);
	if (call_kind_has_descriptor(kind)) {
		inspect_descriptor(finder, pid, tid, (int)call->arguments[0], kind, cause);
	} else if (kind == CALL_OPEN || kind == CALL_OPEN_AT) {
		name_opened(finder, tid, call->arguments[kind == CALL_OPEN_AT], cause);
	} else if (cause->reason == REASON_POLL) {
		AUTO(vector_deinit) struct watched_list watched = { 0 };
		watched_list_read(&watched, tid, call);
		if (watched.count == 1)
			inspect_descriptor(finder, pid, tid, watched.items->fd,
					   watched.items->reads ? CALL_READ : CALL_WRITE, cause);
		else
			name_awaited_peer(finder, tid, &watched, cause);
	}
}
