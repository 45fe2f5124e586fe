/*
 * Samples whichever of the target's threads runs on one CPU, from a thread of ours pinned there.
 *
 * A ptrace stop ends a system call early, and one that is sent from another CPU tends to land on
 * the next call. So this thread wakes in the very interrupt of the scheduler's tick, which preempts
 * the target's thread where it stands, and stops it only if the kernel charged that tick to user
 * mode. Any other tick is a sample of the kernel, without a stack.
 *
 * A timer on the target's CPU-time clock fires on the way back to user mode, so it finds the
 * callers of system calls too. It does not say which thread fired it, and while it is set, the
 * target's own readings of that clock advance only at ticks and switches. So it is used for a
 * process of one thread that keeps a CPU to itself, and is set just before the tick.
 */
#ifndef CAPTURE_TIMER_CPU_SAMPLER_H
#define CAPTURE_TIMER_CPU_SAMPLER_H

#include "capture/timer/preemption.h"
#include "capture/timer/tick.h"

/* A thread that may be found running. */
struct candidate {
	uint32_t pid, tid;
	uint32_t cpu; /* where it was last seen */
	bool is_blocked;
	bool is_steady; /* alone in its process, and of late neither blocked nor kept waiting */
};

DEFINE_VECTOR(candidate_list, struct candidate);

/* A thread that was found running at a tick. */
struct tick_sample {
	struct preempted_thread thread;
	uint64_t time_ns;
	enum cpu_mode mode; /* MODE_USER: it was stopped, and the rest is filled in */
	bool by_cpu_charges; /* so told by tick_read_cpu(), which shows only some ticks */
	uint64_t after_tick_ns; /* how long its system call went on after the tick */
	uint64_t held_ns; /* in the stop */
	struct registers registers;
	uint8_t *stack; /* owned */
	uint32_t stack_size;
	uint64_t *reading; /* owned */
	uint32_t reading_count;
};

DEFINE_VECTOR(tick_sample_list, struct tick_sample);

struct cpu_sampler;

/* `wake_fd` is a borrowed eventfd, written to after each stop. One thread makes all these calls. */
struct cpu_sampler *cpu_sampler_create(const struct capture_options *options, uint32_t cpu,
				       uint64_t period_ns, int wake_fd);
void cpu_sampler_destroy(struct cpu_sampler *sampler);

/* The likeliest come first. With none it sleeps. */
void cpu_sampler_set_candidates(struct cpu_sampler *sampler, const struct candidate_list *list);
/* Appends its samples to `out`, and forgets them. */
void cpu_sampler_take(struct cpu_sampler *sampler, struct tick_sample_list *out);
/* Whether it has begun a stop of this thread since its samples were last taken. */
bool cpu_sampler_has_stopped(struct cpu_sampler *sampler, uint32_t tid);

#endif
