/*
 * undisturbed WHAT MILLISECONDS [threads] [guarded]: for that much CPU time, computes a little and
 * then does something that a ptrace stop can disturb, over and over. Prints how many times it did
 * so, and how many of them went wrong.
 *
 * threads: another thread computes all the while.
 * guarded: all signals are blocked, and any call that sets a timer kills the process.
 */
#define _GNU_SOURCE
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK (1 << 20)
#define MODULUS 251

static unsigned char block[BLOCK];
static int fd, file;
static volatile sig_atomic_t received;

static int wait_in_epoll(void)
{
	struct epoll_event event;
	int64_t brief[] = { 0, 100 }; /* seconds and nanoseconds */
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
	struct msghdr message = { .msg_iov = &(struct iovec){ got, BLOCK }, .msg_iovlen = 1 };
	return recvmsg(fd, &message, MSG_WAITALL) == BLOCK && memcmp(got, block, BLOCK) == 0;
}

static int send_file(void)
{
	return sendfile(fd, file, &(off_t){ 0 }, BLOCK) == BLOCK;
}

static int copy_file(void)
{
	return copy_file_range(file, &(loff_t){ 0 }, fd, &(loff_t){ 0 }, BLOCK, 0) == BLOCK;
}

static int splice_file(void)
{
	static int ends[2];
	if (!ends[1] && (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, BLOCK) < 0))
		return 0;
	ssize_t in = splice(file, &(loff_t){ 0 }, ends[1], NULL, BLOCK, 0);
	int calls = 0;
	for (ssize_t left = in; left > 0; calls++)
		left -= splice(ends[0], NULL, fd, NULL, (size_t)left, 0);
	return in == BLOCK && calls == 1;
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

static int use_own_timers(void)
{
	int before = received;
	timer_t timer;
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF };
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
		return 0;
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000 }, NULL);
	while (received == before)
		spin(1000);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 1 }, NULL);
	while (received == before + 1)
		spin(1000);
	return timer_delete(timer) == 0 && received == before + 2;
}

/* While any timer is set on a process's CPU time, that clock moves only at ticks and switches. */
static int read_own_clock(void)
{
	usleep(100);
	clock_t before = clock();
	get_random();
	return clock() > before;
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

static int connect_to(void (*start_other_end)(int[2]), int is_socket)
{
	int ends[2];
	if (is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
		exit(2);
	start_other_end(ends);
	return close(ends[0]) == 0;
}

static int (*prepare(const char *what))(void)
{
	for (int i = 0; i < BLOCK; i++)
		block[i] = (unsigned char)(i % MODULUS);
	file = memfd_create("source", 0);
	if (write(file, block, BLOCK) != BLOCK)
		exit(2);
	signal(SIGUSR1, count_signal);
	signal(SIGPROF, count_signal);
#define IS(name) (strcmp(what, name) == 0)
	if (IS("receive") && connect_to(start_writer, 1))
		return receive_block;
	if (IS("pipe") && connect_to(start_reader, 0))
		return write_block;
	if ((IS("socket") || IS("sendfile") || IS("splice")) && connect_to(start_reader, 1))
		return IS("socket") ? write_halves : IS("sendfile") ? send_file : splice_file;
	fd = IS("zero") ? open("/dev/zero", O_RDONLY) :
	     IS("copy") ? memfd_create("copy", 0) :
			  epoll_create1(0);
	return IS("epoll")     ? wait_in_epoll :
	       IS("woken")     ? start_nagging(0) :
	       IS("sigchld")   ? start_nagging(SIGCHLD) :
	       IS("copy")      ? copy_file :
	       IS("getrandom") ? get_random :
	       IS("zero")      ? read_zeros :
	       IS("timers")    ? use_own_timers :
	       IS("clock")     ? read_own_clock :
	       IS("signal")    ? signal_self :
				 NULL;
}

static void *keep_computing(void *unused)
{
	for (;;)
		spin(1000);
	return NULL;
}

#define KILL_ON(number)                                    \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void guard(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		KILL_ON(SYS_timer_create),
		KILL_ON(SYS_setitimer),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		exit(2);
}

NOINLINE static void compute(void)
{
	spin(100000);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_TIMERSLACK, 1);
	int (*once)(void) = argc > 2 ? prepare(argv[1]) : NULL;
	if (!once)
		return 2;
	pthread_t other;
	for (int i = 3; i < argc; i++) {
		if (strcmp(argv[i], "guarded") == 0)
			guard();
		else
			pthread_create(&other, NULL, keep_computing, NULL);
	}
	long done = 0, wrong = 0;
	/* A thread that shares its CPU with a busy one may get very little of it. */
	double ms = atof(argv[2]), end_ms = cpu_ms() + ms, deadline = now() + 10 * ms / 1000;
	for (; cpu_ms() < end_ms && now() < deadline; done++) {
		compute();
		wrong += !once();
	}
	close(fd);
	int status = 0;
	wait(&status);
	printf("%ld %ld\n", done, wrong + (status != 0));
	return 0;
}
