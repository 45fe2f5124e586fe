/* Works out what a thread waits for from the system call that it is blocked in. */
#ifndef CAPTURE_CAUSE_H
#define CAPTURE_CAUSE_H

#include "capture/futex.h"
#include "capture/raw.h"

/* It entered the kernel by a fault or an interrupt. */
#define SYSTEM_CALL_NONE (-1)

struct system_call {
	enum arch arch; /* of the process, whose numbering applies */
	int64_t number;
	uint64_t arguments[6];
};

enum call_kind {
	CALL_OTHER,
	CALL_FUTEX,
	CALL_FUTEX_WAIT, /* futex_wait(), on the word in the first argument */
	CALL_FUTEX_OTHER, /* futex_waitv() and its kin */
	CALL_READ, /* from the descriptor in the first argument */
	CALL_WRITE,
	CALL_WRITE_VECTOR,
	CALL_DESCRIPTOR, /* anything else that waits on that descriptor */
	CALL_SEND,
	CALL_SEND_MESSAGE,
	CALL_RECEIVE,
	CALL_SOCKET,
	CALL_SOCKETCALL, /* any of those, with the arguments in memory */
	CALL_POLL,
	CALL_SELECT,
	CALL_EPOLL,
	CALL_SLEEP,
	CALL_CHILD,
	CALL_CLONE,
	CALL_SIGNAL,
	CALL_SEMAPHORE,
	CALL_FILE,
	CALL_FILE_DESCRIPTOR, /* waits for the disk, on the descriptor in the first argument */
	CALL_FLOCK,
	CALL_FCNTL,
	CALL_OPEN,
	CALL_OPEN_AT,
	CALL_ASYNCHRONOUS_FILE,
	CALL_GETRANDOM,
	CALL_RESTART, /* the rest of a timed wait that a stop broke into */
};

enum call_kind system_call_kind(const struct system_call *call);
/* A constant; NULL outside a system call, or for one that is not known. */
const char *system_call_name(const struct system_call *call);

static inline bool call_kind_writes(enum call_kind kind)
{
	return kind == CALL_WRITE || kind == CALL_WRITE_VECTOR || kind == CALL_SEND ||
	       kind == CALL_SEND_MESSAGE;
}

/* Whether it waits on the descriptor in its first argument. */
static inline bool call_kind_has_descriptor(enum call_kind kind)
{
	return call_kind_writes(kind) || kind == CALL_READ || kind == CALL_DESCRIPTOR ||
	       kind == CALL_RECEIVE || kind == CALL_SOCKET || kind == CALL_FILE_DESCRIPTOR ||
	       kind == CALL_FLOCK || kind == CALL_FCNTL;
}

/*
 * Looks at the descriptor's type and at the memory around a futex, through `tid` or any other live
 * thread of the process. It still answers once the wait is over or the process gone, but less
 * exactly, and the owner is whoever holds the lock now. `interruptible` is for a thread that is
 * known to be in a sleep that a signal would end.
 */
struct raw_cause cause_from_call(uint32_t tid, const struct system_call *call, bool interruptible);

/* What was around a system call while it waited. Zero for what is not known. */
struct call_facts {
	enum wait_reason descriptor; /* of the first argument: see cause_of_file() */
	bool interruptible;
	struct futex_wait futex;
};

/* The same, for a caller that gathered the facts itself. It performs no I/O. */
struct raw_cause cause_from_facts(const struct system_call *call, const struct call_facts *facts);

struct raw_cause cause_of_futex(const struct futex_wait *wait);

/* What a read or a write waits for, by st_mode and the major number of st_rdev. */
enum wait_reason cause_of_file(unsigned int mode, unsigned int device_major);

/* The same for a file that has no inode of its own, by its name, such as "[timerfd]". */
enum wait_reason cause_of_anonymous_file(const char *name);

#endif
