/* Uses the heap in ways whose answers are known. The first argument names one: see main(). */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noipa)) static
#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static void *volatile kept;
static char **words;

static void *map(size_t size, int access)
{
	return mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Blocks of a MiB or more are always sampled, so these figures are exact. */
SITE void by_malloc(void)
{
	kept = malloc(MIB);
}

SITE void by_calloc(void)
{
	kept = calloc(2, MIB);
}

SITE void by_realloc(void)
{
	void *block = kept = realloc(kept = malloc(MIB), 3 * MIB);
	CHECK(!realloc(block, (size_t)-1 / 2));
}

SITE void by_posix_memalign(void)
{
	CHECK(!posix_memalign((void **)&kept, 4096, 4 * MIB));
}

SITE void by_aligned_alloc(void)
{
	kept = aligned_alloc(64, 5 * MIB);
}

SITE void by_memalign(void)
{
	kept = memalign(64, 6 * MIB);
}

SITE void by_mmap(void)
{
	char *block = map(9 * MIB, PROT_READ | PROT_WRITE);
	munmap(block + MIB, 2 * MIB);
	kept = map(100 * MIB, PROT_NONE);
}

SITE void by_mremap(void)
{
	kept = mremap(map(MIB, PROT_READ | PROT_WRITE), MIB, 8 * MIB, MREMAP_MAYMOVE);
}

SITE void briefly(void)
{
	free(kept = malloc(50 * MIB));
	kept = NULL;
}

static void forms(void)
{
	by_malloc();
	by_calloc();
	by_realloc();
	by_posix_memalign();
	by_aligned_alloc();
	by_memalign();
	by_mmap();
	briefly();
	by_mremap();
}

#define HANDED_BLOCKS 100000
static void *handed[2][HANDED_BLOCKS];
static pthread_barrier_t barrier;

SITE void *hand_over(void *second)
{
	for (int i = 0; i < HANDED_BLOCKS; i++)
		handed[!!second][i] = malloc(200);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < HANDED_BLOCKS; i++)
		free(handed[!second][i]);
	return NULL;
}

static void threads(void)
{
	pthread_t other;
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&other, NULL, hand_over, &other);
	hand_over(NULL);
	pthread_join(other, NULL);
	puts("done");
}

static void family(void)
{
	by_malloc();
	if (!fork()) {
		free(kept);
		by_calloc();
		execl(words[0], words[0], "killed", NULL);
	}
	wait(NULL);
}

static void killed(void)
{
	by_memalign();
	raise(SIGKILL);
}

static void await_input(void)
{
	char byte;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

static void endless(void)
{
	by_memalign();
	await_input();
}

SITE void build_table(void)
{
	for (int i = 0; i < 200; i++)
		kept = malloc(MIB);
}

SITE void drip(void)
{
	kept = malloc(MIB);
}

SITE void renew_cache(int turn)
{
	static void *entries[8];
	free(entries[turn % 8]);
	entries[turn % 8] = malloc(16 * MIB);
}

static void serve(void)
{
	build_table();
	for (int turn = 0; turn < 80; turn++) {
		renew_cache(turn);
		if (words[2])
			drip();
		usleep(words[2] ? 8000 : 2000);
	}
}

/* More sampled blocks than the ring has room to tell of. It starts while the recorder is stopped.
 */
static void flood(void)
{
	static void *blocks[1000];
	for (int i = 0; i < 1000; i++)
		blocks[i] = malloc(MIB);
	kept = map(4096, PROT_READ | PROT_WRITE);
	await_input();
	for (int i = 0; i < 1100000; i++)
		munmap(kept, 0);
	for (int i = 0; i < 1000; i++)
		free(blocks[i]);
	munmap(kept, 4096);
	await_input();
}

/* It goes on once the recorder has gone. */
static void orphan(void)
{
	await_input();
	forms();
	execl("/bin/sh", "sh", "-c", "/bin/echo quiet", NULL);
}

/* The shim never hears of this memory. */
static void hidden(void)
{
	char *block = sbrk(64 * MIB);
	memset(block, 1, 64 * MIB);
	await_input();
	briefly();
}

static void map_in_handler(int number)
{
	int before = errno;
	munmap(map(4096, PROT_READ | PROT_WRITE), 4096);
	CHECK(errno == before);
}

static void signals(void)
{
	stack_t stack = { .ss_sp = malloc(65536), .ss_size = 65536 };
	sigaltstack(&stack, NULL);
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_handler = map_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	for (int i = 0; i < 300000; i++) {
		errno = EDOM;
		kept = malloc(4000);
		free(kept);
		CHECK(errno == EDOM);
	}
	signal(SIGALRM, SIG_IGN);
	free(stack.ss_sp);
}

SITE void hot_loop(void)
{
	for (int i = 0; i < 1000000; i++)
		free(kept = malloc(100000));
}

SITE void small_table(void)
{
	for (int i = 0; i < 10000; i++)
		kept = malloc(1000);
}

static void hot(void)
{
	hot_loop();
	by_memalign();
	small_table();
}

/* For the benchmark: four threads that do nothing but allocate, some frames deep. */
SITE void descend(int depth, void **slots, unsigned int *seed)
{
	if (depth) {
		descend(depth - 1, slots, seed);
		__asm__ volatile("");
		return;
	}
	for (int i = 0; i < 64; i++) {
		*seed = *seed * 1664525 + 1013904223;
		void **slot = &slots[*seed >> 22];
		size_t size = 16 + (*seed >> 12 & 511);
		free(*slot);
		*slot = memset(malloc(size), 0, 16);
	}
}

static void *churn_thread(void *unused)
{
	void *slots[1024] = { 0 };
	unsigned int seed = 1;
	for (long i = atol(words[2]) / 64; i > 0; i--)
		descend(20, slots, &seed);
	for (int i = 0; i < 1024; i++)
		free(slots[i]);
	return NULL;
}

/* churn ALLOCATIONS [LAPS]: each of four threads makes that many in a lap. */
static void churn(void)
{
	for (long laps = words[3] ? atol(words[3]) : 1; laps > 0; laps--) {
		struct timespec start, end;
		clock_gettime(CLOCK_MONOTONIC, &start);
		pthread_t all[4];
		for (int i = 0; i < 4; i++)
			pthread_create(&all[i], NULL, churn_thread, NULL);
		for (int i = 0; i < 4; i++)
			pthread_join(all[i], NULL);
		clock_gettime(CLOCK_MONOTONIC, &end);
		if (words[3])
			printf("lap %f\n",
			       end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
	}
}

#ifdef OWN_ALLOCATOR
/* It never frees, and the C library's allocator would abort on its blocks. */
__attribute__((noipa)) void *malloc(size_t size)
{
	char *block = sbrk((size + 31) & ~(size_t)15);
	return memset(block, 0xff, 16) + 16;
}

void *realloc(void *block, size_t size)
{
	return malloc(size);
}

void free(void *block)
{
}
#endif

static void array(void)
{
	kept = reallocarray(kept = malloc(8), 3, 8);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "forms", forms },	{ "threads", threads }, { "family", family },
		{ "killed", killed },	{ "endless", endless }, { "serve", serve },
		{ "flood", flood },	{ "orphan", orphan },	{ "hidden", hidden },
		{ "signals", signals }, { "hot", hot },		{ "churn", churn },
		{ "array", array },
	};
	words = arguments;
	for (size_t i = 0; count > 1 && i < sizeof(ways) / sizeof(*ways); i++)
		if (!strcmp(words[1], ways[i].name))
			return ways[i].run(), 0;
	return 2;
}
