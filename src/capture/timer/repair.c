#include "capture/timer/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "base/file.h"
#include "capture/procfs.h"

#define CHUNK_SIZE ((size_t)64 * 1024)
/* So that other threads are still sampled while a fast reader keeps a transfer going. */
#define CHUNKS_PER_TURN 16
#define MAX_RW_COUNT 0x7ffff000 /* the most that one call moves */

/* From Documentation/admin-guide/devices.txt. */
#define DEVICE_ZERO makedev(1, 5)
#define DEVICE_RANDOM makedev(1, 8)
#define DEVICE_URANDOM makedev(1, 9)
#define DEVICE_PTMX makedev(5, 2)
#define DEVICE_TTY makedev(5, 0)

struct range {
	uint64_t address, size;
};

DEFINE_VECTOR(range_list, struct range);

enum transfer_way { TRANSFER_WRITE, TRANSFER_SEND, TRANSFER_RECEIVE };

struct transfer {
	int fd;
	enum transfer_way way;
	struct range_list ranges; /* all that the call was given */
	uint64_t done;
};

void transfer_destroy(struct transfer *transfer)
{
	if (!transfer)
		return;
	fd_close(&transfer->fd);
	vector_deinit(&transfer->ranges);
	free(transfer);
}

struct pollfd transfer_wait(const struct transfer *transfer)
{
	return (struct pollfd){ transfer->fd,
				transfer->way == TRANSFER_RECEIVE ? POLLIN : POLLOUT };
}

static uint64_t signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}

/* Whether a signal is due that would have ended the call even without us. */
static bool has_real_signal(const struct stop *stop)
{
	struct procfs_status status;
	if (!procfs_read_status(stop->pid, stop->tid, &status))
		return true;
	uint64_t harmless = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			    signal_bit(SIGWINCH);
	uint64_t due = status.pending_signals | (stop->signal ? signal_bit(stop->signal) : 0);
	return due & ~status.blocked_signals & ~status.ignored_signals &
	       (~harmless | status.caught_signals);
}

static uint64_t read_word(const struct stop *stop, uint64_t array, uint64_t index)
{
	uint8_t bytes[8] = { 0 };
	unsigned int size = arch_info(stop->arch)->word_size;
	procfs_read_memory(stop->tid, array + index * size, size, bytes);
	struct cursor word = cursor_over(bytes, size);
	word.big_endian = BYTE_ORDER == BIG_ENDIAN;
	return cursor_word(&word, size);
}

static void list_ranges(const struct stop *stop, const struct system_call *call,
			struct range_list *ranges)
{
	enum call_kind kind = system_call_kind(call);
	uint64_t address = call->arguments[1], count = call->arguments[2];
	if (kind == CALL_SEND_MESSAGE) {
		/* A msghdr is { name, its length, vector, its length, ... }. */
		count = read_word(stop, address, 3);
		address = read_word(stop, address, 2);
	} else if (kind != CALL_WRITE_VECTOR) {
		vector_push(ranges, (struct range){ address, count });
		return;
	}
	for (uint64_t i = 0; i < MIN(count, IOV_MAX); i++)
		vector_push(ranges, (struct range){ read_word(stop, address, 2 * i),
						    read_word(stop, address, 2 * i + 1) });
}

/* The next piece to move, which is empty at the end. */
static struct range next_chunk(const struct range_list *ranges, uint64_t done)
{
	uint64_t limit = MIN(CHUNK_SIZE, MAX_RW_COUNT - MIN(done, MAX_RW_COUNT));
	vector_for_each(range, ranges) {
		if (done < range->size)
			return (struct range){ range->address + done,
					       MIN(range->size - done, limit) };
		done -= range->size;
	}
	return (struct range){ 0 };
}

/* The rest of a read whose bytes are the same whoever reads them. */
static void fill_in(struct stop *stop, struct range buffer, uint64_t done, bool random)
{
	const struct range_list ranges = { &buffer, 1 };
	AUTO(mem_free) uint8_t *bytes = mem_alloc(CHUNK_SIZE, 1);
	for (struct range chunk; (chunk = next_chunk(&ranges, done)).size;) {
		ssize_t size =
			random ? getrandom(bytes, (size_t)chunk.size, 0) : (ssize_t)chunk.size;
		size_t moved = size > 0 ? procfs_write_memory(stop->tid, chunk.address,
							      (size_t)size, bytes) :
					  0;
		if (!moved)
			break;
		done += moved;
	}
	stop_set_result(stop, (int64_t)done);
}

struct descriptor_path {
	char text[48];
};

static struct descriptor_path path_of(uint32_t tid, int fd)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof(path.text), "/proc/%" PRIu32 "/fd/%d", tid, fd);
	return path;
}

