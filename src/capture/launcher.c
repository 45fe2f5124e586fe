#include "capture/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/random.h"
#include "base/thread.h"
#include "base/vector.h"

#define STAGGER_LIMIT_NS (50 * NS_PER_MS)
/* How much of its stack the thread keeps for itself. The child has the rest. */
#define KEPT_STACK_BYTES 65536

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

/* Our own descriptors are above the standard ones, which are never free. */
static void redirect(int from, int to)
{
	if (from > 0)
		dup2(from, to);
}

/* We may have threads, so nothing here may allocate or take a lock. */
static int child_main(void *context)
{
	const struct launcher *launcher = context;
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

/* Not vfork(): a thread in it cannot be stopped, so Ctrl-Z would never reach the shell. */
static pid_t create_child(struct launcher *launcher)
{
	char *stack = (char *)__builtin_frame_address(0) - KEPT_STACK_BYTES;
	pid_t pid = launcher->options.measures_memory ?
			    -1 :
			    clone(child_main, stack, CLONE_VM | SIGCHLD, launcher);
	/* Emulators of one process, such as qemu-user, refuse that clone(). */
	if (pid < 0 && (pid = fork()) == 0)
		child_main(launcher);
	return pid;
}

/* The child sends its pid. If there is none, this sends the negated errno in its place. */
static void *launch(void *context)
{
	struct launcher *launcher = context;
	if (create_child(launcher) < 0)
		send(launcher->child_fd, &(pid_t){ -errno }, sizeof(pid_t), MSG_NOSIGNAL);
	/* To PR_SET_PDEATHSIG, the end of this thread is the death of the parent. */
	TEMP_FAILURE_RETRY(sem_wait(&launcher->dismissed));
	return NULL;
}

struct error *launcher_start(struct launcher *launcher, const struct target_options *options,
			     const struct target_origin *origin, pid_t *pid, int *control_fd)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(errno, "starting %s", options->argv[0]);
	AUTO(fd_close) int ours = ends[0];
	AUTO(fd_close) int theirs = ends[1];
	*launcher = (struct launcher){ *options, *origin, environment_with(options->environment),
				       ours, theirs };
	sem_init(&launcher->dismissed, 0, 0);
	/* The child inherits the thread's blocked signals, so our handlers do not run in it. */
	launcher->started = thread_start(&launcher->thread, launch, launcher);
	pid_t answer = 0;
	if (!launcher->started || TEMP_FAILURE_RETRY(recv(ours, &answer, sizeof(answer), 0)) < 0)
		answer = -errno;
	if (answer <= 0)
		return error_from_errno(-answer, "starting %s", options->argv[0]);
	*pid = answer;
	*control_fd = TAKE_FD(ours);
	return NULL;
}

void launcher_deinit(struct launcher *launcher)
{
	if (launcher->started) {
		sem_post(&launcher->dismissed);
		pthread_join(launcher->thread, NULL);
	}
	free(launcher->environment);
}
