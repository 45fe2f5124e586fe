/*
 * What a generated program needs to log its own truth. The log is the program's standard input, a
 * file in memory that all its processes map. Writing to it takes no lock. log.py reads it.
 */
#pragma once

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ORACLE_MAX_DEPTH 38
#define ORACLE_MAX_RESOURCES 128

/* The generated functions that a thread is in, root first. */
struct oracle_stack {
	uint16_t depth;
	uint16_t functions[ORACLE_MAX_DEPTH];
};

/* A thread or a process, as its creator knows it. Its life is a number that the log knows it by. */
struct oracle_task {
	uint32_t life;
	pid_t pid;
	pthread_t thread;
	void (*body)(void);
};

/* A resource's place in the memory that the processes share. */
struct oracle_slot {
	union {
		pthread_mutex_t mutex;
		pthread_rwlock_t rwlock;
		pthread_cond_t cond;
		pthread_barrier_t barrier;
		sem_t semaphore;
		int fds[2];
	};
	int tokens;
};

extern __thread struct oracle_stack oracle_stack;
extern struct oracle_slot *oracle_slots;
extern struct oracle_task oracle_leader;

/* The generated program defines these. An image is what the process runs between two execs. */
void oracle_create_resources(bool is_first_image);
extern void (*const oracle_images[])(void);

#define ENTER(function) (oracle_stack.functions[oracle_stack.depth++] = (function))
#define LEAVE() (oracle_stack.depth--)
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define CHECK(condition) ((condition) ? (void)0 : oracle_fail(#condition))
#define RETRY(call)        \
	while ((call) < 0) \
	CHECK(errno == EINTR)

/* Computes for roughly this long, without leaving the function. */
#define BURN(ns)                                         \
	for (uint32_t i = 0, x = 1; i < (ns); i++) {     \
		x = x * x + 1;                           \
		__asm__ volatile("" : "+r"(x), "+r"(i)); \
	}

void oracle_fail(const char *what);

/* These bracket a step. The value is the address of its resource, or the life of its task. */
void oracle_begin(void);
void oracle_end(uint64_t value);

void oracle_spawn(struct oracle_task *task, void (*body)(void));
/* Returns true in the child. */
bool oracle_fork(struct oracle_task *task);
/* Waits until the process has stopped or ended, and returns whether it has stopped. */
bool oracle_await_stop(const struct oracle_task *task);
void oracle_reap(const struct oracle_task *task);
void oracle_exec(int image);
void oracle_exit(void);

void oracle_read_zeros(int blocks);
/* The time that a call which should never time out is given. */
const struct timespec *oracle_deadline(void);

void oracle_mutex_init(pthread_mutex_t *mutex, int is_shared, int type, int protocol);
void oracle_rwlock_init(pthread_rwlock_t *rwlock, int is_shared);
void oracle_cond_init(pthread_cond_t *cond, int is_shared);
void oracle_barrier_init(pthread_barrier_t *barrier, int is_shared, unsigned count);
