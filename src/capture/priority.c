#include "capture/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define RAISED_NICE (-20)
#define FLAG_RESET_ON_FORK 1
/* Since Linux 6.12, a thread that asks for a short slice runs sooner. That needs no privilege. */
#define SHORT_SLICE_NS (300 * NS_PER_US)

/* struct sched_attr, which only the newest C libraries declare. */
struct schedule {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool set_schedule(pid_t tid, int nice, uint64_t slice_ns)
{
	struct schedule schedule = { .size = sizeof(schedule),
				     .policy = SCHED_OTHER,
				     .flags = FLAG_RESET_ON_FORK,
				     .nice = nice,
				     .runtime_ns = slice_ns };
	return syscall(SYS_sched_setattr, tid, &schedule, 0) == 0;
}

void priority_raise(struct priority *before)
{
	int nice = getpriority(PRIO_PROCESS, 0);
	if ((sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER || nice < 0)
		return;
	/* A child's negative nice value is reset to 0, so only from 0 is it what it would have
	 * been. */
	if ((nice == 0 && set_schedule(0, RAISED_NICE, SHORT_SLICE_NS)) ||
	    set_schedule(0, nice, SHORT_SLICE_NS))
		*before = (struct priority){ gettid(), nice };
}

void priority_restore(struct priority *before)
{
	if (before->tid)
		set_schedule(before->tid, before->nice, 0);
	before->tid = 0;
}

bool priority_pin_to(uint32_t cpu)
{
	size_t size = CPU_ALLOC_SIZE(cpu + 1);
	AUTO(mem_free) cpu_set_t *set = mem_alloc(1, size);
	CPU_SET_S(cpu, size, set);
	return sched_setaffinity(0, size, set) == 0;
}
