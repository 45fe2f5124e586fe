/* One run of a command, watched in one way. */
#ifndef RUN_OVERHEAD_TRIAL_H
#define RUN_OVERHEAD_TRIAL_H

#include "profile/profile.h"
#include "run/overhead/overhead.h"

struct trial {
	struct run_result run;
	double wall_ns, cpu_ns, switches;
	struct profile *profile; /* what was recorded, or NULL */
};

/* `stdio` is as rerun_begin() gives it. Fills a zeroed trial, which then needs its deinit. */
struct error *trial_run(const struct recording_options *options, enum variant variant,
			const int stdio[3], struct trial *trial);
void trial_deinit(struct trial *trial);

#endif
