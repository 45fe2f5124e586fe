/*
 * Prints its pid, and then a line for each signal that it gets: the number, and the value that
 * came with it. It is busy meanwhile, and exits with status 5 when its input ends.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	struct pollfd fds[] = { { signalfd(-1, &all, SFD_NONBLOCK), POLLIN },
				{ STDIN_FILENO, POLLIN } };
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	do {
		for (volatile int i = 0; i < 20000; i++)
			continue;
		poll(fds, 2, 1);
		for (struct signalfd_siginfo info; read(fds[0].fd, &info, sizeof(info)) > 0;)
			dprintf(STDOUT_FILENO, "signal %u %d\n", info.ssi_signo, info.ssi_int);
	} while (!fds[1].revents);
	return 5;
}
