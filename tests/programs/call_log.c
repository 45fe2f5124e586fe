/*
 * A library to preload. It appends a line to the file $CALL_LOG for each transfer or wait that ends
 * short or with EINTR. strace cannot do this job, as a thread has room for only one tracer.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static ssize_t logged(const char *call, size_t asked, ssize_t result)
{
	int failure = errno;
	if (result < 0 ? failure == EINTR : (size_t)result < asked) {
		int log = open(getenv("CALL_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
		dprintf(log, "%s %s %zu %zd\n", program_invocation_short_name, call, asked, result);
		close(log);
	}
	errno = failure;
	return result;
}

#define NEXT(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

/* How much a pipe, socket or terminal has ready is a matter of timing. */
ssize_t read(int fd, void *bytes, size_t size)
{
	struct stat file;
	int is_file = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_blocks;
	int is_device = S_ISCHR(file.st_mode) && !isatty(fd);
	return logged("read", is_file || is_device ? size : 0, NEXT(read)(fd, bytes, size));
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	return logged("write", size, NEXT(write)(fd, bytes, size));
}

ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
	return logged("send", size, NEXT(send)(fd, bytes, size, flags));
}

ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
	return logged("recv", flags & MSG_WAITALL ? size : 0, NEXT(recv)(fd, bytes, size, flags));
}

ssize_t copy_file_range(int from, loff_t *from_at, int to, loff_t *to_at, size_t size,
			unsigned int flags)
{
	return logged("copy_file_range", size,
		      NEXT(copy_file_range)(from, from_at, to, to_at, size, flags));
}

ssize_t sendfile64(int to, int from, off64_t *at, size_t size)
{
	return logged("sendfile", size, NEXT(sendfile64)(to, from, at, size));
}

ssize_t getrandom(void *bytes, size_t size, unsigned int flags)
{
	return logged("getrandom", size, NEXT(getrandom)(bytes, size, flags));
}

int epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
	return (int)logged("epoll_wait", 0, NEXT(epoll_wait)(fd, events, most, timeout_ms));
}
