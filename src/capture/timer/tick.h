/*
 * The scheduler's tick. At each one the kernel charges the running thread with either user or
 * system time, by the mode that the interrupt came from. That is the only record, open to every
 * user, of whether a running thread is inside a system call.
 */
#ifndef CAPTURE_TIMER_TICK_H
#define CAPTURE_TIMER_TICK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* When one CPU's ticks fall, on CLOCK_MONOTONIC. */
struct tick_schedule {
	uint64_t period_ns, offset_ns;
};

uint64_t tick_period_ns(void);
struct tick_schedule tick_schedule_of(uint32_t cpu);
/* The first tick that is later than `time_ns`. */
uint64_t tick_after(const struct tick_schedule *schedule, uint64_t time_ns);
/*
 * For a pinned thread: spins until then, and tells whether a timer set for that time fired in the
 * interrupt of a tick. It is also false if the thread did not have the CPU at that moment.
 */
bool tick_comes_at(uint64_t time_ns);

/* What ticks have charged so far. Only a change in these means anything. */
struct tick_charges {
	uint64_t user, system;
};

/* To all the threads of a process. Each tick shows. */
bool tick_read_process(uint32_t pid, struct tick_charges *out);

/* To one CPU. These count in units of tick_cpu_unit_ns(), so not each tick shows. */
bool tick_read_cpu(uint32_t cpu, struct tick_charges *out);
uint64_t tick_cpu_unit_ns(void);
/* False where that reading is not of this CPU's ticks. */
bool tick_cpu_is_readable(uint32_t cpu);

enum cpu_mode { MODE_UNKNOWN, MODE_USER, MODE_KERNEL };

/* The mode that all ticks between two readings came from, if there were any and they agree. */
enum cpu_mode tick_mode_between(const struct tick_charges *before,
				const struct tick_charges *after);

/* The clock of a process's CPU time. A timer on it is looked at on each of its ticks. */
clockid_t tick_process_clock(uint32_t pid);
/* Whether such a timer fires on the thread's way back to user mode, and not in the tick itself. */
bool tick_timers_fire_on_return(void);

#endif
