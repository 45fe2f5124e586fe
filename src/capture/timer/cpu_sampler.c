#include "capture/timer/cpu_sampler.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/random.h"
#include "base/thread.h"
#include "capture/inspection.h"
#include "capture/priority.h"
#include "capture/timer/stop.h"

/* The stacks that wait for the recorder take memory, and their mappings may go. */
#define QUEUED_STACKS_MAX 16
#define QUEUED_SAMPLES_MAX 1024
/* How long a tick's thread is searched for, among many. */
#define SEARCH_NS (400 * NS_PER_US)
/* Between samples we rest at least this many times as long as the last one took. */
#define REST_FACTOR 8
/* Each of the two costlier ways goes on for this long after a tick that called for it. */
#define NEED_LASTS_NS NS_PER_S
/* The CPU-time timer is set so long before the tick that the scheduler will let us preempt. */
#define TIMER_LEAD_NS (250 * NS_PER_US)
/* After each so many failed checks of the schedule, one more tick passes between two. */
#define CHECKS_PER_DELAY 16
#define WORKERS_MAX 4
#define QUIT_PATIENCE_NS (500 * NS_PER_MS)

DEFINE_MAP(process_charges, uint32_t, struct tick_charges);

/*
 * A thread stops only when it next gets the CPU, and its tracer must wait for that. Where several
 * share the CPU, another worker takes the ticks meanwhile.
 */
struct worker {
	struct cpu_sampler *sampler; /* NULL while it has no thread */
	pthread_t thread;
	_Atomic uint32_t stopping_tid;
	struct preemption preemption;
	struct inspector inspector;
	struct tick_sample sample;
	struct stop stop;
	enum { WORKER_FREE, WORKER_STOPPING, WORKER_MUST_END } state;
	atomic_bool has_ended;
};

struct cpu_sampler {
	const struct capture_options *options;
	uint32_t cpu;
	uint64_t period_ns;
	int wake_fd;
	struct tick_schedule ticks;
	bool can_read_cpu, can_use_cpu_timer;
	struct worker workers[WORKERS_MAX];
	atomic_bool quitting;
	sem_t news; /* wakes the worker that takes the ticks */

	pthread_mutex_t exchange; /* guards these three */
	struct candidate_list offered;
	struct tick_sample_list samples;
	size_t stack_count;

	pthread_mutex_t turn; /* held by the worker that takes the ticks, and guards the rest */
	struct candidate_list candidates;
	bool has_room;
	struct preemption_history history;
	struct random random;
	uint64_t due_ns;
	bool knows_ticks; /* one has been seen to come when `ticks` says */
	uint32_t failed_checks;
	/* As they were before the coming tick. */
	struct process_charges process_charges;
	struct tick_charges cpu_charges;
	bool has_cpu_charges;
	uint64_t last_mixed_ns; /* a process's threads were in both modes at one tick */
	uint64_t last_kernel_ns; /* a tick found a thread in the kernel */
	bool missed_return; /* so the next tick is to show whether the thread is still steady */
};

/* True if it slept until then, and the moment of its wake-up is known. */
static bool sleep_until(struct worker *worker, uint64_t time_ns)
{
	struct timespec time = timespec_from_ns(time_ns);
	preemption_before_sleep(&worker->preemption);
	return sem_clockwait(&worker->sampler->news, CLOCK_MONOTONIC, &time) != 0 &&
	       errno == ETIMEDOUT && preemption_after_sleep(&worker->preemption);
}

/* It signals the calling thread. */
static bool create_cpu_timer(uint32_t pid, timer_t *out)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX };
	event._sigev_un._tid = gettid();
	return timer_create(tick_process_clock(pid), &event, out) == 0;
}

static bool await_cpu_timer(uint64_t deadline_ns)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMAX);
	siginfo_t info;
	struct timespec left = timespec_from_ns(elapsed_ns(clock_now_ns(), deadline_ns));
	return sigtimedwait(&set, &info, &left) > 0 && info.si_code == SI_TIMER;
}

static void copy_candidates(struct cpu_sampler *sampler)
{
	pthread_mutex_lock(&sampler->exchange);
	sampler->candidates.count = 0;
	vector_for_each(candidate, &sampler->offered)
		vector_push(&sampler->candidates, *candidate);
	sampler->has_room = sampler->stack_count < QUEUED_STACKS_MAX &&
			    sampler->samples.count < QUEUED_SAMPLES_MAX;
	pthread_mutex_unlock(&sampler->exchange);
}

