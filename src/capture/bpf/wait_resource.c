#include "capture/bpf/wait_resource.h"

#include <sys/stat.h>

#include "capture/procfs.h"

#define KERNEL_MINOR_BITS 20

void wait_resources_deinit(struct wait_resources *resources)
{
	file_record_map_deinit(&resources->files);
	resource_finder_deinit(&resources->finder);
	vector_deinit(&resources->path);
}

void wait_resources_add_file(struct wait_resources *resources, const struct file_record *record)
{
	*file_record_map_insert(&resources->files, record->head.tid, NULL) = *record;
}

static const char *own_name(const struct file_record *file)
{
	return file->names_size ? file->names : "";
}

static enum wait_reason reason_of(const struct file_record *file)
{
	/* A file with no inode of its own has no type on some kernels, and is regular on others. */
	if (!file->is_rooted && (*own_name(file) == '[' || text_equal(own_name(file), "inotify")))
		return cause_of_anonymous_file(file->names);
	return cause_of_file(file->mode, file->device >> KERNEL_MINOR_BITS);
}

enum wait_reason wait_resources_take_file(struct wait_resources *resources,
					  const struct record_head *wait)
{
	const struct file_record *file = file_record_map_find(&resources->files, wait->tid);
	if (file && file->head.time_ns == wait->time_ns)
		resources->file = *file;
	else
		resources->file.mode = resources->file.names_size = 0;
	if (file)
		file_record_map_remove(&resources->files, wait->tid);
	return reason_of(&resources->file);
}

static const char *path_of(const struct file_record *file, struct buffer *path)
{
	size_t first_size = strlen(own_name(file)) + 1;
	if (!file->is_rooted && file->names_size <= first_size)
		return S_ISFIFO(file->mode) ? "" : own_name(file);
	path->count = 0;
	buffer_append_text(path, file->is_rooted ? "" : "...");
	for (const char *end = file->names + file->names_size; end > file->names;) {
		const char *before = memrchr(file->names, 0, (size_t)(end - 1 - file->names));
		end = before ? before + 1 : file->names;
		buffer_printf(path, "/%s", end);
	}
	return path->count ? buffer_text(path) : "/";
}

/* Whoever sends a signal wakes a thread too, so the waker's own system call must fit. */
static bool waker_is_peer(const struct wait_notes *notes, enum call_kind kind,
			  enum wait_reason reason)
{
	struct system_call call = { ARCH_HOST, notes->waker_syscall };
	enum call_kind its = system_call_kind(&call);
	if (reason != REASON_FILE_LOCK)
		return call_kind_writes(kind) ? its == CALL_READ || its == CALL_RECEIVE :
						call_kind_writes(its);
	const char *name = system_call_name(&call) ?: "";
	return its == CALL_FLOCK || its == CALL_FCNTL || text_equal(name, "close") ||
	       text_equal(name, "exit_group");
}

static bool is_still_in(const struct record_head *head, const struct system_call *call)
{
	struct procfs_syscall now;
	return procfs_read_syscall(head->pid, head->tid, &now) && now.call.number == call->number &&
	       now.call.arguments[0] == call->arguments[0];
}

static void find_peer(struct wait_resources *resources, const struct stack_record *record,
		      const struct open_file *file, enum call_kind kind, uint32_t waker_pid,
		      struct raw_wait *wait)
{
	struct raw_resource *resource = &wait->cause.resource;
	bool has_peer = wait->cause.reason == REASON_FILE_LOCK || file->reason == REASON_PIPE ||
			resource->preposition;
	if (!has_peer)
		return;
	if (waker_pid && (resources->file.is_hung_up ||
			  waker_is_peer(&record->wait.notes, kind, wait->cause.reason)))
		resource->peer_pid = waker_pid;
	if (wait->unfinished ||
	    (wait->woken_from_outside && wait->cause.reason != REASON_FILE_LOCK))
		resource_find_peer(&resources->finder, record->head.pid, file, kind, &wait->cause);
}

void wait_resources_describe(struct wait_resources *resources, const struct stack_record *record,
			     const struct system_call *call, uint32_t waker_pid,
			     struct raw_wait *wait)
{
	const struct file_record *own = &resources->file;
	enum call_kind kind = system_call_kind(call);
	bool polls = kind == CALL_POLL || kind == CALL_EPOLL || kind == CALL_SELECT;
	if (wait->unfinished && (polls || kind == CALL_OPEN || kind == CALL_OPEN_AT)) {
		if (is_still_in(&record->head, call))
			resource_inspect(&resources->finder, record->head.pid, record->head.tid,
					 call, &wait->cause);
		return;
	}
	bool names_file = call_kind_has_descriptor(kind) ||
			  (polls && kind != CALL_SELECT && wait->cause.reason == REASON_POLL) ||
			  (wait->cause.reason == REASON_PAGE_FAULT && record->wait.in_iowait);
	if (!names_file || (!own->mode && !own->names_size))
		return;
	/* Nothing was ready: a timeout or a signal ended it, or another thread took the event. */
	if (text_equal(own_name(own), "[eventpoll]")) {
		wait->cause.resource.name = wait->woken_by_interrupt ? "timeout" : NULL;
		return;
	}
	struct open_file file = { own->inode, reason_of(own), path_of(own, &resources->path),
				  S_ISSOCK(own->mode) ? &own->socket : NULL };
	resource_name(&resources->finder, &file, kind, &wait->cause);
	if (wait->cause.resource.name)
		find_peer(resources, record, &file, kind, waker_pid, wait);
}
