#include "run/machine/method_check.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"

#define LOOK_INTERVAL_NS (10 * NS_PER_MS)
/* In the child's CPU time, so that a busy machine does not fail the trial. */
#define PATIENCE_NS (500 * NS_PER_MS)

static _Noreturn void spin(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == parent && clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < PATIENCE_NS)
		for (volatile int i = 0; i < 100000; i++)
			;
	_exit(0);
}

/*
 * Forks a child that waits until `gate` is closed, and then spins. Loading a method may take
 * long, and must not use the child's time up.
 */
static struct error *spinner_start(pid_t *child, int *gate)
{
	int ends[2];
	if (pipe(ends))
		return error_from_errno(errno, "creating a pipe");
	AUTO(fd_close) int waiting_end = ends[0];
	AUTO(fd_close) int closing_end = ends[1];
	pid_t parent = getpid(), pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "starting a process");
	if (pid == 0) {
		char byte;
		fd_close(&closing_end);
		while (read(waiting_end, &byte, 1) < 0 && errno == EINTR)
			;
		spin(parent);
	}
	*child = pid;
	*gate = TAKE_FD(closing_end);
	return NULL;
}

static void spinner_stop(pid_t *child)
{
	/* A method that traces it may have reaped it, and its pid is then no longer ours. */
	if (*child > 0 && waitpid(*child, NULL, WNOHANG) == 0) {
		kill(*child, SIGKILL);
		waitpid(*child, NULL, 0);
	}
}

static void count_sample(void *context, const struct raw_event *event)
{
	*(uint64_t *)context += event->kind == RAW_SAMPLE;
}

struct error *trial_capture(enum capture_method method)
{
	AUTO(spinner_stop) pid_t child = 0;
	AUTO(fd_close) int gate = -1;
	TRY(spinner_start(&child, &gate));

	uint32_t pid = (uint32_t)child;
	uint64_t samples = 0;
	struct capture_options options = { .method = method,
					   .pids = { .items = &pid, .count = 1 } };
	struct raw_sink sink = { count_sample, &samples };
	AUTO(capture_release) struct capture *capture = NULL;
	TRY(capture_create(&options, &sink, &capture));
	TRY(capture_start(capture));
	fd_close(&gate);
	while (!samples && !capture_is_idle(capture)) {
		TRY(capture_run(capture, clock_now_ns() + LOOK_INTERVAL_NS, -1));
		capture_sync(capture);
	}
	capture_stop(capture);
	return samples ? NULL : error_create("it starts, but no sample arrives");
}