static void queue_sample(struct cpu_sampler *sampler, const struct tick_sample *sample)
{
	pthread_mutex_lock(&sampler->exchange);
	vector_push(&sampler->samples, *sample);
	sampler->stack_count += sample->mode == MODE_USER;
	pthread_mutex_unlock(&sampler->exchange);
}

/* LeakSanitizer traces its process from a child that has no exit signal, and fails if we do too. */
static bool has_tracing_child(const struct preempted_thread *thread)
{
	AUTO(vector_deinit) struct id_list children = { 0 };
	procfs_list_children(thread->pid, thread->tid, &children);
	struct procfs_stat stat;
	return children.count &&
	       procfs_read_stat(*vector_last(&children), *vector_last(&children), &stat) &&
	       !stat.exit_signal;
}

/* For a thread that was preempted outside any system call. */
static void request_stop(struct worker *worker)
{
	const struct preempted_thread *thread = &worker->sample.thread;
	if (thread->stat.state != 'R' || thread->stat.exiting || has_tracing_child(thread) ||
	    !preemption_holds(&worker->preemption, thread) ||
	    !stop_attach(&worker->stop, thread->pid, thread->tid))
		return;
	atomic_store(&worker->stopping_tid, thread->tid);
	/* If it has run after all, it may be in a system call: let go without a stop. */
	worker->state = WORKER_MUST_END;
	if (!preemption_holds(&worker->preemption, thread))
		return;
	stop_request(&worker->stop);
	worker->state = WORKER_STOPPING;
	preemption_note_stop(&worker->preemption, thread->tid);
}

static void take_stack(struct worker *worker)
{
	struct tick_sample *sample = &worker->sample;
	struct preempted_thread *thread = &sample->thread;
	preemption_before_sleep(&worker->preemption);
	if (!stop_await(&worker->stop))
		return;
	preemption_after_sleep(&worker->preemption);
	bool is_whole = stop_read_registers(&worker->stop, &worker->inspector.registers) &&
			task_files_read_schedstat(&worker->preemption.other_files, &thread->totals);
	struct raw_stack stack = { 0 };
	if (is_whole)
		stack = inspector_copy_stack(&worker->inspector, thread->pid, thread->tid);
	sample->time_ns = clock_now_ns();
	stop_release(&worker->stop);
	if (!is_whole)
		return;
	sample->held_ns = sample->time_ns - worker->preemption.woken_ns;
	sample->registers = worker->inspector.registers;
	sample->stack_size = stack.size;
	sample->stack = stack.size ? mem_copy(stack.bytes, stack.size) : NULL;
	sample->reading_count = stack.reading_count;
	if (stack.reading)
		sample->reading = mem_copy(stack.reading, stack.reading_count * sizeof(uint64_t));
	queue_sample(worker->sampler, sample);
	eventfd_write(worker->sampler->wake_fd, 1);
}

static bool is_recent(uint64_t time_ns)
{
	return time_ns && clock_now_ns() < time_ns + NEED_LASTS_NS;
}

static void read_charges(struct cpu_sampler *sampler)
{
	process_charges_clear(&sampler->process_charges);
	struct tick_charges charges;
	vector_for_each(candidate, &sampler->candidates)
		if (!process_charges_find(&sampler->process_charges, candidate->pid) &&
		    tick_read_process(candidate->pid, &charges))
			*process_charges_insert(&sampler->process_charges, candidate->pid, NULL) =
				charges;
	sampler->has_cpu_charges = sampler->can_read_cpu && is_recent(sampler->last_mixed_ns) &&
				   tick_read_cpu(sampler->cpu, &sampler->cpu_charges);
}

static enum cpu_mode mode_of_process(struct cpu_sampler *sampler, uint32_t pid)
{
	const struct tick_charges *before = process_charges_find(&sampler->process_charges, pid);
	/* One that was found since is judged by its whole life, often just this tick. */
	struct tick_charges now, at_birth = { 0 };
	return tick_read_process(pid, &now) ? tick_mode_between(before ?: &at_birth, &now) :
					      MODE_UNKNOWN;
}

