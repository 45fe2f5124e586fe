#include "cli/background.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "cli/command.h"

struct error *background_fork(int *ready_fd, int *status)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_from_errno(errno, "creating a pipe");
	AUTO(fd_close) int read_fd = ends[0];
	AUTO(fd_close) int write_fd = ends[1];
	fflush(NULL);
	pid_t child = fork();
	if (child < 0)
		return error_from_errno(errno, "forking");
	*ready_fd = child ? -1 : TAKE_FD(write_fd);
	if (!child) {
		setsid();
		return NULL;
	}

	fd_close(&write_fd);
	char sign;
	int ending = 0;
	if (TEMP_FAILURE_RETRY(read(read_fd, &sign, 1)) == 1)
		return NULL;
	waitpid(child, &ending, 0);
	*status = WIFEXITED(ending) ? WEXITSTATUS(ending) : EXIT_FAILED;
	return WIFEXITED(ending) ? NULL : error_create("the daemon died as it started");
}

void background_detach(int *ready_fd, int log_fd)
{
	AUTO(fd_close) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	dup2(log_fd >= 0 ? log_fd : null_fd, STDERR_FILENO);
	error_discard(fd_write_all(*ready_fd, "", 1));
	fd_close(ready_fd);
}
