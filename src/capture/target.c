#include "capture/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/launcher.h"
#include "capture/process.h"

#define TERMINATE_GRACE_MS 2000
#define EXIT_CHECK_NS NS_PER_MS

struct target {
	pid_t pid, spared;
	struct launcher launcher;
	char *command;
	int control_fd; /* open until the child is released */
	int exit_fd;
	struct child_report start;
	bool reaped;
	bool has_watcher;
	pthread_t watcher;
	uint64_t exit_ns; /* as the watcher saw it */
};

void target_origin_save(struct target_origin *origin)
{
	pthread_sigmask(SIG_SETMASK, NULL, &origin->blocked);
	sigemptyset(&origin->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&origin->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &origin->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &origin->locked_memory);
}

/* A tracer is told of its tracee's stops even when it asks only for exits. */
static bool is_exit(const siginfo_t *info)
{
	return info->si_pid && (info->si_code == CLD_EXITED || info->si_code == CLD_KILLED ||
				info->si_code == CLD_DUMPED);
}

static void *watch_exit(void *context)
{
	struct target *target = context;
	siginfo_t info = { 0 };
	while (waitid(P_PID, (id_t)target->pid, &info, WEXITED | WNOWAIT) == 0 && !is_exit(&info)) {
		struct timespec pause = timespec_from_ns(EXIT_CHECK_NS);
		nanosleep(&pause, NULL);
	}
	target->exit_ns = clock_now_ns();
	eventfd_write(target->exit_fd, 1);
	return NULL;
}

/* Kernels before 5.3, and some seccomp filters, have no pidfd: a thread stands in for it. */
static struct error *open_exit_fd(struct target *target, bool by_thread)
{
	target->exit_fd = by_thread ? -1 : (int)syscall(SYS_pidfd_open, target->pid, 0);
	if (target->exit_fd >= 0)
		return NULL;
	target->exit_fd = eventfd(0, EFD_CLOEXEC);
	if (target->exit_fd < 0 || !thread_start(&target->watcher, watch_exit, target))
		return error_from_errno(errno, "watching for the end of %s", target->command);
	target->has_watcher = true;
	return NULL;
}

struct error *target_create(const struct target_options *options, struct target **out)
{
	struct target_origin origin;
	if (options->origin)
		origin = *options->origin;
	else
		target_origin_save(&origin);
	/* With SIGCHLD ignored, the kernel would throw the exit status away. */
	if (sigismember(&origin.ignored, SIGCHLD) == 1)
		signal(SIGCHLD, SIG_DFL);
	if (options->adopt_orphans)
		prctl(PR_SET_CHILD_SUBREAPER, 1);

	AUTO(target_release) struct target *target = NEW(struct target);
	target->command = string_copy(options->argv[0]);
	target->control_fd = target->exit_fd = -1;
	TRY(launcher_start(&target->launcher, options, &origin, &target->pid, &target->control_fd));
	TRY(open_exit_fd(target, options->times_exit));
	*out = TAKE(target);
	return NULL;
}

void target_destroy(struct target *target)
{
	if (!target)
		return;
	if (target->has_watcher) {
		pthread_cancel(target->watcher);
		pthread_join(target->watcher, NULL);
	}
	if (target->control_fd >= 0 && !target->reaped) {
		kill(target->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(target->pid, NULL, 0));
	}
	launcher_deinit(&target->launcher);
	fd_close(&target->control_fd);
	fd_close(&target->exit_fd);
	free(target->command);
	free(target);
}

pid_t target_pid(const struct target *target)
{
	return target->pid;
}

static struct error *exec_error(const char *command, int errnum)
{
	bool is_path = strchr(command, '/');
	bool is_here = access(command, F_OK) == 0;
	struct error *err = error_from_errno(errnum, "cannot run %s", command);
	if (errnum == ENOENT && !is_path) {
		free(err->message);
		err->message = string_format("%s: command not found", command);
		if (is_here)
			return error_advise(err, "for the one in this folder, write ./%s", command);
		if (strpbrk(command, " ="))
			return error_advise(
				err,
				"no shell reads the command: give its words one by one, or use env or sh -c");
		return err;
	}
	if (errnum == ENOENT && is_here)
		return error_advise(err,
				    "the file is there, so its interpreter is what is missing");
	return err;
}

struct error *target_run(struct target *target)
{
	AUTO(fd_close) int control_fd = TAKE_FD(target->control_fd);
	target->start.time_ns = clock_now_ns();
	/* If it was killed meanwhile, target_wait() will say so. */
	send(control_fd, "", 1, MSG_NOSIGNAL);

	struct child_report report;
	while (TEMP_FAILURE_RETRY(recv(control_fd, &report, sizeof(report), 0)) == sizeof(report))
		target->start = report;
	return target->start.exec_errno ? exec_error(target->command, target->start.exec_errno) :
					  NULL;
}

uint64_t target_started_ns(const struct target *target)
{
	return target->start.time_ns;
}

int target_exit_fd(const struct target *target)
{
	return target->exit_fd;
}

bool target_has_exited(const struct target *target)
{
	struct pollfd exit = { .fd = target->exit_fd, .events = POLLIN };
	return target->reaped || poll(&exit, 1, 0) > 0;
}

void target_spare(struct target *target, pid_t helper)
{
	target->spared = helper;
}

void target_terminate(const struct target *target)
{
	if (target->reaped)
		return;
	AUTO(vector_deinit) struct descendants descendants = { .spared = target->spared };
	descendants_find(&descendants, target->pid);
	kill(target->pid, SIGTERM);
	if (process_is_stopped(target->pid))
		kill(target->pid, SIGCONT);
	if (poll(&(struct pollfd){ target->exit_fd, POLLIN }, 1, TERMINATE_GRACE_MS) <= 0) {
		descendants_find(&descendants, target->pid);
		kill(target->pid, SIGKILL);
	}
	descendants_terminate(&descendants, TERMINATE_GRACE_MS * NS_PER_MS);
}

static void subtract_time(struct timeval *time, const struct timeval *before)
{
	if (timercmp(time, before, >))
		timersub(time, before, time);
	else
		timerclear(time);
}

struct error *target_wait(struct target *target, struct target_result *out)
{
	struct target_result result = { .started_ns = target->start.time_ns };
	int status = 0;
	if (TEMP_FAILURE_RETRY(wait4(target->pid, &status, 0, &result.usage)) < 0)
		return error_from_errno(errno, "waiting for %s", target->command);
	if (target->has_watcher)
		pthread_join(target->watcher, NULL);
	result.ended_ns = target->has_watcher ? target->exit_ns : clock_now_ns();
	target->has_watcher = false;
	target->reaped = true;
	result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	result.exit_status = result.signal ? 128 + result.signal : WEXITSTATUS(status);

	const struct rusage *before = &target->start.usage;
	subtract_time(&result.usage.ru_utime, &before->ru_utime);
	subtract_time(&result.usage.ru_stime, &before->ru_stime);
	result.usage.ru_minflt -= before->ru_minflt;
	result.usage.ru_majflt -= before->ru_majflt;
	result.usage.ru_nvcsw -= before->ru_nvcsw;
	result.usage.ru_nivcsw -= before->ru_nivcsw;
	*out = result;
	return NULL;
}

void target_reap_orphans(pid_t spared)
{
	for (;;) {
		siginfo_t info = { 0 };
		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !is_exit(&info) ||
		    info.si_pid == spared)
			return;
		waitpid(info.si_pid, NULL, WNOHANG);
	}
}
