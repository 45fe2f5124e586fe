#include "run/signals/job_control.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/suspend.h"
#include "capture/process.h"

/* We and the witness. */
#define OWN_PROCESSES 2

void job_control_init(struct job_control *job)
{
	*job = (struct job_control){ open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
}

void job_control_deinit(struct job_control *job)
{
	fd_close(&job->terminal_fd);
}

pid_t job_control_separate_group(pid_t target)
{
	pid_t group = getpgid(target);
	return getpgrp() == getpid() && group > 0 && group != getpid() ? group : 0;
}

/* The signal that stopped a child of ours, or 0. */
static int stop_signal_of(pid_t child)
{
	siginfo_t info = { 0 };
	if (waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
	    info.si_code == CLD_STOPPED)
		return info.si_status;
	return process_is_stopped(child) ? SIGSTOP : 0;
}

/*
 * Alone, a target such as timeout(1) leads the job's group, so making a group changes nothing.
 * Under us it loses the terminal by that. The rest of a pipeline keeps it until the target needs
 * it.
 */
static bool lend_terminal(const struct job_control *job, pid_t group)
{
	bool is_stopped;
	if (process_group_size(getpgrp(), &is_stopped) > OWN_PROCESSES) {
		process_group_size(group, &is_stopped);
		if (!is_stopped)
			return false;
	}
	return tcsetpgrp(job->terminal_fd, group) == 0 && killpg(group, SIGCONT) == 0;
}

int job_control_due_stop(struct job_control *job, pid_t target)
{
	int number = stop_signal_of(target);
	pid_t foreground = tcgetpgrp(job->terminal_fd),
	      separate = job_control_separate_group(target);
	/* Any other stop is between the target and whoever sent it, and is recorded as a wait. */
	if (!job->stop_request && foreground != getpid() && foreground != separate)
		return 0;
	if (!job->stop_request && foreground == getpid() && separate == target &&
	    (!number || number == SIGTTIN || number == SIGTTOU) && lend_terminal(job, separate))
		return 0;
	if (number && separate && foreground == separate)
		job->stopped_foreground = separate;
	return number == SIGSTOP && job->stop_request ? job->stop_request : number;
}

void job_control_stop(struct job_control *job, int number)
{
	job->has_obeyed |= suspend_process(number);
}

void job_control_resume(struct job_control *job)
{
	if (!job->stopped_foreground || tcgetpgrp(job->terminal_fd) != getpgrp())
		return;
	tcsetpgrp(job->terminal_fd, job->stopped_foreground);
	job->stopped_foreground = 0;
}

void job_control_reclaim(const struct job_control *job, pid_t target)
{
	if (tcgetpgrp(job->terminal_fd) == target)
		tcsetpgrp(job->terminal_fd, getpgrp());
}
