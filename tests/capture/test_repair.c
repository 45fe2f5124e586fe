/* A stop that lands in a wait, which a sampling tick does too seldom for a test to rely on. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/user.h>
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

struct waiter {
	int pipe_fd; /* it waits until this is closed */
	struct procfs_syscall seen;
	struct stop stop;
};

static struct waiter stop_waiter(void)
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
	struct waiter waiter = { ends[1] };
	while (!is_in_epoll((uint32_t)child, &waiter.seen))
		usleep(1000);

	if (!stop_request(&waiter.stop, (uint32_t)child, (uint32_t)child))
		skip();
	while (stop_check(&waiter.stop) == STOP_PENDING)
		usleep(1000);
	return waiter;
}

static enum outcome release_waiter(const struct waiter *waiter)
{
	assert_true(stop_release(&waiter->stop));
	close(waiter->pipe_fd);
	int status;
	assert_int_equal(waitpid((pid_t)waiter->stop.pid, &status, 0), waiter->stop.pid);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

/* Stops a child in epoll_wait(), sends it a signal unless that is 0, and lets it go on. */
static enum outcome stop_in_epoll(int signal, bool repaired)
{
	struct waiter waiter = stop_waiter();
	/* For a thread that is traced, the kernel queues even the signals that it ignores. */
	assert_int_equal(kill((pid_t)waiter.stop.pid, signal), 0);
	struct stopped_call call;
	assert_true(stop_find_call(&waiter.stop, &call));
	if (repaired)
		assert_null(repair_call(&waiter.stop, &call, &waiter.seen.call));
	return release_waiter(&waiter);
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

/* The kernel does this to the registers after one stop, and the next can come before they run. */
TEST(a_call_that_is_about_to_restart_has_no_result)
{
#ifdef __x86_64__
	struct waiter waiter = stop_waiter();
	struct user_regs_struct registers;
	assert_int_equal(ptrace(PTRACE_GETREGS, (pid_t)waiter.stop.tid, NULL, &registers), 0);
	registers.rax = registers.orig_rax;
	registers.rip -= 2;
	assert_int_equal(ptrace(PTRACE_SETREGS, (pid_t)waiter.stop.tid, NULL, &registers), 0);
	assert_int_equal(stop_check(&waiter.stop), STOP_STOPPED);
	struct stopped_call call;
	bool has_result = stop_find_call(&waiter.stop, &call);
	assert_int_equal(release_waiter(&waiter), WAIT_WAS_WHOLE);
	assert_false(has_result);
#else
	puts("the registers are those of x86-64");
	skip();
#endif
}

RUN_TESTS(cmocka_unit_test(a_stop_interrupts_epoll_unless_it_is_repaired),
	  cmocka_unit_test(an_ignored_signal_interrupts_nothing),
	  cmocka_unit_test(a_caught_signal_still_interrupts),
	  cmocka_unit_test(a_call_that_is_about_to_restart_has_no_result))
