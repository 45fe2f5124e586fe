#include "run/signals/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "capture/process.h"
#include "run/signals/job_control.h"

#define NAME "signal-witness"
#define CHECK_INTERVAL_MS 20
#define QUESTION (-1)
#define COMMAND_LINE_MAX (64 << 20)

/* `pkill hotwait` and `pkill -f` must not find it, or their signal would pass for the group's. */
static void rename_process(void)
{
	prctl(PR_SET_NAME, NAME);
	AUTO(vector_deinit) struct buffer line = { 0 };
	if (error_discard(file_read_all("/proc/self/cmdline", COMMAND_LINE_MAX, &line)))
		return;
	memset(program_invocation_name, 0, line.count);
	snprintf(program_invocation_name, line.count, NAME);
}

/* It must hold no pipe open, and no lock. */
static void close_all_but_stdin(void)
{
	if (syscall(SYS_close_range, STDIN_FILENO + 1, ~0U, 0) == 0)
		return;
	AUTO(text_list_deinit) struct text_list names = { 0 };
	folder_list(AT_FDCWD, "/proc/self/fd", &names);
	vector_for_each(name, &names)
		if (!text_equal(*name, "0"))
			close((int)strtol(*name, NULL, 10));
}

/* Each request is the pid to wake us with, or QUESTION. A zeroed signal ends an answer. */
static _Noreturn void serve(int socket_fd, pid_t parent, const sigset_t *signals)
{
	dup2(socket_fd, STDIN_FILENO);
	close_all_but_stdin();
	rename_process();
	int signal_fd = signalfd(-1, signals, SFD_NONBLOCK);
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { signal_fd, POLLIN } };
	for (pid_t target = 0; signal_fd >= 0;) {
		if (poll(fds, ARRAY_SIZE(fds), target ? CHECK_INTERVAL_MS : -1) < 0)
			continue;
		pid_t request = target;
		if (fds[0].revents && recv(STDIN_FILENO, &request, sizeof(request), 0) <= 0)
			break;
		if (request != QUESTION)
			target = request;
		bool has_gone_on = target && !process_is_stopped(target);
		struct signalfd_siginfo info;
		while (read(signal_fd, &info, sizeof(info)) > 0) {
			send(STDIN_FILENO, &info, sizeof(info), MSG_NOSIGNAL);
			/* The whole job has been continued, and perhaps stopped again. */
			if (info.ssi_signo == SIGCONT || signal_is_stop((int)info.ssi_signo))
				target = 0;
		}
		memset(&info, 0, sizeof(info));
		if (request == QUESTION)
			send(STDIN_FILENO, &info, sizeof(info), MSG_NOSIGNAL);
		if (target && has_gone_on && getppid() == parent && process_is_stopped(parent))
			kill(parent, SIGCONT);
	}
	_exit(0);
}

struct error *witness_init(struct witness *witness, const sigset_t *signals)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(errno, "watching for signals");
	AUTO(fd_close) int ours = ends[0];
	AUTO(fd_close) int theirs = ends[1];
	pid_t parent = getpid(), pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "watching for signals");
	if (pid == 0)
		serve(theirs, parent, signals);
	*witness = (struct witness){ pid, TAKE_FD(ours) };
	return NULL;
}

void witness_deinit(struct witness *witness)
{
	if (!witness->pid)
		return;
	fd_close(&witness->fd);
	/* If somebody killed it, it may have been reaped with the target's orphans. */
	if (waitpid(witness->pid, NULL, WNOHANG) == 0) {
		kill(witness->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	}
}

bool witness_has_news(const struct witness *witness)
{
	return poll(&(struct pollfd){ witness->fd, POLLIN }, 1, 0) > 0;
}

void witness_ask(struct witness *witness, struct signal_list *out)
{
	send(witness->fd, &(pid_t){ QUESTION }, sizeof(pid_t), MSG_NOSIGNAL);
	while (witness->fd >= 0) {
		struct signalfd_siginfo info;
		if (poll(&(struct pollfd){ witness->fd, POLLIN }, 1, CHECK_INTERVAL_MS) <= 0) {
			/* SIGSTOP went to the group, and SIGCONT to us alone. */
			if (process_is_stopped(witness->pid))
				kill(witness->pid, SIGCONT);
		} else if (recv(witness->fd, &info, sizeof(info), 0) != sizeof(info)) {
			fd_close(&witness->fd);
		} else if (info.ssi_signo) {
			vector_push(out, info);
		} else {
			return;
		}
	}
}

void witness_wake_us_with(const struct witness *witness, pid_t target)
{
	send(witness->fd, &target, sizeof(target), MSG_NOSIGNAL);
}
