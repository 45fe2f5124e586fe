/*
 * Starts the command that is to be measured, and holds it just before its exec so that events can
 * be opened on it. It stays in our process group, and once released it outlives us.
 */
#ifndef CAPTURE_TARGET_H
#define CAPTURE_TARGET_H

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

#define TARGET_NOT_RUNNABLE 126
#define TARGET_NOT_FOUND 127

/* What we were started with, and so what a target must be started with. */
struct target_origin {
	sigset_t blocked, ignored;
	struct rlimit descriptors, locked_memory;
};

/* Call it before touching signals, and before capture_create(), which may raise limits. */
void target_origin_save(struct target_origin *origin);

struct target_options {
	char *const *argv; /* ends with NULL; argv[0] is looked for in PATH */
	char *const *environment; /* "NAME=value" to add, ending with NULL; or NULL */
	const struct target_origin *origin; /* NULL: as we are now */
	int stdin_fd, stdout_fd, stderr_fd; /* borrowed; 0 leaves ours in place */
	/*
	 * Makes us the parent of its orphans, which Yama then lets us look at. capture_run() reaps
	 * them; without a capture, call target_reap_orphans().
	 */
	bool adopt_orphans;
	/* From capture_stagger_ns(). The time that this takes is in none of the results. */
	uint64_t stagger_ns;
	bool times_exit; /* a thread notes the moment of its exit, however busy we are */
	bool measures_memory; /* without it, `ru_maxrss` is at least our own */
};

struct target_result {
	int exit_status; /* as a shell gives it: 128 + `signal`, if there was one */
	int signal;
	uint64_t started_ns; /* just before the exec */
	uint64_t ended_ns; /* when target_wait() saw the end */
	struct rusage usage; /* from the exec on, with the children that it waited for */
};

static inline uint64_t target_wall_ns(const struct target_result *result)
{
	return elapsed_ns(result->started_ns, result->ended_ns);
}

static inline uint64_t target_cpu_ns(const struct target_result *result)
{
	return timeval_ns(result->usage.ru_utime) + timeval_ns(result->usage.ru_stime);
}

static inline uint64_t target_switches(const struct target_result *result)
{
	return (uint64_t)result->usage.ru_nvcsw + (uint64_t)result->usage.ru_nivcsw;
}

struct target;

/* Borrows what `options` points to, but for `origin`, until target_run() has returned. */
struct error *target_create(const struct target_options *options, struct target **out);
/* Ends a target that was never released. One that runs is left running. */
void target_destroy(struct target *target);
DEFINE_RELEASE(target)

pid_t target_pid(const struct target *target);

/*
 * Lets it exec, and returns when it has. Where the exec fails, target_wait() still works, and gives
 * TARGET_NOT_FOUND or TARGET_NOT_RUNNABLE.
 */
struct error *target_run(struct target *target);
/* When its exec began. Valid after target_run(). */
uint64_t target_started_ns(const struct target *target);

/* Readable from its exit on. Borrowed. It stays a zombie, and in /proc, until target_wait(). */
int target_exit_fd(const struct target *target);
bool target_has_exited(const struct target *target);
/*
 * Asks it to end, and kills it if it has not after two seconds. Then the same for the descendants
 * that it left behind, but for daemons: orphans with a session of their own.
 */
void target_terminate(const struct target *target);
/* Names a later child of our own, which target_terminate() would take for one of its orphans. */
void target_spare(struct target *target, pid_t helper);

/* Blocks until it has exited, and reaps it. */
struct error *target_wait(struct target *target, struct target_result *out);

/* Reaps our children that have exited, but for `spared`. */
void target_reap_orphans(pid_t spared);

#endif
