#include "run/overhead/exercise.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>

#include "base/text.h"
#include "base/thread.h"

#define ROUND_TRIPS 5000
#define THREADS 400

struct rally {
	sem_t there, back;
};

static void *answer(void *context)
{
	struct rally *rally = context;
	for (int i = 0; i < ROUND_TRIPS; i++) {
		TEMP_FAILURE_RETRY(sem_wait(&rally->there));
		sem_post(&rally->back);
	}
	return NULL;
}

static int switch_threads(void)
{
	struct rally rally;
	sem_init(&rally.there, 0, 0);
	sem_init(&rally.back, 0, 0);
	pthread_t thread;
	if (!thread_start(&thread, answer, &rally))
		return errno;
	for (int i = 0; i < ROUND_TRIPS; i++) {
		sem_post(&rally.there);
		TEMP_FAILURE_RETRY(sem_wait(&rally.back));
	}
	return pthread_join(thread, NULL);
}

static void *end_at_once(void *context)
{
	return NULL;
}

static int create_threads(void)
{
	int errnum = 0;
	for (int i = 0; !errnum && i < THREADS; i++) {
		pthread_t thread;
		errnum = thread_start(&thread, end_at_once, NULL) ? pthread_join(thread, NULL) :
								    errno;
	}
	return errnum;
}

struct error *exercise_run(const char *name)
{
	bool switches = text_equal(name, EXERCISE_SWITCHES);
	if (!switches && !text_equal(name, EXERCISE_THREADS))
		return error_usage("the exercises are " EXERCISE_SWITCHES " and " EXERCISE_THREADS);

	/* Waking another CPU takes long, and never the same time twice. */
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(MAX(sched_getcpu(), 0), &here);
	sched_setaffinity(0, sizeof(here), &here);
	int errnum = switches ? switch_threads() : create_threads();
	return errnum ? error_from_errno(errnum, "creating a thread") : NULL;
}
