/*
 * Works under process titles, as servers do.
 *
 *   titled MODE TITLE [ARGUMENTS]
 *
 * In the mode "main" the first thread sets the title; in "worker" another does. Either way a thread
 * and a child process then inherit it, and one thread names itself "pool-1". It prints a line once
 * they all run, and ends when its input does, but not before each has worked a while.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static char *arguments, *title;
static size_t arguments_size;
static pthread_barrier_t named;

static void work(void)
{
	FOR_MS(40)
	spin(100000);
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0))
		spin(100000);
}

static void *run_thread(void *name)
{
	if (name)
		prctl(PR_SET_NAME, name);
	pthread_barrier_wait(&named);
	work();
	return NULL;
}

static void *serve(void *unused)
{
	pthread_t heir, pool;
	pthread_barrier_init(&named, NULL, 3);
	/* First, since a thread that was once seen under the title has all its names withheld. */
	pthread_create(&pool, NULL, run_thread, "pool-1");
	strncpy(arguments, title, arguments_size - 1);
	prctl(PR_SET_NAME, title);
	if (!fork()) {
		work();
		_exit(0);
	}
	pthread_create(&heir, NULL, run_thread, NULL);
	pthread_barrier_wait(&named);
	puts("ready");
	fflush(stdout);
	work();
	pthread_join(heir, NULL);
	pthread_join(pool, NULL);
	wait(NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return EXIT_FAILURE;
	arguments = argv[0];
	arguments_size = (size_t)(strchr(argv[argc - 1], '\0') + 1 - arguments);
	title = strdup(argv[2]);
	pthread_t worker;
	if (strcmp(argv[1], "worker") == 0) {
		pthread_create(&worker, NULL, serve, NULL);
		pthread_join(worker, NULL);
	} else {
		serve(NULL);
	}
	return EXIT_SUCCESS;
}
