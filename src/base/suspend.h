/*
 * Stops this process for job control, but never while it holds up another: a thread that we have
 * stopped with ptrace would stay so for as long as we do.
 */
#ifndef BASE_SUSPEND_H
#define BASE_SUSPEND_H

#include <stdbool.h>

/*
 * Stops the process with this signal, and returns true when it has been continued. False, without
 * a stop, if it is deferred for long, or SIGCONT comes meanwhile. One thread at a time.
 */
bool suspend_process(int signal);

/* False if a stop is due. Otherwise none happens until suspend_allow(), from any thread. */
bool suspend_defer(void);
void suspend_allow(void);

#endif
