/*
 * Stops one thread for a moment, with ptrace. To the kernel that is a signal, which would end a
 * system call early, so the caller must know that the thread is in none. We are its tracer only
 * until the release, and if we die in between, it goes on with any signal that it was about to get.
 * Only the thread that began a stop may use it.
 */
#ifndef CAPTURE_TIMER_STOP_H
#define CAPTURE_TIMER_STOP_H

#include <stdbool.h>

#include "base/arch.h"

struct stop {
	uint32_t pid, tid;
	int signal; /* the one that it stopped for, which it must still get; or 0 */
	bool is_attached;
};

/*
 * Becomes its tracer, which does not disturb it yet. False if it is gone, has another tracer, or
 * may not be traced, or we are about to be suspended. Without a stop, only the end of the calling
 * thread undoes this.
 */
bool stop_attach(struct stop *stop, uint32_t pid, uint32_t tid);
void stop_request(const struct stop *stop);
/* False if it ends instead. The caller can be cancelled in here, even if it disabled that. */
bool stop_await(struct stop *stop);
void stop_release(struct stop *stop);
/* For another thread to call, once the one that began the stop has ended. */
void stop_forget(struct stop *stop);

bool stop_read_registers(const struct stop *stop, struct registers *out);

#endif
