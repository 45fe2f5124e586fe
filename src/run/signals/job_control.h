/*
 * A shell sees only us, so we stand in for the target: we stop when it stops, and not before, and
 * hand the terminal on where it has a process group of its own.
 */
#ifndef RUN_SIGNALS_JOB_CONTROL_H
#define RUN_SIGNALS_JOB_CONTROL_H

#include <signal.h>
#include <stdbool.h>

struct job_control {
	int terminal_fd; /* our controlling terminal, or -1 */
	int stop_request; /* the stop signal that we have had since the last SIGCONT, or 0 */
	bool has_obeyed; /* we have stopped for it once */
	pid_t stopped_foreground; /* the target's own group, if that had the terminal at its stop */
};

static inline bool signal_is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

void job_control_init(struct job_control *job);
void job_control_deinit(struct job_control *job);

/* The target's process group, if it has left one that it would be leading without us; else 0. */
pid_t job_control_separate_group(pid_t target);

/* The signal to stop with, if the target has stopped and a shell is waiting to hear that; or 0. */
int job_control_due_stop(struct job_control *job, pid_t target);
/* Stops the whole process, and returns when it has been continued; or see suspend_process(). */
void job_control_stop(struct job_control *job, int number);
/* Before SIGCONT goes on to the target: `fg` has given the terminal to our group, not to its. */
void job_control_resume(struct job_control *job);
/* Takes the terminal back from a target that ended while it held it. */
void job_control_reclaim(const struct job_control *job, pid_t target);

#endif
