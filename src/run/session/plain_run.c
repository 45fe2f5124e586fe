#include "run/session/plain_run.h"

struct error *plain_run(struct target *target, struct interrupts *interrupts,
			struct run_result *result)
{
	*result = (struct run_result){ 0 };
	AUTO(error_release) struct error *err = target_run(target);
	TRY(target_wait(target, &result->target));
	interrupts_take(interrupts, target);
	return TAKE(err);
}
