#include "capture/timer/preemption.h"

#include <sched.h>

#include "base/clock.h"

/* The most that an interrupt and a switch take between them. */
#define SWITCH_NS (40 * NS_PER_US)
/* Other wake-ups in the same interrupt make near stamps on any kernel, but not so many in a row. */
#define LAZY_SCORE 24
#define EXACT_STAMP_SCORE 8
#define GAP_SPREAD 3
#define READ_ATTEMPTS 4
#define REMEMBERED_THREADS_MAX 4096

void preemption_history_deinit(struct preemption_history *history)
{
	index_map_deinit(&history->sleeps);
}

void preemption_init(struct preemption *preemption, uint32_t cpu,
		     struct preemption_history *history)
{
	*preemption = (struct preemption){ .cpu = cpu, .history = history };
	task_files_select(&preemption->own_files, (uint32_t)getpid(), (uint32_t)gettid());
	preemption->has_stamps = task_files_read_last_switch(&preemption->own_files).stamp;
}

void preemption_deinit(struct preemption *preemption)
{
	task_files_deinit(&preemption->own_files);
	task_files_deinit(&preemption->other_files);
}

void preemption_before_sleep(struct preemption *preemption)
{
	task_files_read_schedstat(&preemption->own_files, &preemption->own);
	preemption->slept_ns = clock_now_ns();
}

bool preemption_after_sleep(struct preemption *preemption)
{
	uint64_t now_ns = clock_now_ns();
	struct raw_totals before = preemption->own;
	/* In this order, so that the count of switches shows if the stamp is of a later one. */
	preemption->own_stamp = task_files_read_last_switch(&preemption->own_files).stamp;
	task_files_read_schedstat(&preemption->own_files, &preemption->own);
	preemption->delay_ns = preemption->own.runnable_ns - before.runnable_ns;
	preemption->woken_ns = now_ns - preemption->delay_ns;
	return preemption->own.switches == before.switches + 1 &&
	       sched_getcpu() == (int)preemption->cpu;
}

static bool has_slept(struct preemption_history *history, uint32_t tid, uint32_t sleeps)
{
	if (index_map_count(&history->sleeps) > REMEMBERED_THREADS_MAX)
		index_map_clear(&history->sleeps);
	bool is_new;
	uint32_t *known = index_map_insert(&history->sleeps, tid, &is_new);
	bool differs = is_new || *known != sleeps;
	*known = sleeps;
	return differs;
}

/*
 * After a wake-up that calls for a switch, the scheduler does not read its clock again until that
 * is done. So the stamp of the thread that was running is that of our wake-up, to the nanosecond.
 */
static bool left_at_wake_up(struct preemption *preemption, struct preempted_thread *thread)
{
	struct preemption_history *history = preemption->history;
	uint64_t woken = preemption->own_stamp - preemption->delay_ns;
	struct last_switch its = task_files_read_last_switch(&preemption->other_files);
	thread->sleeps = its.sleeps;
	if (its.stamp && its.stamp == woken) {
		history->lazy_score -= MIN(history->lazy_score, EXACT_STAMP_SCORE);
		return true;
	}
	/*
	 * With lazy preemption, and on 32-bit ARM, it does read it again. A thread that blocked
	 * just after the wake-up looks the same, and must not have had time to wake.
	 */
	bool may_have_woken = has_slept(history, thread->tid, (uint32_t)its.sleeps) &&
			      its.stamp != preemption->own_stamp;
	if (its.stamp <= woken || its.stamp >= woken + SWITCH_NS || thread->stat.state != 'R')
		return false;
	history->lazy_score = MIN(history->lazy_score + 1, 2 * LAZY_SCORE);
	/* One that took much longer than a switch can take may have run on in between. */
	uint64_t gap_ns = its.stamp - woken;
	history->least_gap_ns = MIN(history->least_gap_ns ?: gap_ns, gap_ns);
	return history->lazy_score > LAZY_SCORE && !may_have_woken &&
	       gap_ns <= GAP_SPREAD * MAX(history->least_gap_ns, NS_PER_US);
}

/* Without stamps, we know only a thread that had the CPU from our sleep until we took it back. */
static bool ran_throughout(struct preemption *preemption, struct preempted_thread *thread)
{
	struct procfs_status status;
	if (!procfs_read_status(thread->pid, thread->tid, &status))
		return false;
	thread->sleeps = status.sleeps;
	struct preempted_thread last = preemption->history->last;
	if (thread->stat.state == 'R')
		preemption->history->last = *thread;
	uint64_t ran_ns = elapsed_ns(last.totals.running_ns, thread->totals.running_ns);
	return last.tid == thread->tid && preemption->delay_ns < SWITCH_NS &&
	       thread->totals.switches <= last.totals.switches + 2 &&
	       ran_ns + 2 * SWITCH_NS >= preemption->woken_ns - preemption->slept_ns;
}

bool preemption_identify(struct preemption *preemption, uint32_t pid, uint32_t tid,
			 struct preempted_thread *out)
{
	*out = (struct preempted_thread){ pid, tid };
	task_files_select(&preemption->other_files, pid, tid);
	return task_files_read_stat(&preemption->other_files, &out->stat) &&
	       out->stat.cpu == preemption->cpu &&
	       task_files_read_schedstat(&preemption->other_files, &out->totals) &&
	       (preemption->has_stamps ? left_at_wake_up : ran_throughout)(preemption, out);
}

bool preemption_holds(struct preemption *preemption, const struct preempted_thread *thread)
{
	uint64_t quickest_ns = UINT64_MAX;
	/* After a reading that took long we may have been preempted ourselves, and it is stale. */
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		struct raw_totals now;
		uint64_t began_ns = clock_now_ns();
		if (!task_files_read_schedstat(&preemption->other_files, &now) ||
		    now.switches != thread->totals.switches)
			return false;
		uint64_t took_ns = clock_now_ns() - began_ns;
		if (attempt && took_ns <= 2 * quickest_ns)
			return true;
		quickest_ns = MIN(quickest_ns, took_ns);
	}
	return false;
}

void preemption_note_stop(struct preemption *preemption, uint32_t tid)
{
	uint32_t *sleeps = index_map_find(&preemption->history->sleeps, tid);
	if (sleeps)
		++*sleeps;
}
