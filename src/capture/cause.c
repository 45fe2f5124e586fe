#include "capture/cause.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <sys/stat.h>

#include "capture/procfs.h"

#define TID_LIMIT (1U << 22) /* PID_MAX_LIMIT */
#define MUTEX_CONTENDED 2 /* in glibc, Rust, and most that follow "Futexes Are Tricky" */

/* A futex wait, with the 32-bit words around the one that it waits on. */
struct futex_wait {
	uint64_t address;
	bool shared, realtime, timed, is_64_bit;
	uint32_t expected;
	bool has_memory;
	const uint32_t *memory; /* at the futex word */
};

static uint32_t word(const struct futex_wait *wait, int index)
{
	return wait->memory[index];
}

static uint64_t double_word(const struct futex_wait *wait, int index)
{
	uint64_t value;
	memcpy(&value, &wait->memory[index], sizeof(value));
	return value;
}

static uint32_t tid_or_zero(uint32_t value)
{
	return value < TID_LIMIT ? value : 0;
}

/*
 * A pthread_mutex_t is { lock, count, owner, users, kind }, the last two swapped on 32 bits.
 * glibc's inner locks wait in the same way, but are followed by other things.
 */
static struct raw_cause mutex_cause(const struct futex_wait *wait)
{
	uint32_t users = word(wait, wait->is_64_bit ? 3 : 4);
	uint32_t kind = word(wait, wait->is_64_bit ? 4 : 3);
	bool recursive = (kind & 3) == 1;
	bool plausible = users && users < TID_LIMIT && kind < 1024 && (recursive || !word(wait, 1));
	return (struct raw_cause){ REASON_MUTEX, wait->address,
				   plausible ? tid_or_zero(word(wait, 2)) : 0 };
}

/* A pthread_rwlock_t is { readers, writers, phase futex, writers' futex, ..., writer's tid }. */
static struct raw_cause rwlock_cause(const struct futex_wait *wait)
{
	bool second = wait->is_64_bit ? wait->address % 8 :
					wait->expected == 3 && word(wait, -1) && !word(wait, 1);
	int position = second ? 3 : 2;
	return (struct raw_cause){ REASON_RWLOCK, wait->address - 4 * (uint64_t)position,
				   tid_or_zero(word(wait, (wait->is_64_bit ? 6 : 7) - position)) };
}

/*
 * A pthread_cond_t starts with two 64-bit positions in its sequence of waiters, and ends with a
 * count of waiters and a pair of futex words. Returns its address, or 0.
 */
static uint64_t find_condvar(const struct futex_wait *wait)
{
	int pair = wait->address % 8 ? -1 : 0;
	uint32_t waiters = word(wait, pair - 1) >> 3;
	/* A semaphore counts its waiters in the word after its futex, whatever lies before it. */
	if (waiters >= TID_LIMIT || (!waiters && (wait->expected || word(wait, pair + 1))))
		return 0;
	/* Up to glibc 2.40 the pair is words 10 and 11, and waits expect 0. Since then, 8 and 9. */
	for (int words = wait->expected ? 8 : 10; words >= 8; words -= 2) {
		uint64_t next = double_word(wait, pair - words);
		uint64_t first = double_word(wait, pair - words + 2);
		if (next >= 2 && next >> 40 == 0 && first <= next &&
		    word(wait, pair - 2) >> 2 <= next >> 1)
			return wait->address - 4 * (uint64_t)(words - pair);
	}
	return 0;
}

/* The state of Rust's RwLock: 30 bits of readers, all set for a writer, and two waiting bits. */
static bool is_rust_rwlock(uint32_t state, uint32_t waiting_bit)
{
	uint32_t readers = state & FUTEX_TID_MASK;
	return (state & waiting_bit) && state != UINT32_MAX &&
	       (readers == FUTEX_TID_MASK || (readers && readers < 4096));
}

static struct raw_cause bitset_cause(const struct futex_wait *wait)
{
	/* glibc names the real-time clock even where there is no timeout; Rust never does. */
	bool glibc = wait->realtime || wait->timed;
	uint64_t condvar = glibc ? find_condvar(wait) : 0;
	if (condvar)
		return (struct raw_cause){ REASON_CONDVAR, condvar };
	if (glibc && !wait->has_memory && !wait->expected)
		return (struct raw_cause){ REASON_CONDVAR, wait->address };
	if (glibc && wait->shared && wait->expected > 1 && wait->expected < TID_LIMIT)
		return (struct raw_cause){ REASON_JOIN, wait->address, wait->expected };
	if (wait->expected == MUTEX_CONTENDED && (wait->timed || !glibc))
		return mutex_cause(wait);
	if (glibc && (wait->expected == 2 || wait->expected == 3))
		return rwlock_cause(wait);
	if (!glibc && is_rust_rwlock(wait->expected, 1U << 30))
		return (struct raw_cause){ REASON_RWLOCK, wait->address };
	if (!glibc && wait->expected != UINT32_MAX && is_rust_rwlock(word(wait, -1), 1U << 31))
		return (struct raw_cause){ REASON_RWLOCK, wait->address - 4 };
	return (struct raw_cause){ REASON_FUTEX, wait->address };
}

