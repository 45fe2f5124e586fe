/* The timer method: needs only the right to trace the target. */
#include "capture/method.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/random.h"
#include "capture/inspection.h"
#include "capture/timer/sampler.h"

#define DEFAULT_FREQUENCY 499
#define MAX_FREQUENCY 5000
/* Threads that have been in one wait for this long take turns to be looked at. */
#define QUIET_AFTER_NS (50 * NS_PER_MS)
#define QUIET_PER_POLL 32
#define SEARCH_INTERVAL_NS (8 * NS_PER_MS)
/* Between polls we rest at least this many times as long as the last one took. */
#define REST_FACTOR 2
#define MAX_REST_NS (50 * NS_PER_MS)
/* If we queued for longer than this, we may have had to wait until the target gave up its CPU. */
#define LATE_NS (20 * NS_PER_US)
#define JUST_NOW_NS (250 * NS_PER_US)

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

struct timer_capture {
	struct method method;
	const struct capture_options *options;
	struct raw_event_type type;
	uint64_t period_ns, poll_ns, search_ns;
	uint64_t gap_ns; /* planned from the last poll to the one at `poll_ns` */
	size_t quiet_turn;
	struct task_files own_files, other_files;
	uint64_t queued_ns; /* our own runnable time, before this step's sleep */
	struct random random;
	struct task_set task_set;
	struct inspector inspector;
	struct sampler sampler;
	int epoll_fd, timer_fd, sample_fd;
	bool blocks_sigchld;
};

static struct timer_capture *timer_of(const struct method *method)
{
	return CONTAINER_OF(method, struct timer_capture, method);
}

static struct error *check_request(const struct capture_options *options)
{
	if (capture_is_system_wide(options))
		return error_advise(error_usage("the timer method cannot watch a whole system"),
				    "name processes with -p, or use --capture perf");
	if (options->sample_type || options->branch_type || options->call_graph == CALL_GRAPH_LBR ||
	    (options->levels && *options->levels == 'k'))
		return error_advise(error_usage("the timer method has no data addresses, weights, "
						"branches or samples of the kernel"),
				    "use --capture perf");
	vector_for_each(name, &options->events)
		if (!text_equal(*name, "cpu-clock") && !text_equal(*name, "task-clock"))
			return error_advise(
				error_usage("the timer method cannot sample on %s", *name),
				"leave -e out, or use --capture perf");
	return NULL;
}

static struct error *refusal(uint32_t tid)
{
	struct error *err = tid ? error_create("this user may not trace %" PRIu32, tid) :
				  error_create("this user may not trace its own children");
	if (file_read_number(YAMA_SCOPE, 0) > 0)
		return error_advise(err, "%s, or: %ssysctl kernel.yama.ptrace_scope=0",
				    PRIVILEGE_REMEDY("SYS_PTRACE"), privilege_sudo());
	return error_advise(err, "%sin a container, add --cap-add SYS_PTRACE",
			    geteuid() ? "run as root; " : "");
}

/*
 * Reading this file takes the same right as tracing does, and disturbs nothing. A thread that is
 * exiting is no evidence, since its files then belong to root.
 */
static bool is_denied(uint32_t pid, uint32_t tid)
{
	struct procfs_syscall entry;
	struct procfs_stat stat;
	return !procfs_read_syscall(pid, tid, &entry) && (errno == EPERM || errno == EACCES) &&
	       procfs_read_stat(pid, tid, &stat) && !stat.exiting;
}

static bool is_process_denied(uint32_t pid)
{
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(pid, &tids);
	vector_for_each(tid, &tids)
		if (is_denied(pid, *tid))
			return true;
	return false;
}

static struct error *check_access(const struct capture_options *options)
{
	/* There is no task 0: any other answer is a seccomp filter's. */
	ptrace(PTRACE_INTERRUPT, 0, NULL, NULL);
	if (errno != ESRCH || file_read_number(YAMA_SCOPE, 0) > (geteuid() == 0 ? 2 : 1))
		return refusal(0);
	vector_for_each(pid, &options->pids)
		if (is_process_denied(*pid))
			return refusal(*pid);
	vector_for_each(tid, &options->tids)
		if (is_denied(procfs_process_of(*tid), *tid))
			return refusal(*tid);
	struct raw_totals own;
	if (!procfs_read_schedstat((uint32_t)getpid(), (uint32_t)getpid(), &own) || !own.switches)
		return error_advise(
			error_create("/proc/self/schedstat gives no times"),
			"the timer method needs /proc, and a kernel with CONFIG_SCHED_INFO");
	return NULL;
}

