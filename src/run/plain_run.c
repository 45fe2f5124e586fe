#include "run/plain_run.h"

#include <poll.h>

struct error *plain_run(struct target *target, struct interrupts *interrupts,
			struct run_result *result)
{
	*result = (struct run_result){ 0 };
	AUTO(error_release) struct error *err = target_run(target);
	struct pollfd fds[] = { { target_exit_fd(target), POLLIN }, { interrupts->fd, POLLIN } };
	do {
		poll(fds, ARRAY_SIZE(fds), -1);
		result->cut_short = interrupts_take(interrupts, target);
	} while (!result->cut_short && !target_has_exited(target));
	if (!result->cut_short)
		TRY(target_wait(target, &result->target));
	return TAKE(err);
}
