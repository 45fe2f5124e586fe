#include "capture/timer/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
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

struct transfer {
	int fd;
	bool is_socket;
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

int transfer_fd(const struct transfer *transfer)
{
	return transfer->fd;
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

static struct descriptor_path path_of(const struct stop *stop, int fd)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof(path.text), "/proc/%" PRIu32 "/fd/%d", stop->tid, fd);
	return path;
}

static dev_t device_of(const struct stop *stop, int fd)
{
	struct statx status;
	if (statx(AT_FDCWD, path_of(stop, fd).text, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0 ||
	    !S_ISCHR(status.stx_mode))
		return 0;
	return makedev(status.stx_rdev_major, status.stx_rdev_minor);
}

static void repair_read(struct stop *stop, const struct stopped_call *read)
{
	const uint64_t *arguments = read->call.arguments;
	if ((uint64_t)read->result >= arguments[2])
		return;
	dev_t device = device_of(stop, (int)arguments[0]);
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

/* A write with a time limit may end short in any case. */
static int borrow_socket(const struct stop *stop, int fd)
{
	AUTO(fd_close) int process = (int)syscall(SYS_pidfd_open, stop->pid, 0);
	AUTO(fd_close) int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	struct timeval limit;
	socklen_t size = sizeof(limit);
	if (copy < 0 || getsockopt(copy, SOL_SOCKET, SO_SNDTIMEO, &limit, &size) != 0 ||
	    limit.tv_sec || limit.tv_usec)
		return -1;
	return TAKE_FD(copy);
}

/* Our own way into the same pipe or terminal, which never blocks. */
static int reopen(const struct stop *stop, int fd)
{
	/* Opened again, these two would be other terminals. */
	dev_t device = device_of(stop, fd);
	if (device == DEVICE_PTMX || device == DEVICE_TTY)
		return -1;
	return open(path_of(stop, fd).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static struct transfer *repair_write(struct stop *stop, const struct stopped_call *write, int flags)
{
	AUTO(transfer_release) struct transfer *transfer = NEW(struct transfer);
	transfer->fd = -1;
	transfer->done = (uint64_t)write->result;
	list_ranges(stop, &write->call, &transfer->ranges);
	int fd = (int)write->call.arguments[0];
	if (!next_chunk(&transfer->ranges, transfer->done).size ||
	    (flags & ~(MSG_NOSIGNAL | MSG_MORE)) || !is_blocking(stop, fd))
		return NULL;

	enum wait_reason kind = cause_of_descriptor(stop->tid, fd);
	transfer->is_socket = kind == REASON_SOCKET;
	if (transfer->is_socket)
		transfer->fd = borrow_socket(stop, fd);
	else if (kind == REASON_PIPE || kind == REASON_TERMINAL)
		transfer->fd = reopen(stop, fd);
	return transfer->fd < 0 || transfer_continue(transfer, stop) ? NULL : TAKE(transfer);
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

bool transfer_continue(struct transfer *transfer, struct stop *stop)
{
	if (has_real_signal(stop))
		return true;
	AUTO(mem_free) uint8_t *bytes = mem_resize(NULL, CHUNK_SIZE, 1);
	for (int turn = 0; turn < CHUNKS_PER_TURN; turn++) {
		struct range chunk = next_chunk(&transfer->ranges, transfer->done);
		size_t size =
			procfs_read_memory(stop->tid, chunk.address, (size_t)chunk.size, bytes);
		if (!size)
			return true;
		ssize_t written =
			transfer->is_socket ?
				send(transfer->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) :
				write_without_sigpipe(transfer->fd, bytes, size);
		/* After an error the count so far stands, and the thread's next write meets it. */
		if (written <= 0)
			return errno != EAGAIN;
		transfer->done += (uint64_t)written;
		stop_set_result(stop, (int64_t)transfer->done);
	}
	return !next_chunk(&transfer->ranges, transfer->done).size;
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
