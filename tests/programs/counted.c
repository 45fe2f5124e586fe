/* Uses libhotwait on work whose counts are known. Each mode prints "name value" lines. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <hotwait.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "known_loop.h"

#define NOINLINE __attribute__((noinline))

static void show(const char *name, uint64_t value)
{
	printf("%s %" PRIu64 "\n", name, value);
}

static struct hotwait_counters *open_or_exit(const char *events, int always_use_syscall)
{
	struct hotwait_open_options options = { sizeof(options), always_use_syscall };
	struct hotwait_counters *counters = hotwait_counters_open_with(events, &options);
	if (!counters) {
		fprintf(stderr, "errno %d: %s\n", errno, hotwait_last_error());
		exit(3);
	}
	return counters;
}

static volatile char *map_pages(long count)
{
	size_t size = (size_t)(count + 1) * getpagesize();
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

static NOINLINE void touch(volatile char *pages, long count)
{
	for (long i = 0; i < count; i++)
		pages[i * getpagesize()] = 1;
}

static void count_faults(long count)
{
	struct hotwait_counters *counters = open_or_exit("page-faults,context-switches", 0);
	uint64_t empty[2] = { 0 }, touched[2] = { 0 }, slept[2] = { 0 }, raw[2] = { 0 };
	volatile char *pages = map_pages(count);
	touch(map_pages(1), 1);

	hotwait_counters_start(counters);
	hotwait_counters_stop(counters, empty);
	hotwait_counters_start(counters);
	touch(pages, count);
	hotwait_counters_stop(counters, touched);
	hotwait_counters_start(counters);
	for (int i = 0; i < 5; i++)
		usleep(2000);
	hotwait_counters_stop(counters, slept);
	hotwait_counters_read(counters, raw);

	show("empty", empty[0]);
	show("touched", touched[0]);
	show("switches", slept[1]);
	show("raw", raw[0]);
	show("user_only", hotwait_counters_user_only(counters, 0));
	hotwait_counters_close(counters);
}

static NOINLINE uint64_t count_nothing(struct hotwait_counters *counters, uint64_t *value)
{
	hotwait_counters_start(counters);
	hotwait_counters_stop(counters, value);
	return *value;
}

static NOINLINE uint64_t count_loop(struct hotwait_counters *counters, uint64_t *value, long turns)
{
	hotwait_counters_start(counters);
	known_loop(turns);
	hotwait_counters_stop(counters, value);
	return *value;
}

static void hundred_turns(void *argument)
{
	known_loop(100);
}

static void count_instructions(const char *event, long turns, int always_use_syscall)
{
	struct hotwait_counters *counters = open_or_exit(event, always_use_syscall);
	/* An interrupt only ever adds. */
	uint64_t value, empty = UINT64_MAX, loop = UINT64_MAX;
	for (int i = 0; i < 5; i++) {
		if (count_nothing(counters, &value) < empty)
			empty = value;
		if (count_loop(counters, &value, turns) < loop)
			loop = value;
	}
	struct hotwait_estimate estimate;
	hotwait_measure(counters, hundred_turns, NULL, NULL, &estimate);
	show("direct", hotwait_counters_are_direct(counters));
	show("cost", hotwait_counters_cost(counters, 0));
	show("empty", empty);
	show("loop", loop);
	printf("per_call %f\n", estimate.per_call);
	hotwait_counters_close(counters);
}

static void fault_twice(void *argument)
{
	madvise(argument, 2 * (size_t)getpagesize(), MADV_DONTNEED);
	touch(argument, 2);
}

static void measure_faults(void)
{
	struct hotwait_counters *counters = open_or_exit("page-faults", 0);
	struct hotwait_estimate estimate;
	show("status",
	     -hotwait_measure(counters, fault_twice, (void *)map_pages(2), NULL, &estimate));
	printf("per_call %f\nlow %f\nhigh %f\n", estimate.per_call, estimate.low, estimate.high);
	show("stable", estimate.stable);
	hotwait_counters_close(counters);
}

/* Whether it gets the count of the thread that opened them, or else is refused. */
static void *read_anothers_switches(void *counters)
{
	uint64_t switches = 0;
	show("other_thread", hotwait_counters_read(counters, &switches) || switches >= 10);
	return NULL;
}

static void read_from_another_thread(void)
{
	struct hotwait_counters *counters = open_or_exit("context-switches", 0);
	for (uint64_t switches = 0; !hotwait_counters_read(counters, &switches) && switches < 10;)
		usleep(100);
	pthread_t thread;
	if (!pthread_create(&thread, NULL, read_anothers_switches, counters))
		pthread_join(thread, NULL);
	hotwait_counters_close(counters);
}

