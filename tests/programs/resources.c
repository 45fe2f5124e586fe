/* resources MODE: waits on things whose names the test knows, each in a function of its own. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define NAMED __attribute__((noipa))
#define WAIT_US 60000

static void check(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static int is_asleep(pid_t tid)
{
	char path[64], text[512] = "";
	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	int fd = open(path, O_RDONLY);
	check(read(fd, text, sizeof(text) - 1) > 0, path);
	close(fd);
	return strrchr(text, ')')[2] == 'S';
}

/* Returns once the main thread has been blocked for a while, however busy the machine is. */
static void let_it_wait(pid_t pid)
{
	for (int asleep = 0; asleep < 3; asleep = is_asleep(pid) ? asleep + 1 : 0)
		usleep(WAIT_US / 2);
	linger();
}

static void *answer(void *fd)
{
	let_it_wait(getpid());
	check(write((int)(long)fd, "", 1) == 1, "write");
	return NULL;
}

static pthread_t answer_later(int fd)
{
	pthread_t thread;
	pthread_create(&thread, NULL, answer, (void *)(long)fd);
	return thread;
}

static void take(int fd)
{
	char byte;
	check(read(fd, &byte, 1) == 1, "read");
}

#define WAITER(name, call)                              \
	static NAMED void name(int fd, int other)       \
	{                                               \
		pthread_t thread = answer_later(other); \
		call;                                   \
		take(fd);                               \
		pthread_join(thread, NULL);             \
	}

static void await_by_epoll(int fd)
{
	int epoll = epoll_create1(0), quiet[2];
	struct epoll_event event = { EPOLLIN };
	check(pipe(quiet) == 0, "pipe");
	epoll_ctl(epoll, EPOLL_CTL_ADD, quiet[0], &event);
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	check(write(fd, "?", 1) == 1, "write");
	epoll_wait(epoll, &event, 1, -1);
}

WAITER(in_client, (void)0)
WAITER(in_server, (void)0)
WAITER(in_unix, (void)0)
WAITER(in_poll, poll(&(struct pollfd){ fd, POLLIN }, 1, -1))
WAITER(in_epoll, await_by_epoll(fd))
WAITER(in_first, (void)0)
WAITER(in_second, (void)0)

static void connect_pair(void *address, socklen_t size, int ends[2])
{
	int family = ((struct sockaddr *)address)->sa_family,
	    listener = socket(family, SOCK_STREAM, 0);
	ends[0] = socket(family, SOCK_STREAM, 0);
	check(bind(listener, address, size) == 0 && listen(listener, 8) == 0 &&
		      getsockname(listener, address, &size) == 0 &&
		      connect(ends[0], address, size) == 0,
	      "connect");
	ends[1] = accept(listener, NULL, NULL);
}

static void sockets(void)
{
	int tcp[2], local[2];
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	connect_pair(&address, sizeof(address), tcp);
	printf("%d\n", ntohs(address.sin_port));
	in_epoll(tcp[0], tcp[1]);
	take(tcp[1]);
	in_client(tcp[0], tcp[1]);
	in_server(tcp[1], tcp[0]);
	in_poll(tcp[0], tcp[1]);
	connect_pair(&(struct sockaddr_un){ AF_UNIX, "local.socket" }, sizeof(struct sockaddr_un),
		     local);
	in_unix(local[0], local[1]);
}

static int open_fifo(const char *name)
{
	check(mkfifo(name, 0600) == 0, name);
	return open(name, O_RDWR);
}

struct swap {
	int fd, writer, replacement;
};

static void *swap_and_answer(void *argument)
{
	const struct swap *swap = argument;
	let_it_wait(getpid());
	dup2(swap->replacement, swap->fd);
	return answer((void *)(long)swap->writer);
}

static NAMED void in_swapped(struct swap swap)
{
	pthread_t thread;
	pthread_create(&thread, NULL, swap_and_answer, &swap);
	take(swap.fd);
	pthread_join(thread, NULL);
}

/* One number names three files in turn, the last while a read of it is going on. */
static void reuse(void)
{
	int fd = open_fifo("first.fifo");
	in_first(fd, fd);
	close(fd);
	check(open_fifo("second.fifo") == fd, "reuse");
	in_second(fd, fd);
	in_swapped((struct swap){ fd, dup(fd), open_fifo("third.fifo") });
}

static NAMED void in_flock(int fd)
{
	check(flock(fd, LOCK_EX) == 0, "flock");
}

static NAMED void in_fcntl(int fd)
{
	check(lockf(fd, F_LOCK, 0) == 0, "lockf");
}

static void file_lock(void (*lock)(int fd))
{
	int ready[2];
	check(pipe(ready) == 0, "pipe");
	if (!fork()) {
		lock(open("app.lock", O_RDWR | O_CREAT, 0600));
		check(write(ready[1], "", 1) == 1, "write");
		let_it_wait(getppid());
		_exit(0);
	}
	take(ready[0]);
	int fd = open("app.lock", O_RDWR);
	lock(fd);
	close(fd);
	wait(NULL);
}

/* The writer outlives the wait, so that only the pipe leads to it. */
static void await_writer(void)
{
	int ends[2];
	check(pipe(ends) == 0, "pipe");
	if (!fork()) {
		prctl(PR_SET_NAME, "writer");
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		let_it_wait(getppid());
		check(write(ends[1], "", 1) == 1, "write");
		pause();
	}
	close(ends[1]);
	take(ends[0]);
	usleep(WAIT_US);
}

static NAMED void wait_for(int us)
{
	usleep(us);
	__asm__ volatile("");
}

static NAMED void for_the_client(void)
{
	for (int i = 0; i < 3; i++)
		wait_for(WAIT_US);
	__asm__ volatile("");
}

static NAMED void for_the_row(void)
{
	wait_for(2 * WAIT_US);
	__asm__ volatile("");
}

static void *echo_each(void *count)
{
	for (long i = 0; i < (long)count; i++) {
		char name[32];
		snprintf(name, sizeof(name), "many/%ld", i);
		int fd = open_fifo(name);
		poll(&(struct pollfd){ fd, POLLIN }, 1, 1);
		close(fd);
		unlink(name);
	}
	return NULL;
}

static NAMED void in_fault(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);
	fdatasync(fd);
	posix_fadvise(fd, 0, size, POSIX_FADV_DONTNEED);
	volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	madvise((void *)bytes, size, MADV_RANDOM);
	for (off_t at = 0; at < size; at += 4096)
		(void)bytes[at];
}

static void grow(int keeps)
{
	for (int i = 0; i < 60; i++) {
		char *block = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		usleep(20000);
		if (!keeps)
			munmap(block, 1 << 20);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "sockets"))
		sockets();
	if (!strcmp(mode, "reuse"))
		reuse();
	if (!strcmp(mode, "flock") || !strcmp(mode, "fcntl"))
		file_lock(mode[1] == 'l' ? in_flock : in_fcntl);
	if (!strcmp(mode, "writer"))
		await_writer();
	if (!strcmp(mode, "wrapper")) {
		for_the_client();
		for_the_row();
	}
	if (!strcmp(mode, "many") && mkdir("many", 0700) == 0)
		echo_each((void *)atol(argv[2]));
	if (!strcmp(mode, "fault"))
		in_fault(argv[2]);
	if (!strcmp(mode, "grow") || !strcmp(mode, "steady"))
		grow(mode[0] == 'g');
	return 0;
}
