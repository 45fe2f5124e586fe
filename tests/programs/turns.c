/* turns [COUNT]: threads on one CPU take COUNT turns in all, waiting some 20 us for each. */
#define _GNU_SOURCE
#include "thread_time.h"
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS 6
#define FIRST_TURN 600

static atomic_uint turn = FIRST_TURN;
static long count;
static struct thread_time spent[THREADS];

NOINLINE void await_turn(unsigned int mine)
{
	for (unsigned int seen; (seen = turn) != mine;)
		syscall(SYS_futex, &turn, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL,
			1U << mine % THREADS);
}

NOINLINE void pass_turn(void)
{
	unsigned int next = ++turn;
	syscall(SYS_futex, &turn, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, NULL, 1U << next % THREADS);
	KEEP_FRAME();
}

NOINLINE void *player(void *out)
{
	/* Batch threads do not preempt their waker, so that every turn is waited for. */
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	pthread_setname_np(pthread_self(), "player");
	struct thread_time start = thread_time_read();
	for (long i = (struct thread_time *)out - spent; i < count; i += THREADS) {
		await_turn(FIRST_TURN + i);
		spin(1000);
		pass_turn();
	}
	*(struct thread_time *)out = thread_time_since(start);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	double runnable = 0, blocked = 0;

	count = arg(argc, argv, 1, 1000000);
	stay_on_this_cpu();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, player, &spent[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		runnable += spent[i].runnable;
		blocked += spent[i].blocked;
	}
	printf("runnable %.6f blocked %.6f\n", runnable, blocked);
	return 0;
}
