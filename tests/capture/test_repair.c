/* A stop that lands in a wait, which a sampling tick does too seldom for a test to rely on. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "capture/procfs.h"
#include "capture/timer/repair.h"
#include "tests/unit.h"

enum outcome { WAIT_WAS_WHOLE, WAIT_WAS_INTERRUPTED, WAIT_FAILED };

static void do_nothing(int number)
{
}

static enum outcome wait_for_end_of(int fd)
{
	signal(SIGUSR1, do_nothing);
	signal(SIGUSR2, SIG_IGN);
	int epoll_fd = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event);
	if (epoll_wait(epoll_fd, &event, 1, -1) == 1)
		return WAIT_WAS_WHOLE;
	return errno == EINTR ? WAIT_WAS_INTERRUPTED : WAIT_FAILED;
}

static bool is_in_epoll(uint32_t pid, struct procfs_syscall *entry)
{
	struct procfs_stat stat;
	bool is_read = procfs_read_syscall(pid, pid, entry);
	if (!is_read && (errno == EPERM || errno == EACCES || errno == ENOENT))
		skip();
	entry->call.arch = ARCH_HOST;
	return is_read && system_call_kind(&entry->call) == CALL_EPOLL &&
	       procfs_read_stat(pid, pid, &stat) && stat.state == 'S';
}

/* Stops a child in epoll_wait(), sends it a signal unless that is 0, and lets it go on. */
static enum outcome stop_in_epoll(int signal, bool repaired)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		close(ends[1]);
		_exit(wait_for_end_of(ends[0]));
	}
	close(ends[0]);
	struct procfs_syscall seen = { 0 };
	while (!is_in_epoll((uint32_t)child, &seen))
		usleep(1000);

	struct stop stop;
	if (!stop_request(&stop, (uint32_t)child, (uint32_t)child))
		skip();
	while (stop_check(&stop) == STOP_PENDING)
		usleep(1000);
	/* For a thread that is traced, the kernel queues even the signals that it ignores. */
	assert_int_equal(kill(child, signal), 0);
	struct stopped_call call;
	assert_true(stop_find_call(&stop, &call));
	if (repaired)
		assert_null(repair_call(&stop, &call, &seen.call));
	assert_true(stop_release(&stop));

	close(ends[1]);
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

TEST(a_stop_interrupts_epoll_unless_it_is_repaired)
{
	assert_int_equal(stop_in_epoll(0, false), WAIT_WAS_INTERRUPTED);
	assert_int_equal(stop_in_epoll(0, true), WAIT_WAS_WHOLE);
}

TEST(an_ignored_signal_interrupts_nothing)
{
	assert_int_equal(stop_in_epoll(SIGCHLD, true), WAIT_WAS_WHOLE);
	assert_int_equal(stop_in_epoll(SIGUSR2, true), WAIT_WAS_WHOLE);
}

TEST(a_caught_signal_still_interrupts)
{
	assert_int_equal(stop_in_epoll(SIGUSR1, true), WAIT_WAS_INTERRUPTED);
}

RUN_TESTS(cmocka_unit_test(a_stop_interrupts_epoll_unless_it_is_repaired),
	  cmocka_unit_test(an_ignored_signal_interrupts_nothing),
	  cmocka_unit_test(a_caught_signal_still_interrupts))
