/*
 * Stops one thread for a moment, with ptrace. We are its tracer only from the request to the
 * release, and if we die in between, it goes on with any signal that it was about to get.
 * Only the thread that made the request may use a stop.
 */
#ifndef CAPTURE_TIMER_STOP_H
#define CAPTURE_TIMER_STOP_H

#include "capture/cause.h"

struct stop {
	uint32_t pid, tid;
	int signal; /* the one that it stopped for, which it must still get; or 0 */
	enum arch arch;
	uint64_t bytes[34]; /* NT_PRSTATUS */
};

/* False, with errno set, if it is gone, has another tracer, or may not be traced. */
bool stop_request(struct stop *stop, uint32_t pid, uint32_t tid);

enum stop_state { STOP_PENDING, STOP_STOPPED, STOP_GONE };

/* Does not block. Each change raises SIGCHLD. A thread that is gone needs no release. */
enum stop_state stop_check(struct stop *stop);
/* For one that stays pending: after an exec, its id may belong to a thread that we never traced. */
bool stop_is_lost(const struct stop *stop);
/* False if it was killed meanwhile: check it again, until it is gone. */
bool stop_release(const struct stop *stop);

/* The rest are for a thread that is stopped. */

void stop_registers(const struct stop *stop, struct registers *out);

/* A system call that the thread is on its way back from. */
struct stopped_call {
	struct system_call call;
	int64_t result;
	/* arm64 overwrites the first argument with the result before it lets a tracer look. */
	bool has_first_argument;
};

bool stop_find_call(const struct stop *stop, struct stopped_call *out);
void stop_set_result(struct stop *stop, int64_t result);
/* Has it make the call again. */
void stop_restart_call(struct stop *stop, const struct system_call *call);

#endif
