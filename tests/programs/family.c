/*
 * family WHAT [MILLISECONDS [STOPS]]: spends that much CPU time in each of several places, and goes
 * on there until a tracer has stopped it that many times.
 *
 *   all      its main thread, another thread, a child, an orphan, and after an exec
 *   pair     two threads for ever, once it has printed their ids
 *   headless the same, but the first thread exits
 *   churn    threads that each start the next, for ever, among many that sleep
 *   takeover a thread that is not the main one calls exec
 *   reader   prints a line, and waits for the end of its input
 *   phases   six functions in turn, a quarter of a millisecond each
 */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static double seconds;
static long stops;

static inline __attribute__((always_inline)) void burn(double cpu_seconds)
{
	FOR_PHASE(cpu_seconds * 1000, stops)
	spin(10000);
}

#define PLACE(name)                       \
	NOINLINE void *name(void *unused) \
	{                                 \
		burn(seconds);            \
		return NULL;              \
	}
PLACE(in_main)
PLACE(in_thread)
PLACE(in_child)
PLACE(in_orphan)
PLACE(after_exec)
PLACE(phase0)
PLACE(phase1)
PLACE(phase2)
PLACE(phase3)
PLACE(phase4)
PLACE(phase5)

static void *exec_again(void *unused)
{
	execl(arguments[0], "family", "execed", arguments[2], arguments[2] ? arguments[3] : NULL,
	      NULL);
	exit(1);
}

/* Fails unless somebody reaps the orphan. */
static int run_all(void)
{
	pthread_t thread;
	int ends[2];
	in_main(NULL);
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL) ||
	    pipe(ends))
		return 1;
	if (fork() == 0) {
		in_child(NULL);
		pid_t orphan = fork();
		if (orphan == 0)
			_exit(in_orphan(NULL) != NULL);
		if (write(ends[1], &orphan, sizeof(orphan)) > 0)
			exec_again(NULL);
	}
	pid_t orphan = 0;
	if (wait(NULL) < 0 || read(ends[0], &orphan, sizeof(orphan)) != sizeof(orphan))
		return 1;
	while (kill(orphan, 0) == 0)
		usleep(5000);
	return 0;
}

static void *second_of_pair(void *unused)
{
	printf("%d %d\n", getpid(), gettid());
	fflush(stdout);
	return in_thread(NULL);
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return NULL;
}

static void *pass_on(void *unused)
{
	pthread_t next;
	pthread_detach(pthread_self());
	in_thread(NULL);
	if (pthread_create(&next, NULL, pass_on, NULL))
		exit(1);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "all";
	pthread_t thread;
	arguments = argv;
	seconds = (double)arg(argc, argv, 2, 50) / 1000;
	stops = arg(argc, argv, 3, 0);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (strcmp(what, "reader") == 0)
		return puts("ready") < 0 || fflush(stdout) || getchar() != EOF;
	if (strcmp(what, "execed") == 0)
		return after_exec(NULL) != NULL;
	if (strcmp(what, "phases") == 0) {
		seconds = 250e-6;
		return phase0(0) || phase1(0) || phase2(0) || phase3(0) || phase4(0) || phase5(0);
	}
	if (strcmp(what, "pair") == 0) {
		seconds = 300;
		return pthread_create(&thread, NULL, second_of_pair, NULL) || in_main(NULL);
	}
	if (strcmp(what, "headless") == 0) {
		seconds = 300;
		pthread_create(&thread, NULL, second_of_pair, NULL);
		pthread_exit(NULL);
	}
	if (strcmp(what, "takeover") == 0)
		return pthread_create(&thread, NULL, exec_again, NULL) || sleep_for_ever(NULL);
	if (strcmp(what, "churn") != 0)
		return run_all();
	for (int i = 0; i <= 100; i++)
		pthread_create(&thread, NULL, i < 100 ? sleep_for_ever : pass_on, NULL);
	puts("ready");
	fflush(stdout);
	sleep(300);
	return 0;
}