static dev_t device_of(uint32_t tid, int fd)
{
	struct statx status;
	if (statx(AT_FDCWD, path_of(tid, fd).text, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0 ||
	    !S_ISCHR(status.stx_mode))
		return 0;
	return makedev(status.stx_rdev_major, status.stx_rdev_minor);
}

static void repair_read(struct stop *stop, const struct stopped_call *read)
{
	const uint64_t *arguments = read->call.arguments;
	if ((uint64_t)read->result >= arguments[2])
		return;
	dev_t device = device_of(stop->tid, (int)arguments[0]);
	if (device == DEVICE_ZERO || device == DEVICE_RANDOM || device == DEVICE_URANDOM)
		fill_in(stop, (struct range){ arguments[1], arguments[2] }, (uint64_t)read->result,
			device != DEVICE_ZERO);
}

static bool is_blocking(const struct stop *stop, int fd)
{
	char text[128];
	if (file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/fdinfo/%d", stop->tid, fd) < 0)
		return false;
	const char *flags = strstr(text, "flags:");
	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static int borrow(const struct stop *stop, int fd)
{
	AUTO(fd_close) int process = (int)syscall(SYS_pidfd_open, stop->pid, 0);
	return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

/* A datagram, and a call with a time limit, may end short in any case. */
static int borrow_stream(const struct stop *stop, int fd, int limit_option)
{
	AUTO(fd_close) int copy = borrow(stop, fd);
	struct timeval limit;
	int type;
	if (copy < 0 ||
	    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) ||
	    getsockopt(copy, SOL_SOCKET, limit_option, &limit, &(socklen_t){ sizeof(limit) }))
		return -1;
	return type == SOCK_STREAM && !limit.tv_sec && !limit.tv_usec ? TAKE_FD(copy) : -1;
}

/* By its folder in /proc. The files in that become root's for any process that refuses dumps. */
static bool is_our_user(const struct stop *stop)
{
	AUTO(mem_free) char *folder = string_format("/proc/%" PRIu32, stop->tid);
	struct stat status;
	return stat(folder, &status) == 0 && status.st_uid == geteuid();
}

/*
 * Another thread may put any file under the number at any moment, so we take hold of one before we
 * judge it. For another user we must also know that they could write to it themselves.
 */
static int hold_for_writing(const struct stop *stop, int fd)
{
	if (is_our_user(stop))
		return open(path_of(stop->tid, fd).text, O_PATH | O_CLOEXEC);
	AUTO(fd_close) int copy = borrow(stop, fd);
	int mode = fcntl(copy, F_GETFL) & O_ACCMODE;
	return mode == O_WRONLY || mode == O_RDWR ? TAKE_FD(copy) : -1;
}

/* Our own way into the same pipe or terminal, which never blocks. */
static int reopen(const struct stop *stop, int fd)
{
	AUTO(fd_close) int held = hold_for_writing(stop, fd);
	uint32_t self = (uint32_t)gettid();
	enum wait_reason kind = cause_of_descriptor(self, held);
	/* Opened again, these two would be other terminals. */
	dev_t device = device_of(self, held);
	if ((kind != REASON_PIPE && kind != REASON_TERMINAL) || device == DEVICE_PTMX ||
	    device == DEVICE_TTY)
		return -1;
	return open(path_of(self, held).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int open_way(const struct stop *stop, int fd, enum transfer_way way)
{
	if (way == TRANSFER_WRITE)
		return reopen(stop, fd);
	return borrow_stream(stop, fd, way == TRANSFER_SEND ? SO_SNDTIMEO : SO_RCVTIMEO);
}

/* Returns NULL if nothing is left to do, or nothing can be done. */
static struct transfer *finish_call(struct stop *stop, const struct stopped_call *stopped,
				    enum transfer_way way)
{
	AUTO(transfer_release) struct transfer *transfer = NEW(struct transfer);
	*transfer = (struct transfer){ .fd = -1, .way = way, .done = (uint64_t)stopped->result };
	list_ranges(stop, &stopped->call, &transfer->ranges);
	int fd = (int)stopped->call.arguments[0];
	if (next_chunk(&transfer->ranges, transfer->done).size && is_blocking(stop, fd))
		transfer->fd = open_way(stop, fd, way);
	return transfer->fd < 0 || transfer_continue(transfer, stop) ? NULL : TAKE(transfer);
}

static struct transfer *repair_write(struct stop *stop, const struct stopped_call *write, int flags)
{
	if (flags & ~(MSG_NOSIGNAL | MSG_MORE))
		return NULL;
	bool is_socket =
		cause_of_descriptor(stop->tid, (int)write->call.arguments[0]) == REASON_SOCKET;
	return finish_call(stop, write, is_socket ? TRANSFER_SEND : TRANSFER_WRITE);
}

static struct transfer *repair_receive(struct stop *stop, const struct stopped_call *receive)
{
	int flags = (int)receive->call.arguments[3] & ~MSG_NOSIGNAL;
	return flags == MSG_WAITALL ? finish_call(stop, receive, TRANSFER_RECEIVE) : NULL;
}

static ssize_t write_without_sigpipe(int fd, const void *bytes, size_t size)
{
	sigset_t pipe_signal, before;
	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	ssize_t written = write(fd, bytes, size);
	int failure = errno;
	sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	return written;
}

/* Takes only what is there, so that an error or the end is left for the thread's next call. */
static ssize_t receive_chunk(int fd, const struct stop *stop, struct range chunk, void *bytes)
{
	bool is_ready = poll(&(struct pollfd){ fd, POLLIN }, 1, 0) > 0;
	int waiting = 0;
	if (is_ready && (ioctl(fd, FIONREAD, &waiting) || !waiting))
		return 0;
	errno = EAGAIN;
	ssize_t size = is_ready ? recv(fd, bytes, (size_t)chunk.size, MSG_DONTWAIT) : -1;
	if (size <= 0)
		return size;
	return (ssize_t)procfs_write_memory(stop->tid, chunk.address, (size_t)size, bytes);
}

/* Returns how much it moved, 0 where no more can be, or -1 with errno set. */
static ssize_t move_chunk(const struct transfer *transfer, const struct stop *stop,
			  struct range chunk, void *bytes)
{
	if (transfer->way == TRANSFER_RECEIVE)
		return receive_chunk(transfer->fd, stop, chunk, bytes);
	size_t size = procfs_read_memory(stop->tid, chunk.address, (size_t)chunk.size, bytes);
	if (!size)
		return 0;
	if (transfer->way == TRANSFER_SEND)
		return send(transfer->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	return write_without_sigpipe(transfer->fd, bytes, size);
}

bool transfer_continue(struct transfer *transfer, struct stop *stop)
{
	if (has_real_signal(stop))
		return true;
	AUTO(mem_free) uint8_t *bytes = mem_resize(NULL, CHUNK_SIZE, 1);
	struct range chunk = next_chunk(&transfer->ranges, transfer->done);
	for (int turn = 0; chunk.size && turn < CHUNKS_PER_TURN; turn++) {
		ssize_t moved = move_chunk(transfer, stop, chunk, bytes);
		/* After an error the count so far stands, and the thread's next call meets it. */
		if (moved <= 0)
			return !moved || errno != EAGAIN;
		transfer->done += (uint64_t)moved;
		stop_set_result(stop, (int64_t)transfer->done);
		chunk = next_chunk(&transfer->ranges, transfer->done);
	}
	return !chunk.size;
}

/* An event loop waits on the same descriptor for as long as all else about the call is the same. */
static bool is_same_epoll(const struct system_call *call, const struct system_call *last_seen)
{
	return system_call_kind(call) == CALL_EPOLL && call->number == last_seen->number &&
	       call->arguments[1] == last_seen->arguments[1] &&
	       call->arguments[2] == last_seen->arguments[2];
}

static void repair_interruption(struct stop *stop, const struct stopped_call *stopped,
				const struct system_call *last_seen)
{
	const struct system_call *call = &stopped->call;
	if (!stopped->has_first_argument && !is_same_epoll(call, last_seen))
		return;
	if (system_call_kind(call) != CALL_OTHER && !has_real_signal(stop))
		stop_restart_call(stop, stopped->has_first_argument ? call : last_seen);
}

struct transfer *repair_call(struct stop *stop, const struct stopped_call *call,
			     const struct system_call *last_seen)
{
	const uint64_t *arguments = call->call.arguments;
	if (call->result == -EINTR)
		repair_interruption(stop, call, last_seen);
	if (call->result <= 0 || !call->has_first_argument)
		return NULL;
	switch (system_call_kind(&call->call)) {
	case CALL_GETRANDOM:
		if ((uint64_t)call->result < arguments[1])
			fill_in(stop, (struct range){ arguments[0], arguments[1] },
				(uint64_t)call->result, true);
		return NULL;
	case CALL_READ:
		repair_read(stop, call);
		return NULL;
	case CALL_RECEIVE:
		return repair_receive(stop, call);
	case CALL_WRITE:
	case CALL_WRITE_VECTOR:
		return repair_write(stop, call, 0);
	case CALL_SEND:
		return repair_write(stop, call, (int)arguments[3]);
	case CALL_SEND_MESSAGE:
		return repair_write(stop, call, (int)arguments[2]);
	default:
		return NULL;
	}
}
