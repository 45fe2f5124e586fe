/*
 * exits WHAT: of two threads, each works for 60 ms. One exits, and the other then sleeps for 400.
 * Prints for how many seconds, at most, both were alive.
 *
 *   main    the main thread calls pthread_exit
 *   exec    the same, and the other thread later calls exec
 *   oust    the main thread sleeps until the other calls exec, which ends it
 *   zombie  a child exits, and is not reaped
 *   orphan  the main thread calls pthread_exit, and the other prints a line and works for ever
 */
#define _GNU_SOURCE
#include "thread_time.h"
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static double second_born;

static int is(const char *what)
{
	return strcmp(arguments[1], what) == 0;
}

NOINLINE void work(void)
{
	double start = thread_cpu_seconds();
	while (thread_cpu_seconds() < start + 0.06)
		spin(20000);
}

static void tell_overlap(void)
{
	printf("%.6f\n", now() - second_born);
	fflush(stdout);
}

static void *outlive(void *main_thread)
{
	if (!is("oust")) {
		pthread_join(*(pthread_t *)main_thread, NULL);
		tell_overlap();
	}
	do
		work();
	while (is("orphan"));
	usleep(is("main") ? 400000 : 200000);
	char born[32];
	snprintf(born, sizeof(born), "%.6f", second_born);
	if (!is("main"))
		execl(arguments[0], "exits", "execed", is("oust") ? born : NULL, NULL);
	exit(!is("main"));
}

int main(int argc, char **argv)
{
	static pthread_t main_thread, other;
	arguments = argv;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (is("execed")) {
		if (argc > 2) {
			second_born = atof(argv[2]);
			tell_overlap();
		}
		return usleep(200000);
	}
	work();
	second_born = now();
	if (is("zombie")) {
		if (fork() == 0) {
			work();
			_exit(0);
		}
		waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
		tell_overlap();
		return usleep(400000);
	}
	main_thread = pthread_self();
	if (pthread_create(&other, NULL, outlive, &main_thread))
		return 1;
	if (is("oust"))
		pause();
	pthread_exit(NULL);
}
