#include "capture/timer/sampler.h"

#include <sched.h>
#include <sys/epoll.h>

#include "base/clock.h"

/* A thread on another CPU stops sooner than we would wake from a sleep. */
#define SPIN_NS (80 * NS_PER_US)
#define YOUNG_NS (20 * NS_PER_MS)

void sampler_deinit(struct sampler *sampler)
{
	vector_for_each(pending, &sampler->pending) {
		if (pending->transfer || stop_check(&pending->stop) == STOP_STOPPED)
			stop_release(&pending->stop);
		transfer_destroy(pending->transfer);
		pending->thread->stopping = false;
	}
	vector_deinit(&sampler->pending);
}

/* Whether the thread had been woken from this call, but had not yet run, when we stopped it. */
static bool had_just_woken(const struct pending_stop *pending, const struct stopped_call *call)
{
	if (pending->thread->account.read.switches == pending->before.switches)
		return false;
	enum call_kind kind = system_call_kind(&call->call);
	return kind == CALL_FUTEX || kind == CALL_POLL || kind == CALL_SELECT ||
	       kind == CALL_EPOLL || kind == CALL_SLEEP || kind == CALL_CHILD ||
	       kind == CALL_SIGNAL;
}

static void watch_transfer(const struct sampler *sampler, const struct transfer *transfer,
			   int operation)
{
	struct pollfd wait = transfer_wait(transfer);
	epoll_ctl(sampler->epoll_fd, operation, wait.fd,
		  &(struct epoll_event){ .events = (uint32_t)wait.events });
}

/* Returns whether the stop is over. */
static bool take_sample(struct sampler *sampler, struct pending_stop *pending)
{
	struct stop *stop = &pending->stop;
	struct census_thread *thread = pending->thread;
	struct account *account = &thread->account;
	stop_registers(stop, &sampler->lookout->registers);
	struct raw_stack stack = lookout_copy_stack(sampler->lookout, stop->tid);
	bool is_same = stop->tid == thread->tid && !thread->gone && account_read(account);
	/* A new thread soon names itself, and may have done so since we decided to stop it. */
	struct procfs_stat stat;
	if (is_same && account->read.running_ns < YOUNG_NS &&
	    procfs_read_stat(stop->pid, stop->tid, &stat))
		census_update_name(sampler->census, thread, &stat);
	struct stopped_call call;
	bool in_call = stop_find_call(stop, &call);
	if (in_call)
		pending->transfer = repair_call(stop, &call, &thread->last_call);
	if (in_call && system_call_kind(&call.call) != CALL_RESTART)
		thread->stopped_in = call.call.number;
	uint64_t now_ns = clock_now_ns();
	bool released = !pending->transfer && stop_release(stop);
	if (pending->transfer)
		watch_transfer(sampler, pending->transfer, EPOLL_CTL_ADD);
	if (!is_same)
		return released;

	account->read_ns = now_ns;
	struct procfs_status status = { 0 };
	if (procfs_read_status(stop->pid, stop->tid, &status))
		census_refresh_maps(sampler->census, thread, &status);
	/* Until it stopped, the kernel's totals have its time. */
	uint64_t queued_ns = elapsed_ns(pending->before.runnable_ns, account->read.runnable_ns);
	uint64_t stopped_ns = MAX(pending->requested_ns + queued_ns, pending->going_ns);
	uint64_t held_ns = account_hold(account, elapsed_ns(stopped_ns, now_ns),
					status.sleeps == thread->sleeps + 1);
	/* On its way to a stop a thread runs for us, unless it takes long: then it is at its own
	 * work. */
	uint64_t stopping_ns = MIN(stopped_ns - pending->requested_ns - queued_ns, SPIN_NS);
	moments_add(&sampler->cost_ns, (double)(stopping_ns + held_ns));
	thread->settled = account->read;
	thread->quiet_since_ns = 0;
	thread->sleeps = status.sleeps;
	bool woken = in_call && had_just_woken(pending, &call);
	account_stopped(account, woken ? NULL : &stack, pending->cpu, now_ns);
	return released;
}

static bool continue_transfer(struct sampler *sampler, struct pending_stop *pending)
{
	if (!transfer_continue(pending->transfer, &pending->stop))
		return false;
	/* A socket's open file lives on in the target, so closing it would not take it off the set.
	 */
	watch_transfer(sampler, pending->transfer, EPOLL_CTL_DEL);
	transfer_destroy(TAKE(pending->transfer));
	return stop_release(&pending->stop);
}

static bool advance(struct sampler *sampler, struct pending_stop *pending)
{
	if (pending->transfer)
		return continue_transfer(sampler, pending);
	uint64_t now_ns = clock_now_ns();
	enum stop_state state = stop_check(&pending->stop);
	if (state == STOP_PENDING)
		pending->going_ns = now_ns;
	return state == STOP_GONE || (state == STOP_STOPPED && take_sample(sampler, pending));
}

static bool has_helper(struct census_process *process)
{
	if (process->helper_pid && !procfs_process_of(process->helper_pid))
		process->helper_pid = 0;
	return process->helper_pid;
}

void sampler_begin(struct sampler *sampler, struct census_thread *thread, uint32_t cpu)
{
	struct pending_stop pending = { .thread = thread,
					.before = thread->account.read,
					.cpu = cpu };
	if (has_helper(thread->process) ||
	    !stop_request(&pending.stop, thread->process->pid, thread->tid))
		return;
	pending.requested_ns = clock_now_ns();
	account_expect_stop(&thread->account);
	uint64_t spin_ns = (int)cpu == sched_getcpu() ? 0 : SPIN_NS;
	do {
		if (advance(sampler, &pending))
			return;
	} while (!pending.transfer && clock_now_ns() < pending.requested_ns + spin_ns);
	thread->stopping = true;
	vector_push(&sampler->pending, pending);
}

void sampler_continue(struct sampler *sampler)
{
	size_t kept = 0;
	vector_for_each(pending, &sampler->pending) {
		if (advance(sampler, pending) ||
		    (!pending->transfer && stop_is_lost(&pending->stop)))
			pending->thread->stopping = false;
		else
			sampler->pending.items[kept++] = *pending;
	}
	sampler->pending.count = kept;
}

bool sampler_holds(const struct sampler *sampler, const struct census_thread *thread)
{
	vector_for_each(pending, &sampler->pending)
		if (pending->thread == thread)
			return pending->transfer;
	return false;
}