static void misuse(void)
{
	uint64_t value;
	struct hotwait_counters *counters = open_or_exit("page-faults", 0);
	show("null_events", !hotwait_counters_open(NULL));
	show("null_counters", -hotwait_counters_start(NULL));
	show("stop_first", -hotwait_counters_stop(counters, &value));
	show("past_the_last", !hotwait_counters_name(counters, 1));
	struct {
		struct hotwait_open_options known;
		long later;
	} newer = { { 0, 1 }, 0 };
	show("no_size", !hotwait_counters_open_with("faults", &newer.known) && errno == EINVAL);
	newer.known.size = sizeof(newer);
	struct hotwait_counters *second = hotwait_counters_open_with("task-clock", &newer.known);
	show("newer_options", second != NULL);
	show("whole_clock", !hotwait_counters_user_only(second, 0));
	hotwait_counters_close(second);
	newer.later = 1;
	show("unknown_option", !hotwait_counters_open_with("faults", &newer.known));
	hotwait_counters_close(NULL);
	hotwait_region_begin(NULL);
	errno = EDOM;
	hotwait_region_begin("kept");
	hotwait_region_end("kept");
	show("errno_kept", errno == EDOM);

	int status = 0;
	if (!fork()) {
		int failed = hotwait_counters_start(counters);
		hotwait_counters_close(counters);
		_exit(-failed);
	}
	wait(&status);
	show("in_child", WIFEXITED(status) ? WEXITSTATUS(status) : 99);
	show("after_child", !hotwait_counters_start(counters));

	setrlimit(RLIMIT_AS, &(struct rlimit){ 0, 0 });
	for (size_t size = 1 << 16; size; size /= 2) {
		for (void *volatile block = malloc(size); block; block = malloc(size))
			continue;
	}
	show("no_memory", !hotwait_counters_open("page-faults") && errno == ENOMEM);
}

static void *touch_in_regions(void *argument)
{
	long count = *(long *)argument;
	volatile char *outer = map_pages(count), *inner = map_pages(2 * count);
	hotwait_region_begin("outer");
	touch(outer, count);
	hotwait_region_begin("inner");
	touch(inner, 2 * count);
	hotwait_region_end("inner");
	hotwait_region_end("outer");
	return NULL;
}

/* Three calls: on the main thread, on another, and in another process. */
static void mark_faults(long count)
{
	touch(map_pages(1), 1);
	hotwait_region_begin("empty");
	hotwait_region_end("empty");
	touch_in_regions(&count);
	pthread_t thread;
	pthread_create(&thread, NULL, touch_in_regions, &count);
	pthread_join(thread, NULL);
	if (!fork()) {
		touch(map_pages(1), 1);
		hotwait_region_begin("child");
		hotwait_region_end("child");
		touch_in_regions(&count);
		_exit(0);
	}
	wait(NULL);
}

static void mark_oddly(void)
{
	hotwait_region_end("never begun");
	hotwait_region_begin("a,\"b\"\033[2J\n");
	hotwait_region_begin("left open");
	hotwait_region_end("a,\"b\"\033[2J\n");
	for (int i = 0; i < 40; i++)
		hotwait_region_begin("deep");
	for (int i = 0; i < 40; i++)
		hotwait_region_end("deep");
	hotwait_region_begin("unfinished");
}

static NOINLINE void mark_loop(long turns)
{
	hotwait_region_begin("loop");
	known_loop(turns);
	hotwait_region_end("loop");
	__asm__ volatile(""); /* a tail call would put the epilogue inside */
}

static uint64_t cpu_time_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static NOINLINE void spin_inside(void)
{
	known_loop(20000);
}

static NOINLINE void spin_outside(void)
{
	known_loop(20001);
}

/* Changes regions far more often than samples come. */
static void mark_time(long milliseconds)
{
	for (uint64_t end_ns = cpu_time_ns() + milliseconds * 1000000; cpu_time_ns() < end_ns;) {
		hotwait_region_begin("work");
		hotwait_region_begin("spin");
		spin_inside();
		hotwait_region_end("spin");
		hotwait_region_end("work");
		spin_outside();
	}
	hotwait_region_begin("nap");
	usleep(100000);
	hotwait_region_end("nap");
}

/* As a daemon does, puts a file of its own under every number. Shows how far that was read. */
static void mark_after_closing(const char *self)
{
	hotwait_region_begin("before");
	hotwait_region_end("before");
	int own = open(self, O_RDONLY);
	for (int fd = 3; fd < own; fd++)
		dup2(own, fd);
	hotwait_region_begin("after");
	hotwait_region_end("after");
	show("offset", (uint64_t)lseek(own, 0, SEEK_CUR));
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (!strcmp(mode, "faults"))
		count_faults(number);
	else if (!strcmp(mode, "instructions"))
		count_instructions(argv[3], number, argc > 4);
	else if (!strcmp(mode, "measure"))
		measure_faults();
	else if (!strcmp(mode, "misuse"))
		misuse();
	else if (!strcmp(mode, "other-thread"))
		read_from_another_thread();
	else if (!strcmp(mode, "open"))
		hotwait_counters_close(open_or_exit(argv[2], 0));
	else if (!strcmp(mode, "region-faults"))
		mark_faults(number);
	else if (!strcmp(mode, "region-oddities"))
		mark_oddly();
	else if (!strcmp(mode, "region-closing"))
		mark_after_closing(argv[0]);
	else if (!strcmp(mode, "region-loop"))
		mark_loop(number);
	else if (!strcmp(mode, "region-time"))
		mark_time(number);
	else
		return 2;
	return 0;
}
