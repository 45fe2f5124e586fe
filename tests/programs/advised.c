/*
 * advised MODE [NUMBER]: programs that earn a finding, and the same after taking its advice.
 * With -DLIBRARY it is instead a library that is slow to load.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "burn.h"
#include "thread_time.h"

NOINLINE static void work(long ms)
{
	FOR_PHASE(ms, 0)
	spin(50000);
}

#ifdef LIBRARY
__attribute__((constructor)) static void load_slowly(void)
{
	work(300);
}
#else
#define THREADS_MAX 4

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_started;
static long number;

static void in_threads(long count, void *(*run)(void *))
{
	pthread_t threads[THREADS_MAX];
	pthread_barrier_init(&all_started, NULL, count);
	for (long i = 1; i < count; i++)
		if (pthread_create(&threads[i], NULL, run, NULL))
			exit(1);
	run(NULL);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
}

NOINLINE void *nap_under_lock(void *unused)
{
	pthread_barrier_wait(&all_started);
	pthread_mutex_lock(&ledger);
	usleep(100000);
	pthread_mutex_unlock(&ledger);
	return unused;
}

NOINLINE void *nap_after_lock(void *unused)
{
	pthread_barrier_wait(&all_started);
	pthread_mutex_lock(&ledger);
	pthread_mutex_unlock(&ledger);
	usleep(800000);
	return unused;
}

NOINLINE void *do_share_of_work(void *unused)
{
	pthread_barrier_wait(&all_started);
	work(300 / number);
	return unused;
}

/* Prints the share of its time that the kernel says the main thread waited for a CPU. */
static void crowd_one_cpu(void)
{
	stay_on_this_cpu();
	in_threads(number, do_share_of_work);
	struct thread_time time = thread_time_read();
	printf("%f\n", time.runnable / (time.running + time.runnable));
}

NOINLINE void *work_briefly(void *unused)
{
	work(10);
	return unused;
}

static void work_in_short_threads(void)
{
	/* One CPU's clock then sees all of the work. Only root gets the priority. */
	stay_on_this_cpu();
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (long i = 0; i < number; i++) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, work_briefly, NULL) || pthread_join(thread, NULL))
			exit(1);
	}
}

/* Sleeps for far longer than all else has taken, however long a busy machine made that. */
NOINLINE void doze(void)
{
	struct thread_time time = thread_time_read();
	usleep(5e5 + 4e6 * (time.running + time.runnable));
	KEEP_FRAME();
}

static void say_and_wait(const char *line)
{
	puts(line);
	fflush(stdout);
	getchar();
}

/* Works between two lines of input, under enough stack to make each sample large. */
NOINLINE void work_on_cue(void)
{
	char ballast[16384];
	memset(ballast, 1, sizeof(ballast));
	__asm__ volatile("" : : "r"(ballast) : "memory");
	say_and_wait("ready");
	work(number);
	say_and_wait("done");
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	number = arg(argc, argv, 2, 0);
	if (!strcmp(mode, "work")) {
		work(number);
	} else if (!strcmp(mode, "work-and-doze")) {
		work(number);
		doze();
	} else if (!strcmp(mode, "work-on-cue")) {
		work_on_cue();
	} else if (!strcmp(mode, "doze-in-private")) {
		prctl(PR_SET_DUMPABLE, 0);
		doze();
	} else if (!strcmp(mode, "nap-under-lock")) {
		in_threads(THREADS_MAX, nap_under_lock);
	} else if (!strcmp(mode, "nap-after-lock")) {
		in_threads(THREADS_MAX, nap_after_lock);
	} else if (!strcmp(mode, "short-threads")) {
		work_in_short_threads();
	} else if (!strcmp(mode, "crowd")) {
		crowd_one_cpu();
	} else {
		return 2;
	}
	return 0;
}
#endif
