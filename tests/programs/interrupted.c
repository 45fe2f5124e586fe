/*
 * One child sleeps for 400 ms, and is stopped for 150 of them. Another, named "opener", waits as
 * long to open a FIFO. Prints the seconds for which the first was stopped.
 */
#define _GNU_SOURCE
#include "common.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	int started[2];
	char byte;
	if (mkfifo("fifo", 0600) || pipe(started))
		return 1;
	if (fork() == 0) {
		prctl(PR_SET_NAME, "opener");
		_exit(open("fifo", O_RDONLY) < 0);
	}
	pid_t sleeper = fork();
	if (sleeper == 0) {
		prctl(PR_SET_NAME, "sleeper");
		_exit(write(started[1], "", 1) != 1 || usleep(400000));
	}
	if (read(started[0], &byte, 1) != 1)
		return 1;
	usleep(50000);
	kill(sleeper, SIGSTOP);
	waitpid(sleeper, NULL, WUNTRACED);
	double stopped = now();
	usleep(150000);
	stopped = now() - stopped;
	kill(sleeper, SIGCONT);
	waitpid(sleeper, NULL, 0);
	close(open("fifo", O_WRONLY));
	wait(NULL);
	printf("stopped %.6f\n", stopped);
	return unlink("fifo");
}