static enum cpu_mode mode_of_cpu(struct cpu_sampler *sampler, uint64_t tick_ns)
{
	struct tick_charges now;
	if (!sampler->has_cpu_charges || !tick_read_cpu(sampler->cpu, &now) ||
	    clock_now_ns() >= tick_ns + sampler->ticks.period_ns)
		return MODE_UNKNOWN;
	return tick_mode_between(&sampler->cpu_charges, &now);
}

static bool find_preempted(struct worker *worker)
{
	uint64_t deadline_ns = clock_now_ns() + SEARCH_NS;
	vector_for_each(candidate, &worker->sampler->candidates) {
		if (preemption_identify(&worker->preemption, candidate->pid, candidate->tid,
					&worker->sample.thread))
			return true;
		if (clock_now_ns() > deadline_ns)
			break;
	}
	return false;
}

static void sample_at_tick(struct worker *worker, uint64_t tick_ns)
{
	struct cpu_sampler *sampler = worker->sampler;
	struct tick_sample *sample = &worker->sample;
	/* A tick that a hypervisor has held up may be charged to no one. */
	if (!sleep_until(worker, tick_ns) ||
	    worker->preemption.woken_ns > tick_ns + sampler->ticks.period_ns / 2)
		return;
	copy_candidates(sampler);
	*sample = (struct tick_sample){ .time_ns = worker->preemption.woken_ns };
	if (!sampler->has_room || !find_preempted(worker))
		return;
	sample->mode = mode_of_process(sampler, sample->thread.pid);
	if (sample->mode == MODE_UNKNOWN && sample->thread.stat.thread_count == 1)
		return;
	if (sample->mode == MODE_UNKNOWN) {
		sampler->last_mixed_ns = tick_ns;
		sample->by_cpu_charges = true;
		sample->mode = mode_of_cpu(sampler, tick_ns);
	}
	if (sample->mode == MODE_KERNEL)
		sampler->last_kernel_ns = tick_ns;
	if (sample->mode == MODE_USER)
		request_stop(worker);
	else
		queue_sample(sampler, sample);
}

/* Whether the thread fired the timer, and now stands on its way back to user mode. */
static bool await_return(struct worker *worker, uint64_t tick_ns)
{
	struct tick_sample *sample = &worker->sample;
	struct preempted_thread *thread = &sample->thread, found;
	while (!atomic_load(&worker->sampler->quitting)) {
		tick_ns += worker->sampler->ticks.period_ns;
		preemption_before_sleep(&worker->preemption);
		bool has_fired = await_cpu_timer(tick_ns - TIMER_LEAD_NS);
		if (!preemption_after_sleep(&worker->preemption) ||
		    !preemption_identify(&worker->preemption, thread->pid, thread->tid, &found))
			return false;
		*thread = found;
		sample->time_ns = worker->preemption.woken_ns;
		if (has_fired)
			return thread->stat.thread_count == 1;
		/* Its system call goes on. Should we miss the return, that time is still known. */
		sample->mode = mode_of_process(worker->sampler, thread->pid);
		if (sample->mode != MODE_KERNEL)
			return false;
	}
	return false;
}

/* False if no timer could be made. */
static bool sample_on_return(struct worker *worker, struct candidate steady, uint64_t tick_ns)
{
	struct cpu_sampler *sampler = worker->sampler;
	struct tick_sample *sample = &worker->sample;
	timer_t timer;
	if (!create_cpu_timer(steady.pid, &timer))
		return false;
	*sample = (struct tick_sample){ .thread = { steady.pid, steady.tid } };
	if (sleep_until(worker, tick_ns - TIMER_LEAD_NS) && clock_now_ns() < tick_ns) {
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
		if (await_return(worker, tick_ns)) {
			sample->mode = MODE_USER;
			request_stop(worker);
		}
	}
	sample->after_tick_ns = elapsed_ns(tick_ns, sample->time_ns);
	if (sample->mode == MODE_KERNEL)
		queue_sample(sampler, sample);
	if (mode_of_process(sampler, steady.pid) == MODE_KERNEL)
		sampler->last_kernel_ns = tick_ns;
	timer_delete(timer);
	/* It may have fired since we stopped waiting. */
	await_cpu_timer(0);
	return true;
}

