/* Going on in the background, once it is known that all is well. */
#ifndef CLI_BACKGROUND_H
#define CLI_BACKGROUND_H

#include "base/error.h"

/*
 * Forks, before any thread is started. The child gets a `ready_fd`, and until it passes that to
 * background_detach() it may fail as any command does. The parent gets -1, and only once the child
 * has done either: `status` is 0 or the child's exit status.
 */
struct error *background_fork(int *ready_fd, int *status);

/* Lets go of the terminal and the parent. Warnings go to `log_fd` from now on. */
void background_detach(int *ready_fd, int log_fd);

#endif
