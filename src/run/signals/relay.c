#include "run/signals/relay.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/clock.h"

/*
 * How long a signal waits to see whether it also goes to the group. timeout(1) signals its child
 * and then the group, and a service manager signals each process in turn.
 */
#define GRACE_NS (10 * NS_PER_MS)
/* SIGCHLD belongs to the capture, so the target's stops are polled for. */
#define REQUESTED_STOP_CHECK_NS (10 * NS_PER_MS)
#define STOP_CHECK_NS (100 * NS_PER_MS)

struct error *relay_init(struct relay *relay, const sigset_t *signals, const sigset_t *ignored)
{
	*relay = (struct relay){ *signals, *ignored, .parent = getppid(), .witness.fd = -1,
				 .job.terminal_fd = -1 };
	relay->signal_fd = signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (relay->signal_fd < 0)
		return error_from_errno(errno, "watching for signals");
	if (sigismember(signals, SIGTSTP))
		job_control_init(&relay->job);
	return NULL;
}

static void send_like(const struct signalfd_siginfo *info, pid_t receiver)
{
	if (info->ssi_code == SI_QUEUE)
		sigqueue(receiver, (int)info->ssi_signo,
			 (union sigval){ .sival_ptr = (void *)(uintptr_t)info->ssi_ptr });
	else
		kill(receiver, (int)info->ssi_signo);
}

/* What the target sends to its parent, as a server does when it is ready, is for ours. */
static void pass_up(const struct relay *relay, const struct arrival *arrival)
{
	if (arrival->to_us && !arrival->to_group && relay->target &&
	    arrival->info.ssi_pid == (uint32_t)relay->target && relay->parent &&
	    relay->parent == getppid())
		send_like(&arrival->info, relay->parent);
}

static void part_from_target(struct relay *relay)
{
	relay_collect(relay);
	vector_for_each(arrival, &relay->arrivals)
		pass_up(relay, arrival);
	relay->arrivals.count = 0;
	job_control_reclaim(&relay->job, relay->target);
}

void relay_deinit(struct relay *relay)
{
	if (relay->target)
		part_from_target(relay);
	witness_deinit(&relay->witness);
	job_control_deinit(&relay->job);
	vector_deinit(&relay->arrivals);
	fd_close(&relay->signal_fd);
}

/* A script's background job has SIGINT ignored, and is still ended by it. Not so under nohup. */
static bool is_interrupt(const struct relay *relay, int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGQUIT ||
	       (number == SIGHUP && !sigismember(&relay->ignored, SIGHUP));
}

static bool is_fatal(const struct relay *relay, int number)
{
	return !signal_is_stop(number) && number != SIGCONT && number != SIGWINCH &&
	       number != SIGURG && !sigismember(&relay->ignored, number);
}

/* What our own writes, limits and witness raise is none of the target's business. */
static bool is_our_own(const struct relay *relay, const struct signalfd_siginfo *info)
{
	if (info->ssi_code == SI_KERNEL)
		return info->ssi_signo == SIGXCPU;
	return info->ssi_pid == (uint32_t)getpid() ||
	       (relay->witness.pid && info->ssi_pid == (uint32_t)relay->witness.pid);
}

/* As in the kernel, SIGCONT discards a stop signal that is still pending, and the reverse. */
static void discard_opposites(struct relay *relay, int number)
{
	vector_for_each(arrival, &relay->arrivals) {
		int other = (int)arrival->info.ssi_signo;
		if ((number == SIGCONT && signal_is_stop(other)) ||
		    (other == SIGCONT && signal_is_stop(number)))
			arrival->to_us = arrival->to_group = false;
	}
}

static bool is_same_sending(const struct signalfd_siginfo *a, const struct signalfd_siginfo *b)
{
	return a->ssi_signo == b->ssi_signo && a->ssi_pid == b->ssi_pid &&
	       a->ssi_code == b->ssi_code && a->ssi_ptr == b->ssi_ptr;
}

static void add_ours(struct relay *relay, const struct signalfd_siginfo *info)
{
	vector_for_each(arrival, &relay->arrivals) {
		if (arrival->to_group && !arrival->to_us && is_same_sending(&arrival->info, info)) {
			arrival->to_us = true;
			return;
		}
	}
	/* Without a witness, only the terminal's signals are known to go to the group. */
	bool to_group = relay->target && relay->witness.fd < 0 && info->ssi_code == SI_KERNEL;
	vector_push(&relay->arrivals, { *info, clock_now_ns() + GRACE_NS, true, to_group });
}

/*
 * Real-time signals queue. Several of any other kind may have merged on their way to the witness.
 */
static void add_witnessed(struct relay *relay, const struct signalfd_siginfo *info)
{
	bool matched = false;
	vector_for_each(arrival, &relay->arrivals) {
		if (!arrival->to_us || arrival->to_group || !is_same_sending(&arrival->info, info))
			continue;
		arrival->to_group = true;
		arrival->to_us = !matched;
		matched = true;
		if ((int)info->ssi_signo >= SIGRTMIN)
			return;
	}
	if (!matched)
		vector_push(&relay->arrivals, { *info, clock_now_ns() + GRACE_NS, false, true });
}

