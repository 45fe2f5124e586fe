#include "capture/target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"

#define STAGGER_LIMIT_NS (50 * NS_PER_MS)
#define TERMINATE_GRACE_MS 2000
#define EXIT_CHECK_NS NS_PER_MS

/* What the child sends just before its exec, and again if that fails. */
struct child_report {
	uint64_t time_ns;
	struct rusage usage;
	int exec_errno;
};

/*
 * The thread that creates the child, which until its exec runs in our memory and on that thread's
 * stack. A forked child's exec would free a copy of all our memory, on the program's clock.
 */
struct launcher {
	struct target_options options;
	struct target_origin origin;
	char **environment;
	int our_fd, child_fd;
	pthread_t thread;
	bool started;
	sem_t dismissed;
};

struct target {
	pid_t pid;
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

static void restore_origin(const struct target_origin *origin)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&origin->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	setrlimit(RLIMIT_NOFILE, &origin->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &origin->locked_memory);
	sigprocmask(SIG_SETMASK, &origin->blocked, NULL);
}

/*
 * A sampling event first fires one whole period after it starts, and each CPU has its own. Using
 * up a random part of that period on every CPU lets the samples fall anywhere in the program.
 */
static void stagger(uint64_t period_ns)
{
	cpu_set_t allowed;
	if (!period_ns || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return;
	uint64_t deadline_ns = clock_now_ns() + STAGGER_LIMIT_NS;
	struct random random = { deadline_ns };
	for (int cpu = 0; cpu < CPU_SETSIZE && clock_now_ns() < deadline_ns; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
		uint64_t until_ns =
			clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + random_below(&random, period_ns);
		while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns &&
		       clock_now_ns() < deadline_ns)
			continue;
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static void redirect(int from, int to)
{
	if (from == to)
		fcntl(to, F_SETFD, 0);
	else if (from > 0)
		dup2(from, to);
}

/* We may have threads, so nothing here may allocate or take a lock. */
static _Noreturn void child_main(const struct launcher *launcher)
{
	const struct target_options *options = &launcher->options;
	int control_fd = launcher->child_fd;
	close(launcher->our_fd);
	send(control_fd, &(pid_t){ getpid() }, sizeof(pid_t), MSG_NOSIGNAL);
	char go = 0;
	if (recv(control_fd, &go, 1, 0) != 1)
		_exit(TARGET_NOT_RUNNABLE);
	redirect(options->stdin_fd, STDIN_FILENO);
	redirect(options->stdout_fd, STDOUT_FILENO);
	redirect(options->stderr_fd, STDERR_FILENO);
	stagger(options->stagger_ns);
	restore_origin(&launcher->origin);

	struct child_report report;
	memset(&report, 0, sizeof(report));
	getrusage(RUSAGE_SELF, &report.usage);
	report.time_ns = clock_now_ns();
	send(control_fd, &report, sizeof(report), MSG_NOSIGNAL);
	execvpe(options->argv[0], options->argv, launcher->environment);
	report.exec_errno = errno;
	send(control_fd, &report, sizeof(report), MSG_NOSIGNAL);
	_exit(report.exec_errno == ENOENT ? TARGET_NOT_FOUND : TARGET_NOT_RUNNABLE);
}

static bool sets_same_name(char *const *settings, const char *setting)
{
	for (; settings && *settings; settings++)
		if (strncmp(*settings, setting, strcspn(setting, "=") + 1) == 0)
			return true;
	return false;
}

/* The caller frees the array. The strings are borrowed. */
static char **environment_with(char *const *added)
{
	VECTOR(char *) all = { 0 };
	for (char **setting = environ; setting && *setting; setting++)
		if (!sets_same_name(added, *setting))
			vector_push(&all, *setting);
	for (; added && *added; added++)
		vector_push(&all, *added);
	vector_push(&all, NULL);
	return all.items;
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
	int failure = target->exit_fd < 0 ?
			      errno :
			      pthread_create(&target->watcher, NULL, watch_exit, target);
	if (failure)
		return error_from_errno(failure, "watching for the end of %s", target->command);
	target->has_watcher = true;
	return NULL;
}

/* The child sends its pid. If there is none, this sends the negated errno in its place. */
static void *launch(void *context)
{
	struct launcher *launcher = context;
	// NOLINTBEGIN(*vfork,*Vfork): it stops only this thread, and the child writes nothing of
	// ours
	pid_t pid = launcher->options.measures_memory ? fork() : vfork();
	if (pid == 0)
		child_main(launcher);
	// NOLINTEND(*vfork,*Vfork)
	if (pid < 0)
		send(launcher->child_fd, &(pid_t){ -errno }, sizeof(pid_t), MSG_NOSIGNAL);
	/* To PR_SET_PDEATHSIG, the end of this thread is the death of the parent. */
	TEMP_FAILURE_RETRY(sem_wait(&launcher->dismissed));
	return NULL;
}

static struct error *start_child(struct target *target)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(errno, "starting %s", target->command);
	AUTO(fd_close) int ours = ends[0];
	AUTO(fd_close) int theirs = ends[1];
	struct launcher *launcher = &target->launcher;
	launcher->our_fd = ours;
	launcher->child_fd = theirs;
	sem_init(&launcher->dismissed, 0, 0);
	pid_t pid = -pthread_create(&launcher->thread, NULL, launch, launcher);
	launcher->started = pid == 0;
	if (launcher->started && TEMP_FAILURE_RETRY(recv(ours, &pid, sizeof(pid), 0)) < 0)
		pid = -errno;
	if (pid <= 0)
		return error_from_errno(-pid, "starting %s", target->command);
	target->pid = pid;
	target->control_fd = TAKE_FD(ours);
	return open_exit_fd(target, launcher->options.times_exit);
}

/* The child must have ended or made its exec. */
static void launcher_deinit(struct launcher *launcher)
{
	if (launcher->started) {
		sem_post(&launcher->dismissed);
		pthread_join(launcher->thread, NULL);
	}
	free(launcher->environment);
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
	target->launcher =
		(struct launcher){ .options = *options,
				   .origin = origin,
				   .environment = environment_with(options->environment) };

	/* Our handlers must run neither in the child nor in our threads. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	struct error *err = start_child(target);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		*out = TAKE(target);
	return err;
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

void target_signal(const struct target *target, int signal)
{
	if (!target->reaped)
		kill(target->pid, signal);
}

void target_terminate(const struct target *target)
{
	target_signal(target, SIGTERM);
	if (poll(&(struct pollfd){ target->exit_fd, POLLIN }, 1, TERMINATE_GRACE_MS) <= 0)
		target_signal(target, SIGKILL);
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
