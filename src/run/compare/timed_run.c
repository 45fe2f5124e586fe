#include "run/compare/timed_run.h"

#include "run/session/plain_run.h"
#include "run/stat/tally.h"

struct error *timed_run_make(struct timed_run *run, char *const *command, const int stdio[3],
			     struct plan *plan, struct interrupts *interrupts)
{
	struct recording_options options = { .command = command, .interrupts = interrupts };
	struct target_options settings = recording_target_options(&options, stdio);
	settings.measures_memory = true;
	AUTO(target_release) struct target *target = NULL;
	TRY(interrupts_create_target(interrupts, &settings, &target));

	AUTO(scope_deinit) struct scope scope = { 0 };
	TRY(scope_init(&scope, &options.capture, target_pid(target)));
	AUTO(counters_deinit) struct counters counters = { .plan = plan, .scope = &scope };
	stat_table_init(&run->counters, &plan->events);
	TRY(counters_open(&counters, &run->counters));
	TRY(plain_run(target, interrupts, &run->result));

	AUTO(mem_free) struct counter_reading *readings = counters_read(&counters);
	tally_readings(&counters, readings, &run->counters);
	tally_usage(plan, &run->result.target, &run->counters);
	stat_table_complete(&run->counters, 0);
	return NULL;
}

void timed_run_deinit(struct timed_run *run)
{
	stat_table_deinit(&run->counters);
}