static void read_ours(struct relay *relay)
{
	for (struct signalfd_siginfo info; read(relay->signal_fd, &info, sizeof(info)) > 0;) {
		int number = (int)info.ssi_signo;
		if (is_our_own(relay, &info))
			continue;
		if (number == SIGCONT || signal_is_stop(number)) {
			relay->job.stop_request = number == SIGCONT ? 0 : number;
			relay->job.has_obeyed = false;
		}
		if (is_interrupt(relay, number))
			relay->interrupt = number;
		discard_opposites(relay, number);
		add_ours(relay, &info);
	}
}

/* Once it has been reaped, its pid may be anybody's. */
static bool target_lives(const struct relay *relay)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, (id_t)relay->target, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       (!info.si_pid || info.si_code == CLD_TRAPPED);
}

static void pass_on(struct relay *relay, const struct arrival *arrival)
{
	const struct signalfd_siginfo *info = &arrival->info;
	int number = (int)info->ssi_signo;
	pass_up(relay, arrival);
	if (!arrival->to_us || info->ssi_pid == (uint32_t)relay->target || !target_lives(relay))
		return;
	if (number == SIGCONT)
		job_control_resume(&relay->job);
	if (arrival->to_group) {
		pid_t group = job_control_separate_group(relay->target);
		if (group)
			killpg(group, number);
	} else {
		send_like(info, relay->target);
	}
}

static void pass_on_until(struct relay *relay, uint64_t until_ns)
{
	size_t kept = 0;
	vector_for_each(arrival, &relay->arrivals) {
		if (arrival->due_ns <= until_ns)
			pass_on(relay, arrival);
		else
			relay->arrivals.items[kept++] = *arrival;
	}
	relay->arrivals.count = kept;
}

static bool is_waiting_to_continue(const struct relay *relay)
{
	vector_for_each(arrival, &relay->arrivals)
		if (arrival->to_us && arrival->info.ssi_signo == SIGCONT)
			return true;
	return false;
}

/* Returns when to look again. */
static uint64_t stop_with_target(struct relay *relay)
{
	struct job_control *job = &relay->job;
	if ((!job->stop_request && job->terminal_fd < 0) || !target_lives(relay))
		return UINT64_MAX;
	int number = is_waiting_to_continue(relay) ? 0 : job_control_due_stop(job, relay->target);
	if (!number)
		return clock_now_ns() +
		       (job->stop_request ? REQUESTED_STOP_CHECK_NS : STOP_CHECK_NS);
	pass_on_until(relay, UINT64_MAX);
	witness_wake_us_with(&relay->witness, relay->target);
	job_control_stop(job, number);
	witness_wake_us_with(&relay->witness, 0);
	return clock_now_ns() + REQUESTED_STOP_CHECK_NS;
}

void relay_collect(struct relay *relay)
{
	read_ours(relay);
	if (!relay->arrivals.count && !witness_has_news(&relay->witness))
		return;
	AUTO(vector_deinit) struct signal_list witnessed = { 0 };
	witness_ask(&relay->witness, &witnessed);
	read_ours(relay);
	vector_for_each(info, &witnessed)
		add_witnessed(relay, info);
}

uint64_t relay_step(struct relay *relay)
{
	uint64_t now_ns = clock_now_ns();
	relay_collect(relay);
	if (!relay->target) {
		if (relay->job.stop_request && !relay->job.has_obeyed)
			job_control_stop(&relay->job, relay->job.stop_request);
		return relay->job.stop_request && !relay->job.has_obeyed ?
			       clock_now_ns() + REQUESTED_STOP_CHECK_NS :
			       UINT64_MAX;
	}
	pass_on_until(relay, now_ns);
	uint64_t next_ns = stop_with_target(relay);
	return relay->arrivals.count ? MIN(next_ns, relay->arrivals.items[0].due_ns) : next_ns;
}

struct error *relay_set_target(struct relay *relay, pid_t target)
{
	if (!relay->witness.pid)
		TRY(witness_init(&relay->witness, &relay->signals));
	if (!relay->target) {
		relay_collect(relay);
		relay->target = target;
		pass_on_until(relay, UINT64_MAX);
		return NULL;
	}
	/* What came between two runs is dropped, unless it is meant to stop or end them all. */
	part_from_target(relay);
	relay->target = target;
	if (relay->job.has_obeyed)
		relay->job.stop_request = 0;
	if (relay->interrupt || relay->job.stop_request)
		kill(target, relay->interrupt ?: relay->job.stop_request);
	return NULL;
}

int relay_take_fatal(struct relay *relay)
{
	int fatal = 0;
	vector_for_each(arrival, &relay->arrivals)
		if (is_fatal(relay, (int)arrival->info.ssi_signo))
			fatal = (int)arrival->info.ssi_signo;
	relay->arrivals.count = 0;
	return fatal;
}