/* The thread to set a CPU-time timer for, or NULL. */
static const struct candidate *find_steady(const struct cpu_sampler *sampler)
{
	if (!sampler->can_use_cpu_timer || !sampler->has_room || sampler->missed_return ||
	    !is_recent(sampler->last_kernel_ns))
		return NULL;
	vector_for_each(candidate, &sampler->candidates)
		if (candidate->is_steady && candidate->cpu == sampler->cpu)
			return candidate;
	return NULL;
}

static void sample_next_tick(struct worker *worker)
{
	struct cpu_sampler *sampler = worker->sampler;
	uint64_t tick_ns = tick_after(&sampler->ticks, clock_now_ns());
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	read_charges(sampler);
	const struct candidate *steady = find_steady(sampler);
	bool on_return = steady && clock_now_ns() < tick_ns - TIMER_LEAD_NS &&
			 sample_on_return(worker, *steady, tick_ns);
	if (!on_return)
		sample_at_tick(worker, tick_ns);
	sampler->missed_return = on_return && worker->state != WORKER_STOPPING;
	if (clock_now_ns() < tick_ns)
		return;
	uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_FACTOR;
	/* At a low rate the ticks are picked at random, so as not to keep step with the program. */
	uint64_t spare_ns = elapsed_ns(sampler->ticks.period_ns, sampler->period_ns);
	uint64_t gap_ns = spare_ns / 2 + random_below(&sampler->random, spare_ns) +
			  random_below(&sampler->random, sampler->ticks.period_ns);
	sampler->due_ns = tick_ns + MAX(gap_ns, rest_ns);
}

/* On a wrong schedule, a charge would tell where the thread was some time ago, not where it is. */
static void check_schedule(struct worker *worker)
{
	struct cpu_sampler *sampler = worker->sampler;
	uint64_t tick_ns = tick_after(&sampler->ticks, clock_now_ns() + TIMER_LEAD_NS);
	sleep_until(worker, tick_ns - TIMER_LEAD_NS);
	if (clock_now_ns() < tick_ns - TIMER_LEAD_NS)
		return;
	sampler->knows_ticks = tick_comes_at(tick_ns);
	if (!sampler->knows_ticks)
		sampler->due_ns = tick_ns + sampler->failed_checks++ / CHECKS_PER_DELAY *
						    sampler->ticks.period_ns;
}

/* Until a stop has been requested, or it is time to quit. */
static void take_ticks(struct worker *worker)
{
	struct cpu_sampler *sampler = worker->sampler;
	while (worker->state == WORKER_FREE && !atomic_load(&sampler->quitting)) {
		uint64_t ready_ns =
			tick_after(&sampler->ticks, sampler->due_ns) - sampler->ticks.period_ns;
		copy_candidates(sampler);
		/* A CPU that goes offline sheds its threads. */
		if (sched_getcpu() != (int)sampler->cpu && !priority_pin_to(sampler->cpu))
			sleep_until(worker, clock_now_ns() + NS_PER_S);
		else if (!sampler->candidates.count)
			sem_wait(&sampler->news);
		else if (clock_now_ns() < ready_ns)
			sleep_until(worker, ready_ns);
		else if (!sampler->knows_ticks)
			check_schedule(worker);
		else
			sample_next_tick(worker);
	}
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct cpu_sampler *sampler = worker->sampler;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	priority_raise(&(struct priority){ 0 });
	/* Any more slack, and it could wake in a later interrupt than the tick's. */
	prctl(PR_SET_TIMERSLACK, 1);
	priority_pin_to(sampler->cpu);
	preemption_init(&worker->preemption, sampler->cpu, &sampler->history);
	while (worker->state == WORKER_FREE && !atomic_load(&sampler->quitting)) {
		pthread_mutex_lock(&sampler->turn);
		take_ticks(worker);
		pthread_mutex_unlock(&sampler->turn);
		if (worker->state == WORKER_STOPPING) {
			take_stack(worker);
			worker->state = WORKER_FREE;
		}
		atomic_store(&worker->stopping_tid, 0);
	}
	atomic_store(&worker->has_ended, true);
	return NULL;
}

static void start_worker(struct cpu_sampler *sampler, struct worker *worker)
{
	*worker = (struct worker){ sampler };
	inspector_init(&worker->inspector, sampler->options, NULL);
	if (thread_start(&worker->thread, work, worker))
		return;
	inspector_deinit(&worker->inspector);
	worker->sampler = NULL;
}

