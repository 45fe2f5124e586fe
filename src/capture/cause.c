#include "capture/cause.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/major.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/procfs.h"

enum wait_reason cause_of_file(unsigned int mode, unsigned int device_major)
{
	if (S_ISFIFO(mode))
		return REASON_PIPE;
	if (S_ISSOCK(mode))
		return REASON_SOCKET;
	if (S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode))
		return REASON_DISK;
	bool is_pty = device_major >= UNIX98_PTY_MASTER_MAJOR &&
		      device_major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT;
	bool is_terminal = is_pty || device_major == TTY_MAJOR || device_major == TTYAUX_MAJOR;
	return S_ISCHR(mode) && is_terminal ? REASON_TERMINAL : REASON_OTHER;
}

enum wait_reason cause_of_anonymous_file(const char *name)
{
	if (text_equal(name, "[timerfd]"))
		return REASON_SLEEP;
	if (text_equal(name, "[signalfd]"))
		return REASON_SIGNAL;
	return text_equal(name, "[eventfd]") ? REASON_POLL : REASON_OTHER;
}

/* What a read or a write of this descriptor waits for. */
static enum wait_reason cause_of_descriptor(uint32_t tid, int fd)
{
	static const struct {
		const char *prefix;
		enum wait_reason reason;
	} names[] = {
		{ "pipe:", REASON_PIPE },
		{ "socket:", REASON_SOCKET },
		{ "/dev/tty", REASON_TERMINAL },
	};
	char path[48], name[32] = "";
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%d", tid, fd);
	if (readlink(path, name, sizeof(name) - 1) < 0)
		return REASON_OTHER;
	if (text_starts_with(name, "anon_inode:"))
		return cause_of_anonymous_file(strchr(name, ':') + 1);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(name, names[i].prefix))
			return names[i].reason;

	/* The thread may be waiting for a file server, and we must not join it. */
	struct statx status;
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
		return REASON_OTHER;
	return cause_of_file(status.stx_mode, status.stx_rdev_major);
}

static bool waits_on_descriptor(enum call_kind kind)
{
	return kind == CALL_READ || kind == CALL_WRITE || kind == CALL_WRITE_VECTOR ||
	       kind == CALL_DESCRIPTOR;
}

/* The C library's own constants depend on its size of off_t. */
static bool is_blocking_lock(uint32_t command)
{
	enum { SETLKW = 7, SETLKW64 = 14, OFD_SETLKW = 38 };
	return command == SETLKW || command == SETLKW64 || command == OFD_SETLKW;
}

static enum wait_reason call_reason(const struct system_call *call, enum call_kind kind)
{
	switch (kind) {
	case CALL_SEND:
	case CALL_SEND_MESSAGE:
	case CALL_RECEIVE:
	case CALL_SOCKET:
	case CALL_SOCKETCALL:
		return REASON_SOCKET;
	case CALL_POLL:
		return (uint32_t)call->arguments[1] ? REASON_POLL : REASON_SLEEP;
	case CALL_SELECT:
		return (uint32_t)call->arguments[0] ? REASON_POLL : REASON_SLEEP;
	case CALL_EPOLL:
		return REASON_POLL;
	case CALL_SLEEP:
		return REASON_SLEEP;
	case CALL_RESTART:
		/* The arguments are still the first call's, and only a sleep's can begin with 0. */
		return call->arguments[0] ? REASON_OTHER : REASON_SLEEP;
	case CALL_CHILD:
		return REASON_CHILD;
	case CALL_CLONE:
		return call->arguments[0] & CLONE_VFORK ? REASON_CHILD : REASON_OTHER;
	case CALL_SIGNAL:
		return REASON_SIGNAL;
	case CALL_FLOCK:
		return REASON_FILE_LOCK;
	case CALL_FCNTL:
		return is_blocking_lock((uint32_t)call->arguments[1]) ? REASON_FILE_LOCK :
									REASON_OTHER;
	case CALL_FILE:
	case CALL_FILE_DESCRIPTOR:
	case CALL_OPEN:
	case CALL_OPEN_AT:
	case CALL_ASYNCHRONOUS_FILE:
		return REASON_DISK;
	case CALL_SEMAPHORE:
		return REASON_SEMAPHORE;
	case CALL_FUTEX_OTHER:
		return REASON_FUTEX;
	default:
		return call->number == SYSTEM_CALL_NONE ? REASON_PAGE_FAULT : REASON_OTHER;
	}
}

static struct raw_cause nameless_cause(const struct system_call *call,
				       const struct call_facts *facts)
{
	enum call_kind kind = system_call_kind(call);
	if (kind == CALL_FUTEX || (kind == CALL_RESTART && facts->futex.address))
		return cause_of_futex(&facts->futex);
	if (kind == CALL_FUTEX_WAIT)
		return (struct raw_cause){ REASON_FUTEX, call->arguments[0] };
	enum wait_reason reason = waits_on_descriptor(kind) && facts->descriptor != REASON_NONE ?
					  facts->descriptor :
					  call_reason(call, kind);
	/* No signal ends a wait for a disk. This is for a FIFO's other end, a lease or a daemon. */
	if (reason == REASON_DISK && facts->interruptible && kind != CALL_ASYNCHRONOUS_FILE)
		reason = REASON_OTHER;
	return (struct raw_cause){ reason };
}

struct raw_cause cause_from_facts(const struct system_call *call, const struct call_facts *facts)
{
	struct raw_cause cause = nameless_cause(call, facts);
	cause.syscall = system_call_name(call);
	cause.timed = facts->futex.address && facts->futex.timed;
	return cause;
}

static struct futex_wait read_futex_wait(uint32_t tid, const struct system_call *call)
{
	struct futex_wait wait = {
		.address = call->arguments[0],
		.operation = (uint32_t)call->arguments[1],
		.expected = (uint32_t)call->arguments[2],
		.timed = call->arguments[3],
		.is_64_bit = arch_info(call->arch)->word_size == 8,
	};
	uint64_t from = wait.address - sizeof(uint32_t) * FUTEX_WORDS_BEFORE;
	struct futex_window own = futex_own_page(wait.address);
	wait.has_memory = procfs_read_memory(tid, from, sizeof(wait.memory), wait.memory) ||
			  procfs_read_memory(tid, from + own.start, own.size,
					     (char *)wait.memory + own.start);
	return wait;
}

/* The kernel's fifo_open() sleeps in wait_for_partner(), which may have been inlined. */
static bool is_opening_fifo(uint32_t tid)
{
	char path[32], name[32] = "";
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/wchan", tid);
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, name, sizeof(name) - 1) > 0 &&
	       (text_starts_with(name, "wait_for_partner") || text_starts_with(name, "fifo_open"));
}

struct raw_cause cause_from_call(uint32_t tid, const struct system_call *call, bool interruptible)
{
	struct call_facts facts = { .interruptible = interruptible };
	enum call_kind kind = system_call_kind(call);
	if ((kind == CALL_OPEN || kind == CALL_OPEN_AT) && interruptible && is_opening_fifo(tid))
		return (struct raw_cause){ REASON_PIPE, .syscall = system_call_name(call) };
	if (waits_on_descriptor(kind))
		facts.descriptor = cause_of_descriptor(tid, (int)call->arguments[0]);
	if (kind == CALL_FUTEX)
		facts.futex = read_futex_wait(tid, call);
	return cause_from_facts(call, &facts);
}