static struct raw_cause plain_cause(const struct futex_wait *wait)
{
	uint32_t owner = wait->expected & ~(uint32_t)FUTEX_WAITERS;
	if (wait->expected == MUTEX_CONTENDED)
		return mutex_cause(wait);
	/* A robust mutex keeps its owner in the futex word. */
	if ((wait->expected & FUTEX_WAITERS) && tid_or_zero(owner))
		return (struct raw_cause){ REASON_MUTEX, wait->address, wait->shared ? owner : 0 };
	return (struct raw_cause){ REASON_FUTEX, wait->address };
}

static struct raw_cause futex_cause(const struct system_call *call, const struct call_facts *facts)
{
	uint32_t operation = (uint32_t)call->arguments[1];
	struct futex_wait wait = {
		.address = call->arguments[0],
		.shared = !(operation & FUTEX_PRIVATE_FLAG),
		.realtime = operation & FUTEX_CLOCK_REALTIME,
		.timed = call->arguments[3],
		.is_64_bit = arch_info(call->arch)->word_size == 8,
		.expected = (uint32_t)call->arguments[2],
		.has_memory = facts->has_memory,
		.memory = facts->futex_memory + FUTEX_WORDS_BEFORE,
	};
	switch (operation & (uint32_t)FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
		return plain_cause(&wait);
	case FUTEX_WAIT_BITSET:
		return bitset_cause(&wait);
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return (struct raw_cause){ REASON_MUTEX, wait.address,
					   word(&wait, 0) & FUTEX_TID_MASK };
	case FUTEX_WAIT_REQUEUE_PI:
		return (struct raw_cause){ REASON_CONDVAR, wait.address };
	default:
		return (struct raw_cause){ REASON_FUTEX, wait.address };
	}
}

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

enum wait_reason cause_of_descriptor(uint32_t tid, int fd)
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

static enum wait_reason call_reason(const struct system_call *call, enum call_kind kind)
{
	switch (kind) {
	case CALL_SEND:
	case CALL_SEND_MESSAGE:
	case CALL_RECEIVE:
	case CALL_SOCKET:
		return REASON_SOCKET;
	case CALL_POLL:
		return (uint32_t)call->arguments[1] ? REASON_POLL : REASON_SLEEP;
	case CALL_SELECT:
		return (uint32_t)call->arguments[0] ? REASON_POLL : REASON_SLEEP;
	case CALL_EPOLL:
		return REASON_POLL;
	case CALL_SLEEP:
		return REASON_SLEEP;
	case CALL_CHILD:
		return REASON_CHILD;
	case CALL_SIGNAL:
		return REASON_SIGNAL;
	case CALL_FILE:
		return REASON_DISK;
	case CALL_FUTEX_OTHER:
		return REASON_FUTEX;
	default:
		return call->number == SYSTEM_CALL_NONE ? REASON_PAGE_FAULT : REASON_OTHER;
	}
}

struct raw_cause cause_from_facts(const struct system_call *call, const struct call_facts *facts)
{
	enum call_kind kind = system_call_kind(call);
	if (kind == CALL_FUTEX)
		return futex_cause(call, facts);
	if (waits_on_descriptor(kind) && facts->descriptor != REASON_NONE)
		return (struct raw_cause){ .reason = facts->descriptor };
	return (struct raw_cause){ .reason = call_reason(call, kind) };
}

struct raw_cause cause_from_call(uint32_t tid, const struct system_call *call)
{
	struct call_facts facts = { 0 };
	enum call_kind kind = system_call_kind(call);
	if (waits_on_descriptor(kind))
		facts.descriptor = cause_of_descriptor(tid, (int)call->arguments[0]);
	if (kind == CALL_FUTEX) {
		uint64_t address = call->arguments[0];
		size_t size = sizeof(facts.futex_memory),
		       before = sizeof(uint32_t) * FUTEX_WORDS_BEFORE;
		/* The words before it may lie on a page that is not there. */
		facts.has_memory =
			procfs_read_memory(tid, address - before, size, facts.futex_memory) ||
			procfs_read_memory(tid, address, size - before,
					   facts.futex_memory + FUTEX_WORDS_BEFORE);
	}
	return cause_from_facts(call, &facts);
}