static void end_worker(struct worker *worker)
{
	struct timespec deadline =
		timespec_from_ns(clock_read_ns(CLOCK_REALTIME) + QUIT_PATIENCE_NS);
	/* It may be waiting for a thread that gets no CPU. The end of its tracer releases that. */
	if (pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0) {
		pthread_cancel(worker->thread);
		pthread_join(worker->thread, NULL);
	}
	stop_forget(&worker->stop);
	preemption_deinit(&worker->preemption);
	inspector_deinit(&worker->inspector);
	worker->sampler = NULL;
}

struct cpu_sampler *cpu_sampler_create(const struct capture_options *options, uint32_t cpu,
				       uint64_t period_ns, int wake_fd)
{
	struct cpu_sampler *sampler = NEW(struct cpu_sampler);
	sampler->options = options;
	sampler->cpu = cpu;
	sampler->period_ns = period_ns;
	sampler->wake_fd = wake_fd;
	sampler->ticks = tick_schedule_of(cpu);
	sampler->can_read_cpu = tick_cpu_is_readable(cpu);
	sampler->can_use_cpu_timer = tick_timers_fire_on_return();
	sampler->random.state = clock_now_ns();
	sampler->due_ns =
		clock_now_ns() +
		random_below(&sampler->random, elapsed_ns(sampler->ticks.period_ns, period_ns));
	sem_init(&sampler->news, 0, 0);
	pthread_mutex_init(&sampler->exchange, NULL);
	pthread_mutex_init(&sampler->turn, NULL);
	return sampler;
}

void cpu_sampler_destroy(struct cpu_sampler *sampler)
{
	atomic_store(&sampler->quitting, true);
	sem_post(&sampler->news);
	for (size_t i = 0; i < WORKERS_MAX; i++)
		if (sampler->workers[i].sampler)
			end_worker(&sampler->workers[i]);
	vector_for_each(sample, &sampler->samples) {
		free(sample->stack);
		free(sample->reading);
	}
	vector_deinit(&sampler->samples);
	vector_deinit(&sampler->offered);
	vector_deinit(&sampler->candidates);
	preemption_history_deinit(&sampler->history);
	process_charges_deinit(&sampler->process_charges);
	sem_destroy(&sampler->news);
	pthread_mutex_destroy(&sampler->exchange);
	pthread_mutex_destroy(&sampler->turn);
	free(sampler);
}

void cpu_sampler_set_candidates(struct cpu_sampler *sampler, const struct candidate_list *list)
{
	size_t runnable = 0;
	pthread_mutex_lock(&sampler->exchange);
	bool was_idle = !sampler->offered.count;
	sampler->offered.count = 0;
	vector_for_each(candidate, list) {
		vector_push(&sampler->offered, *candidate);
		runnable += candidate->cpu == sampler->cpu && !candidate->is_blocked;
	}
	pthread_mutex_unlock(&sampler->exchange);
	if (was_idle && list->count)
		sem_post(&sampler->news);
	for (size_t i = 0; i < WORKERS_MAX; i++) {
		struct worker *worker = &sampler->workers[i];
		if (worker->sampler && atomic_load(&worker->has_ended))
			end_worker(worker);
		if (!worker->sampler && list->count && i < MAX(runnable, 1))
			start_worker(sampler, worker);
	}
}

void cpu_sampler_take(struct cpu_sampler *sampler, struct tick_sample_list *out)
{
	pthread_mutex_lock(&sampler->exchange);
	vector_for_each(sample, &sampler->samples)
		vector_push(out, *sample);
	sampler->samples.count = sampler->stack_count = 0;
	pthread_mutex_unlock(&sampler->exchange);
}

bool cpu_sampler_has_stopped(struct cpu_sampler *sampler, uint32_t tid)
{
	bool found = false;
	for (size_t i = 0; i < WORKERS_MAX; i++)
		found |= atomic_load(&sampler->workers[i].stopping_tid) == tid;
	pthread_mutex_lock(&sampler->exchange);
	vector_for_each(sample, &sampler->samples)
		found |= sample->thread.tid == tid && sample->mode == MODE_USER;
	pthread_mutex_unlock(&sampler->exchange);
	return found;
}
