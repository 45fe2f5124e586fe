/*
 * reasons [MS]: a thread for each kind of wait, named after it, waits MS milliseconds in the
 * function in_KIND. Prints "ready" as the waits begin, and then "KIND SECONDS" for each.
 */
#define _GNU_SOURCE
#include "common.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_FUNCTION(kind, ...)      \
	NOINLINE void in_##kind(void) \
	{                             \
		__VA_ARGS__;          \
		KEEP_FRAME();         \
	}

static struct {
	int64_t entries[4];
	pthread_mutex_t lock;
} cache = { .lock = PTHREAD_MUTEX_INITIALIZER };
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_ready = PTHREAD_COND_INITIALIZER;
static atomic_int gate, started;
static int queued, pipe_fds[2], sockets[2], terminal[2], fault_fd;
static long wait_ms;
static pid_t child;
static pthread_t napper;
static sigset_t user_signal;
static volatile char *absent_page;

static void read_to_end(int fd)
{
	char byte;
	if (read(fd, &byte, 1) > 0)
		exit(1);
}

static void *nap(void *unused)
{
	read_to_end(pipe_fds[0]);
	return unused;
}

WAIT_FUNCTION(sleep, usleep(wait_ms * 1000))
WAIT_FUNCTION(pipe, read_to_end(pipe_fds[0]))
WAIT_FUNCTION(socket, read_to_end(sockets[0]))
WAIT_FUNCTION(terminal, read_to_end(terminal[0]))
WAIT_FUNCTION(poll, poll(&(struct pollfd){ pipe_fds[0], POLLIN }, 1, -1))
WAIT_FUNCTION(child, waitpid(child, NULL, 0))
WAIT_FUNCTION(join, pthread_join(napper, NULL))
WAIT_FUNCTION(signal, sigwaitinfo(&user_signal, NULL))
WAIT_FUNCTION(mutex, pthread_mutex_lock(&cache.lock))
WAIT_FUNCTION(rwlock, pthread_rwlock_rdlock(&table_lock))
WAIT_FUNCTION(futex, while (!gate) syscall(SYS_futex, &gate, FUTEX_WAIT_PRIVATE, 0, NULL))
WAIT_FUNCTION(fault, (void)*absent_page)
WAIT_FUNCTION(condvar, pthread_mutex_lock(&queue_lock);
	      while (!queued) pthread_cond_wait(&queue_ready, &queue_lock))

static struct waiter {
	const char *kind;
	void (*wait)(void);
	pthread_t thread;
	double seconds;
} waiters[] = {
	{ "signal", in_signal }, { "sleep", in_sleep },	      { "pipe", in_pipe },
	{ "socket", in_socket }, { "terminal", in_terminal }, { "poll", in_poll },
	{ "child", in_child },	 { "join", in_join },	      { "mutex", in_mutex },
	{ "rwlock", in_rwlock }, { "futex", in_futex },	      { "condvar", in_condvar },
	{ "fault", in_fault },
};

static void *run_waiter(void *argument)
{
	struct waiter *waiter = argument;
	pthread_setname_np(pthread_self(), waiter->kind);
	started++;
	double start = now();
	waiter->wait();
	waiter->seconds = now() - start;
	return NULL;
}

/* A fault on the page lasts until `fault_fd` is closed. Not every kernel allows that. */
static int prepare_fault(void)
{
	size_t size = getpagesize();
	absent_page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { { (uintptr_t)absent_page, size },
					 UFFDIO_REGISTER_MODE_MISSING };
	fault_fd = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	return ioctl(fault_fd, UFFDIO_API, &api) || ioctl(fault_fd, UFFDIO_REGISTER, &range);
}

static int prepare_terminal(void)
{
	terminal[0] = posix_openpt(O_RDWR | O_NOCTTY);
	return unlockpt(terminal[0]) ||
	       (terminal[1] = open(ptsname(terminal[0]), O_RDWR | O_NOCTTY)) < 0;
}

NOINLINE void keep_them_waiting(void)
{
	puts("ready");
	fflush(stdout);
	usleep(wait_ms * 1000);
	KEEP_FRAME();
}

static void release_all(void)
{
	close(pipe_fds[1]);
	close(sockets[1]);
	close(terminal[1]);
	close(fault_fd);
	pthread_kill(waiters[0].thread, SIGUSR1);
	pthread_mutex_unlock(&cache.lock);
	pthread_rwlock_unlock(&table_lock);
	gate = 1;
	syscall(SYS_futex, &gate, FUTEX_WAKE_PRIVATE, 1);
	pthread_mutex_lock(&queue_lock);
	queued = 1;
	pthread_mutex_unlock(&queue_lock);
	pthread_cond_signal(&queue_ready);
}

int main(int argc, char **argv)
{
	wait_ms = arg(argc, argv, 1, 300);
	if (pipe(pipe_fds) || (child = fork()) < 0)
		return 1;
	if (child == 0) {
		close(pipe_fds[1]);
		nap(NULL);
		return 0;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		return 1;
	int no_fault = prepare_fault(), no_terminal = prepare_terminal();
	sigaddset(&user_signal, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &user_signal, NULL);
	pthread_mutex_lock(&cache.lock);
	pthread_rwlock_wrlock(&table_lock);
	pthread_create(&napper, NULL, nap, NULL);

	struct waiter *end = waiters + sizeof(waiters) / sizeof(*waiters);
	int count = 0;
	for (struct waiter *waiter = waiters; waiter < end; waiter++) {
		if ((waiter->wait == in_fault && no_fault) ||
		    (waiter->wait == in_terminal && no_terminal))
			waiter->wait = NULL;
		else
			count += !pthread_create(&waiter->thread, NULL, run_waiter, waiter);
	}
	while (started < count)
		usleep(1000);
	keep_them_waiting();
	release_all();
	for (struct waiter *waiter = waiters; waiter < end; waiter++)
		if (waiter->wait && !pthread_join(waiter->thread, NULL))
			printf("%s %.6f\n", waiter->kind, waiter->seconds);
	return 0;
}