static sigset_t only_sigchld(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return set;
}

/* A timerfd has no slack, which would draw our polls to the moments when the target wakes. */
static struct error *open_wakers(struct timer_capture *timer)
{
	timer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	timer->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	timer->sample_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	struct epoll_event readable = { .events = EPOLLIN };
	if (timer->epoll_fd < 0 || timer->timer_fd < 0 || timer->sample_fd < 0 ||
	    epoll_ctl(timer->epoll_fd, EPOLL_CTL_ADD, timer->timer_fd, &readable) != 0 ||
	    epoll_ctl(timer->epoll_fd, EPOLL_CTL_ADD, timer->sample_fd, &readable) != 0)
		return error_from_errno(errno, "setting a timer");
	timer->sampler = (struct sampler){ &timer->task_set, timer->period_ns, timer->sample_fd };
	return NULL;
}

static void timer_destroy(struct method *method)
{
	struct timer_capture *timer = timer_of(method);
	sampler_deinit(&timer->sampler);
	task_files_deinit(&timer->own_files);
	task_files_deinit(&timer->other_files);
	task_set_deinit(&timer->task_set);
	inspector_deinit(&timer->inspector);
	fd_close(&timer->epoll_fd);
	fd_close(&timer->timer_fd);
	fd_close(&timer->sample_fd);
	sigset_t sigchld = only_sigchld();
	if (timer->blocks_sigchld)
		pthread_sigmask(SIG_UNBLOCK, &sigchld, NULL);
	free(timer);
}

static uint64_t choose_frequency(const struct capture_options *options)
{
	uint64_t asked = options->period ? MAX(NS_PER_S / options->period, 1) : options->frequency;
	return asked ? MIN(asked, MAX_FREQUENCY) : DEFAULT_FREQUENCY;
}

static struct error *timer_method_create(const struct capture_options *options,
					 const struct raw_sink *sink, struct method **out)
{
	TRY(check_request(options));
	TRY(check_access(options));
	struct timer_capture *timer = NEW(struct timer_capture);
	timer->options = options;
	/* Blocked threads are looked at as often as asked, but running ones only at ticks. */
	uint64_t frequency = choose_frequency(options);
	timer->type = (struct raw_event_type){ "cpu-clock", RAW_UNIT_NS,
					       MIN(frequency, NS_PER_S / tick_period_ns()) };
	timer->period_ns = options->idle ? CAPTURE_IDLE_PERIOD : NS_PER_S / frequency;
	timer->gap_ns = timer->period_ns;
	timer->random.state = clock_now_ns();
	timer->method.source = (struct raw_source){
		.method = "timer",
		.events = &timer->type,
		.event_count = 1,
		.stacks = options->call_graph != CALL_GRAPH_NONE,
		.waits = !options->no_waits,
		.polls_tasks = true,
		.attached = capture_is_attached(options),
	};
	task_set_init(&timer->task_set, options, sink);
	inspector_init(&timer->inspector, options, sink);
	struct error *err = open_wakers(timer);
	if (err)
		timer_destroy(&timer->method);
	else
		*out = &timer->method;
	return err;
}

static bool has_run_since(const struct raw_totals *before, const struct raw_totals *now)
{
	return now->switches != before->switches || now->running_ns != before->running_ns;
}

static uint64_t own_runnable_ns(struct timer_capture *timer)
{
	struct raw_totals own = { 0 };
	task_files_select(&timer->own_files, (uint32_t)getpid(), (uint32_t)gettid());
	task_files_read_schedstat(&timer->own_files, &own);
	return own.runnable_ns;
}

