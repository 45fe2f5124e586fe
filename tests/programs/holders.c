/*
 * holders mutex|writers|readers|shared [MS]: first() holds a lock for 60 ms, and then hog() for MS.
 * Three victims wait behind both. Readers overlap instead, and "shared" uses processes.
 * Prints the seconds of the victims' waiting during
 * which each holder had the lock, and how long all of them waited for a CPU.
 */
#define _GNU_SOURCE
#include "thread_time.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST, HOG, VICTIMS, ACTORS = VICTIMS + 3 };

struct board {
	pthread_mutex_t mutex;
	pthread_rwlock_t rwlock;
	atomic_int turn;
	struct {
		double asked, got, released, runnable;
	} log[ACTORS];
};

static struct board *board;
static bool is_rwlock, holders_read;
static long hog_ms;

/* Each actor asks once the one before it is asleep, unless the machine is very busy. */
static inline __attribute__((always_inline)) void hold(int actor, long hold_ms)
{
	bool reads = holders_read && actor < VICTIMS;
	int turn = holders_read && actor != FIRST ? ACTORS - actor : actor;
	while (board->turn < turn)
		usleep(2000);
	double queued = thread_time_read().runnable;
	usleep(3000);
	board->turn += actor != FIRST;
	board->log[actor].asked = now();
	if (!is_rwlock)
		pthread_mutex_lock(&board->mutex);
	else if (reads)
		pthread_rwlock_rdlock(&board->rwlock);
	else
		pthread_rwlock_wrlock(&board->rwlock);
	board->log[actor].got = now();
	board->turn += actor == FIRST;
	while (actor == FIRST && board->turn < ACTORS)
		usleep(2000);
	if (hold_ms)
		usleep(hold_ms * 1000);
	board->log[actor].released = now();
	if (is_rwlock)
		pthread_rwlock_unlock(&board->rwlock);
	else
		pthread_mutex_unlock(&board->mutex);
	usleep(5000);
	board->log[actor].runnable = thread_time_read().runnable - queued;
}

NOINLINE void first(void)
{
	hold(FIRST, 60);
}

NOINLINE void hog(void)
{
	hold(HOG, hog_ms);
}

NOINLINE void victim(int actor)
{
	hold(actor, 0);
}

static void *act(void *argument)
{
	int actor = (int)(intptr_t)argument;
	pthread_setname_np(pthread_self(), actor < VICTIMS ? "holder" : "victim");
	if (actor == FIRST)
		first();
	else if (actor == HOG)
		hog();
	else
		victim(actor);
	KEEP_FRAME();
	return NULL;
}

static void act_in_processes(void)
{
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&board->mutex, &shared);
	for (intptr_t actor = 0; actor < ACTORS; actor++) {
		if (fork() == 0) {
			act((void *)actor);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
}

static void act_in_threads(void)
{
	pthread_t threads[ACTORS];
	for (intptr_t actor = 0; actor < ACTORS; actor++)
		pthread_create(&threads[actor], NULL, act, (void *)actor);
	for (int actor = 0; actor < ACTORS; actor++)
		pthread_join(threads[actor], NULL);
}

/* Readers share the blame, which goes to the one that stays longer. */
static double owed_by(int holder)
{
	double from = board->log[holder].got, to = board->log[holder].released, sum = 0;
	if (holder == FIRST && board->log[HOG].got < to)
		to = board->log[HOG].got;
	for (int actor = VICTIMS; actor < ACTORS; actor++) {
		double start = from > board->log[actor].asked ? from : board->log[actor].asked;
		double end = to < board->log[actor].got ? to : board->log[actor].got;
		sum += end > start ? end - start : 0;
	}
	return sum;
}

int main(int argc, char **argv)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (argc < 2 || board == MAP_FAILED)
		return 1;
	hog_ms = arg(argc, argv, 2, 300);
	holders_read = !strcmp(argv[1], "readers");
	is_rwlock = holders_read || !strcmp(argv[1], "writers");
	if (!strcmp(argv[1], "shared"))
		act_in_processes();
	else
		act_in_threads();

	double runnable = 0;
	for (int actor = 0; actor < ACTORS; actor++)
		runnable += board->log[actor].runnable;
	double unheld = -owed_by(FIRST) - owed_by(HOG);
	for (int actor = VICTIMS; actor < ACTORS; actor++)
		unheld += board->log[actor].got - board->log[actor].asked;
	printf("first %.6f hog %.6f runnable %.6f unheld %.6f\n", owed_by(FIRST), owed_by(HOG),
	       runnable, unheld);
	return 0;
}
