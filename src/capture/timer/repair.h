/*
 * To the kernel a stop is a signal: it fails some waits with EINTR, and cuts long transfers short.
 * This undoes both before the thread sees them. We do the rest of a transfer ourselves and change
 * only the call's result, so that the thread is fit to go on whenever we might die.
 */
#ifndef CAPTURE_TIMER_REPAIR_H
#define CAPTURE_TIMER_REPAIR_H

#include <poll.h>

#include "base/memory.h"
#include "capture/timer/stop.h"

/* The rest of a write or a receive, which has to wait for the other end. */
struct transfer;

void transfer_destroy(struct transfer *transfer);
DEFINE_RELEASE(transfer)

/*
 * `last_seen` is the call that the thread was last seen blocked in. Returns NULL if the thread may
 * now be released.
 */
struct transfer *repair_call(struct stop *stop, const struct stopped_call *call,
			     const struct system_call *last_seen);

/* What it waits for. The descriptor is borrowed. */
struct pollfd transfer_wait(const struct transfer *transfer);
/* Does not block. True once it is over: whole, failed, or cut short by a real signal. */
bool transfer_continue(struct transfer *transfer, struct stop *stop);

#endif
