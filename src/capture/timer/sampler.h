/* Keeps a cpu_sampler on each CPU that the target uses, and delivers what they find. */
#ifndef CAPTURE_TIMER_SAMPLER_H
#define CAPTURE_TIMER_SAMPLER_H

#include "base/random.h"
#include "capture/timer/cpu_sampler.h"
#include "capture/timer/task_set.h"

struct sampled_cpu {
	struct cpu_sampler *sampler; /* NULL until the target is seen there */
	struct candidate_list candidates;
	uint64_t used_ns; /* when it last was */
};

struct sampler {
	struct task_set *task_set;
	uint64_t period_ns;
	int wake_fd; /* borrowed: an eventfd that is readable when there are stacks to deliver */
	VECTOR(struct sampled_cpu) cpus; /* by number */
	struct random random;
};

/* Leaves no thread stopped. */
void sampler_deinit(struct sampler *sampler);

/* Tells each CPU which threads of the task set to expect. */
void sampler_update(struct sampler *sampler);
/* The same ahead of a launch, so that even the first tick can be sampled. */
void sampler_expect_launch(struct sampler *sampler);
/* For a thread that has a `lockstep`, and is found running at a random moment. */
void sampler_check_step(struct task_set_thread *thread);
void sampler_deliver(struct sampler *sampler);
/* Whether a stop of this thread has begun and is not delivered. Its state may be our doing. */
bool sampler_has_stopped(const struct sampler *sampler, uint32_t tid);

#endif
