/*
 * stuck RING: one member for each letter, which waits for the next, and the last for the first.
 *
 *   m  a mutex that the next holds          f  a file lock that the next holds
 *   t  the same mutex, with a timeout       p  a pipe that only the next could write to
 *   j  the next thread's end                s  nothing: it sleeps, so the ring is merely slow
 *
 * With f or p the members are processes, and else threads. The rings "gone", "socket" and "fifo"
 * are one thread that waits for an owner that has exited, a silent peer, or a writer. Each member
 * prints its tid just before it blocks. The first process ends them all as it goes.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMBERS_MAX 6
#define NAMED __attribute__((noipa))

static const char *ring;
static int count, pipes[MEMBERS_MAX][2];
static pthread_t threads[MEMBERS_MAX];
static pthread_barrier_t *barrier;
pthread_mutex_t locks[MEMBERS_MAX];

static void announce(int index)
{
	dprintf(STDOUT_FILENO, "%d %d\n", index, gettid());
}

static int open_lock(int index)
{
	char name[16];
	snprintf(name, sizeof(name), "%d.lock", index);
	return open(name, O_RDWR | O_CREAT, 0600);
}

static NAMED void *member(void *argument)
{
	int index = (int)(long)argument, next = (index + 1) % count;
	char byte;
	pthread_mutex_lock(&locks[index]);
	if (strchr(ring, 'f'))
		flock(open_lock(index), LOCK_EX);
	int next_lock = open_lock(next);
	pthread_barrier_wait(barrier);
	announce(index);
	if (ring[index] == 'm')
		pthread_mutex_lock(&locks[next]);
	if (ring[index] == 't')
		pthread_mutex_timedlock(&locks[next], &(struct timespec){ time(NULL) + 1000 });
	if (ring[index] == 'j')
		pthread_join(threads[next], NULL);
	if (ring[index] == 'f')
		flock(next_lock, LOCK_EX);
	if (ring[index] == 'p' && read(pipes[next][0], &byte, 1) < 0)
		return NULL;
	sleep(1000);
	return argument;
}

static void run_as_process(int index)
{
	for (int i = 0; i < count; i++)
		if (i != index)
			close(pipes[i][1]);
	member((void *)(long)index);
}

static void run_ring(void)
{
	count = (int)strlen(ring);
	pthread_barrierattr_t shared;
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	pthread_barrier_init(barrier, &shared, count);
	for (int i = 0; i < count; i++)
		if (pipe(pipes[i]))
			exit(1);
	threads[0] = pthread_self();
	for (long i = 1; i < count; i++) {
		if (!strpbrk(ring, "fp")) {
			pthread_create(&threads[i], NULL, member, (void *)i);
		} else if (!fork()) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			run_as_process((int)i);
		}
	}
	run_as_process(0);
}

static void *forget(void *unused)
{
	pthread_mutex_lock(&locks[0]);
	return unused;
}

static int silent_peer(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) || connect(fd, (void *)&address, size))
		exit(1);
	announce(ntohs(address.sin_port));
	return fd;
}

int main(int argc, char **argv)
{
	ring = argv[argc - 1];
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	char byte;
	if (!strcmp(ring, "gone")) {
		pthread_create(threads, NULL, forget, NULL);
		pthread_join(threads[0], NULL);
		announce(0);
		return pthread_mutex_lock(&locks[0]);
	}
	if (!strcmp(ring, "socket"))
		return read(silent_peer(), &byte, 1) < 0;
	if (!strcmp(ring, "fifo")) {
		mkfifo("quiet.fifo", 0600);
		announce(0);
		return open("quiet.fifo", O_RDONLY) < 0;
	}
	run_ring();
}