static void look_at_wait(struct timer_capture *timer, struct task_set_thread *thread)
{
	struct account *account = &thread->account;
	struct raw_inspection inspection = { .cause.reason = REASON_OTHER };
	enum look look = LOOK_DENIED;
	if (!timer->options->no_waits)
		look = inspector_inspect(&timer->inspector, account->pid, thread->tid,
					 thread->process->arch, &inspection);
	struct raw_totals after;
	if (look == LOOK_RUNNING || look == LOOK_GONE ||
	    !procfs_read_schedstat(account->pid, thread->tid, &after) ||
	    sampler_has_stopped(&timer->sampler, thread->tid))
		return;
	thread->settled = account->read;
	thread->quiet_since_ns = account->read_ns;
	thread->steady_samples = 0;
	if (timer->options->no_waits) {
		account_still_blocked(account, true);
		return;
	}
	struct procfs_status status = { .sleeps = thread->sleeps };
	if (procfs_read_status(account->pid, thread->tid, &status))
		task_set_refresh_maps(&timer->task_set, thread, &status);
	account->is_late |= own_runnable_ns(timer) > timer->queued_ns + LATE_NS;
	thread->owner_address = inspection.cause.owner_address;
	uint32_t peer = inspection.cause.resource.peer_pid;
	if (peer)
		task_set_seek(&timer->task_set, peer);
	/*
	 * The time that is known is that of the wait before. Only a lock's waits are alike enough,
	 * and not in who holds it.
	 */
	bool has_moved_on = has_run_since(&account->read, &after);
	if (has_moved_on && !wait_reason_is_lock(inspection.cause.reason))
		inspection = (struct raw_inspection){ .cause.reason = REASON_OTHER };
	if (has_moved_on)
		inspection.cause.owner_tid = 0;
	account_new_wait(account, &inspection, has_moved_on,
			 elapsed_ns(thread->sleeps, status.sleeps));
	thread->sleeps = status.sleeps;
}

/* For a runnable thread: whether it has a CPU, or had until we took it. True if that is unknown. */
static bool is_running(struct timer_capture *timer, const struct task_set_thread *thread)
{
	task_files_select(&timer->other_files, thread->process->pid, thread->tid);
	struct last_switch its = task_files_read_last_switch(&timer->other_files);
	/* The one count is of its arrivals on a CPU, and the other of its departures. */
	return thread->account.read.switches > its.departures ||
	       ((int)thread->cpu == sched_getcpu() &&
		its.stamp + JUST_NOW_NS > task_files_read_last_switch(&timer->own_files).stamp);
}

static void visit(struct timer_capture *timer, struct task_set_thread *thread)
{
	struct account *account = &thread->account;
	if (thread->gone)
		return;
	const struct raw_totals before = account->read;
	uint64_t before_ns = account->read_ns;
	if (!account_read(account)) {
		task_set_lose_thread(&timer->task_set, thread);
		return;
	}
	/* Another thread has called exec, and taken this one's id. */
	if (account->read.running_ns < before.running_ns) {
		thread->settled = (struct raw_totals){ 0 };
		thread->weighed_ns = account->read.running_ns;
	}
	bool has_run = has_run_since(&thread->settled, &account->read);
	bool is_quiet = thread->quiet_since_ns && !has_run;
	if (is_quiet && thread->owner_address) {
		struct raw_event owner =
			inspector_read_owner(account->pid, thread->tid, thread->owner_address);
		raw_deliver(account->sink, &owner);
	}
	if (is_quiet && account->read_ns >= thread->quiet_since_ns + QUIET_AFTER_NS &&
	    account->read_ns < account->blocked_at_ns + QUIET_AFTER_NS) {
		account_still_blocked(account, false);
		return;
	}
	struct procfs_stat stat;
	if (!procfs_read_stat(account->pid, thread->tid, &stat))
		return;
	if (!is_quiet) {
		thread->quiet_since_ns = 0;
		task_set_update(&timer->task_set, thread, &stat);
	}

	if (procfs_stat_is_dead(&stat)) {
		/* A zombie stays in /proc, but all that is known to be its time is what it has
		 * used. */
		struct raw_totals used = procfs_totals_since(&before, &account->read);
		account->read_ns =
			MIN(account->read_ns, before_ns + used.running_ns + used.runnable_ns);
		task_set_lose_thread(&timer->task_set, thread);
	} else if (stat.state != 'R' && is_quiet) {
		account_still_blocked(account, true);
	} else if (stat.state != 'R') {
		look_at_wait(timer, thread);
	} else if (thread->lockstep && is_running(timer, thread)) {
		sampler_check_step(thread);
	}
}

static bool has_long_been_quiet(const struct task_set_thread *thread, uint64_t now_ns)
{
	return thread->quiet_since_ns && now_ns >= thread->quiet_since_ns + QUIET_AFTER_NS;
}

