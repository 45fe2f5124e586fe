/*
 * undisturbed WHAT [MILLISECONDS [UID]]: for that long, keeps doing something that a ptrace stop
 * can disturb, and prints how many times it did it and how many of them went wrong.
 */
#define _GNU_SOURCE
#include "common.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK (1 << 20)
#define MODULUS 251

static unsigned char block[BLOCK];
static int fd;
static volatile sig_atomic_t received;

static int wait_in_epoll(void)
{
	struct epoll_event event;
	int64_t brief[] = { 0, 100 }; /* seconds and nanoseconds */
	spin(500);
	/* Kernels before 5.11 can wait only whole milliseconds. */
	if (syscall(SYS_epoll_pwait2, fd, &event, 1, brief, NULL, 0) == 0)
		return 1;
	return errno == ENOSYS && epoll_wait(fd, &event, 1, 1) == 0;
}

static int nag_signal;

/* Keeps waking the main thread for an event that is gone by the time it runs, but for a few. */
static void *nag(void *unused)
{
	int event_fd = eventfd(0, 0);
	epoll_ctl(fd, EPOLL_CTL_ADD, event_fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	for (eventfd_t count, round = 0;; round++) {
		eventfd_write(event_fd, 1);
		if (round % 200 == 0)
			usleep(100);
		eventfd_read(event_fd, &count);
		syscall(SYS_tgkill, getpid(), getpid(), nag_signal);
		spin(10000);
	}
	return NULL;
}

static int wait_while_nagged(void)
{
	struct epoll_event event;
	return epoll_wait(fd, &event, 1, -1) == 1;
}

/* Sharing a CPU that it does not preempt, the main thread is mostly runnable within its wait. */
static int (*start_nagging(int signal))(void)
{
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	nag_signal = signal;
	pthread_t thread;
	pthread_create(&thread, NULL, nag, NULL);
	return wait_while_nagged;
}

static int write_block(void)
{
	return write(fd, block, BLOCK) == BLOCK;
}

static int write_halves(void)
{
	struct iovec halves[] = { { block, BLOCK / 2 }, { block + BLOCK / 2, BLOCK / 2 } };
	return writev(fd, halves, 2) == BLOCK;
}

static int receive_block(void)
{
	static unsigned char got[BLOCK];
	memset(got, 0, BLOCK);
	return recv(fd, got, BLOCK, MSG_WAITALL) == BLOCK && memcmp(got, block, BLOCK) == 0;
}

static int get_random(void)
{
	static const unsigned char zeros[16];
	memset(block + BLOCK - 16, 0, 16);
	return getrandom(block, BLOCK, 0) == BLOCK && memcmp(block + BLOCK - 16, zeros, 16) != 0;
}

static int read_zeros(void)
{
	block[BLOCK - 1] = 1;
	return read(fd, block, BLOCK) == BLOCK && !block[BLOCK - 1];
}

static void count_signal(int number)
{
	received++;
}

static int signal_self(void)
{
	int before = received;
	return raise(SIGUSR1) == 0 && received == before + 1;
}

static void start_writer(int ends[2])
{
	fd = ends[1];
	if (fork() != 0)
		return;
	close(fd);
	while (write(ends[0], block, BLOCK) == BLOCK)
		continue;
	_exit(0);
}

/* The reader fails unless the stream is `block`, over and over. */
static void start_reader(int ends[2])
{
	fd = ends[1];
	if (fork() != 0)
		return;
	close(fd);
	static unsigned char got[65536];
	size_t at = 0;
	for (ssize_t size;
	     (size = read(ends[0], got, BLOCK - at < 65536 ? BLOCK - at : 65536)) > 0;) {
		if (memcmp(got, block + at, (size_t)size) != 0)
			_exit(1);
		at = (at + (size_t)size) % BLOCK;
	}
	_exit(at != 0);
}

static int (*prepare(const char *what))(void)
{
	for (int i = 0; i < BLOCK; i++)
		block[i] = (unsigned char)(i % MODULUS);
	int ends[2];
	if (strcmp(what, "receive") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
		start_writer(ends);
		close(ends[0]);
		return receive_block;
	}
	if (strcmp(what, "pipe") == 0 && pipe(ends) == 0) {
		start_reader(ends);
		close(ends[0]);
		return write_block;
	}
	if (strcmp(what, "socket") == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
		start_reader(ends);
		close(ends[0]);
		return write_halves;
	}
	signal(SIGUSR1, count_signal);
	fd = strcmp(what, "zero") == 0 ? open("/dev/zero", O_RDONLY) : epoll_create1(0);
	return strcmp(what, "epoll") == 0     ? wait_in_epoll :
	       strcmp(what, "woken") == 0     ? start_nagging(0) :
	       strcmp(what, "sigchld") == 0   ? start_nagging(SIGCHLD) :
	       strcmp(what, "getrandom") == 0 ? get_random :
	       strcmp(what, "zero") == 0      ? read_zeros :
						signal_self;
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "may-borrow") == 0)
		return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), 0, 0) < 0;
	if (argc > 3 && setuid((uid_t)arg(argc, argv, 3, 0)) != 0)
		return 1;
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_TIMERSLACK, 1);
	int (*once)(void) = prepare(argc > 1 ? argv[1] : "signal");
	long done = 0, wrong = 0;
	for (double end = now() + (double)arg(argc, argv, 2, 200) / 1000; now() < end || done < 20;
	     done++)
		wrong += !once();
	close(fd);
	int status = 0;
	wait(&status);
	printf("%ld %ld\n", done, wrong + (status != 0));
	return 0;
}