/* Threads that are found on the way are appended, and so are visited too. */
static void visit_all(struct timer_capture *timer, bool is_poll)
{
	struct task_set *task_set = &timer->task_set;
	uint64_t now_ns = clock_now_ns();
	if (now_ns >= timer->search_ns || !is_poll) {
		task_set_search(task_set);
		timer->search_ns = now_ns + SEARCH_INTERVAL_NS;
	}
	size_t turns = task_set->threads.count / QUIET_PER_POLL + 1;
	timer->quiet_turn++;
	for (size_t i = 0; i < task_set->threads.count; i++) {
		struct task_set_thread *thread = task_set->threads.items[i];
		bool takes_turns = has_long_been_quiet(thread, now_ns);
		if (is_poll && takes_turns && (i + timer->quiet_turn) % turns)
			continue;
		thread->account.look_ns = timer->gap_ns * (takes_turns ? turns : 1);
		thread->account.is_late = !is_poll;
		visit(timer, thread);
	}
	task_set_tidy(task_set);
	task_set->since_ns = now_ns;
}

static void set_next_poll(struct timer_capture *timer, uint64_t time_ns)
{
	timer->poll_ns = time_ns;
	struct itimerspec when = { .it_value = timespec_from_ns(time_ns) };
	timerfd_settime(timer->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* Polls fall at random, so that they cannot keep step with the program. */
static void poll_threads(struct timer_capture *timer)
{
	uint64_t start_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	visit_all(timer, true);
	sampler_update(&timer->sampler);
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	uint64_t gap_ns = timer->period_ns / 2 + random_below(&timer->random, timer->period_ns);
	uint64_t rest_ns = timer->task_set.threads.count > QUIET_PER_POLL ?
				   MIN(cost_ns * REST_FACTOR, MAX_REST_NS) :
				   0;
	timer->gap_ns = MAX(gap_ns, cost_ns + rest_ns);
	set_next_poll(timer, MAX(start_ns + gap_ns, clock_now_ns() + MAX(rest_ns, gap_ns / 4)));
}

static struct error *timer_start(struct method *method)
{
	struct timer_capture *timer = timer_of(method);
	/* Each stop raises SIGCHLD, which need not wake us. */
	sigset_t sigchld = only_sigchld(), before;
	pthread_sigmask(SIG_BLOCK, &sigchld, &before);
	timer->blocks_sigchld = !sigismember(&before, SIGCHLD);
	if (method->source.attached) {
		task_set_attach(&timer->task_set);
		poll_threads(timer);
	}
	return NULL;
}

static struct error *timer_watch(struct method *method, pid_t child)
{
	struct timer_capture *timer = timer_of(method);
	task_set_launch(&timer->task_set, (uint32_t)child);
	sampler_expect_launch(&timer->sampler);
	set_next_poll(timer, clock_now_ns() + random_below(&timer->random, timer->period_ns));
	return NULL;
}

static struct error *timer_step(struct method *method, uint64_t deadline_ns, int wake_fd,
				bool *woken)
{
	struct timer_capture *timer = timer_of(method);
	timer->queued_ns = own_runnable_ns(timer);
	*woken = capture_poll(timer->epoll_fd, wake_fd, deadline_ns);
	eventfd_read(timer->sample_fd, &(eventfd_t){ 0 });
	sampler_deliver(&timer->sampler);
	if (clock_now_ns() >= timer->poll_ns)
		poll_threads(timer);
	return NULL;
}

static bool timer_is_idle(const struct method *method)
{
	return !timer_of(method)->task_set.named_count;
}

static void timer_sync(struct method *method)
{
	struct timer_capture *timer = timer_of(method);
	sampler_deliver(&timer->sampler);
	task_set_forget_dead_strangers(&timer->task_set);
	visit_all(timer, false);
	vector_for_each(thread, &timer->task_set.threads)
		if (!(*thread)->gone && !(*thread)->process->before_exec)
			account_sync(&(*thread)->account);
}

static void timer_stop(struct method *method)
{
	struct timer_capture *timer = timer_of(method);
	set_next_poll(timer, 0);
	sampler_deinit(&timer->sampler);
}

const struct method_ops timer_method = {
	.id = CAPTURE_TIMER,
	.create = timer_method_create,
	.destroy = timer_destroy,
	.start = timer_start,
	.watch = timer_watch,
	.step = timer_step,
	.is_idle = timer_is_idle,
	.sync = timer_sync,
	.stop = timer_stop,
};
