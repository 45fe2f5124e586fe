#include "capture/timer/sampler.h"

#include <sched.h>

#include "base/clock.h"
#include "capture/method.h"

/* A thread is looked for on its last CPU, and a few are on the target's other CPUs too. */
#define CANDIDATES_MAX 64
#define ROAMERS_MAX 8
#define FEW_CPUS 4
/* How long a thread or a CPU that the target does not use is still watched. */
#define WATCH_FEW_NS NS_PER_S
#define WATCH_MANY_NS (50 * NS_PER_MS)
/* After this many samples in a row that tell of no wait, a thread is steady. */
#define STEADY_SAMPLES 4
/* No sample outweighs the thread's usual one by more. The rest of such a gap stays unsampled. */
#define WEIGHT_SPREAD 6
#define WEIGHT_MEMORY 4

void sampler_deinit(struct sampler *sampler)
{
	vector_for_each(cpu, &sampler->cpus) {
		if (cpu->sampler)
			cpu_sampler_destroy(cpu->sampler);
		vector_deinit(&cpu->candidates);
	}
	vector_deinit(&sampler->cpus);
}

static bool has_helper(struct task_set_process *process)
{
	if (process->helper_pid && !procfs_process_of(process->helper_pid))
		process->helper_pid = 0;
	return process->helper_pid;
}

/* Of more threads than can be searched, each time others come first. */
static void list_candidates(struct sampler *sampler, uint64_t now_ns, struct candidate_list *out)
{
	size_t count = sampler->task_set->threads.count;
	size_t first = random_below(&sampler->random, count);
	uint64_t watch_ns = count > ROAMERS_MAX ? WATCH_MANY_NS : WATCH_FEW_NS;
	struct candidate_list blocked = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct task_set_thread *thread =
			sampler->task_set->threads.items[(first + i) % count];
		if (thread->gone || thread->cpu == RAW_NO_CPU ||
		    (thread->quiet_since_ns && now_ns > thread->quiet_since_ns + watch_ns) ||
		    has_helper(thread->process))
			continue;
		struct candidate candidate = { thread->process->pid, thread->tid, thread->cpu };
		candidate.is_blocked = thread->quiet_since_ns;
		candidate.is_steady = thread->process->thread_count == 1 &&
				      thread->steady_samples >= STEADY_SAMPLES;
		struct candidate_list *list = candidate.is_blocked ? &blocked : out;
		vector_push(list, candidate);
	}
	vector_for_each(candidate, &blocked)
		vector_push(out, *candidate);
	vector_deinit(&blocked);
}

static void add_roamers(struct sampled_cpu *cpu, uint32_t number, const struct candidate_list *all)
{
	size_t most = cpu->candidates.count + ROAMERS_MAX;
	for (size_t i = 0; i < all->count && cpu->candidates.count < most; i++)
		if (all->items[i].cpu != number)
			vector_push(&cpu->candidates, all->items[i]);
}

static struct sampled_cpu *use_cpu(struct sampler *sampler, uint32_t number, uint64_t now_ns)
{
	if (number >= sampler->cpus.count)
		vector_resize(&sampler->cpus, number + 1);
	sampler->cpus.items[number].used_ns = now_ns;
	return &sampler->cpus.items[number];
}

void sampler_expect_launch(struct sampler *sampler)
{
	/* An exec may move it to any CPU. */
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) <= FEW_CPUS)
		for (uint32_t number = 0; number < CPU_SETSIZE; number++)
			if (CPU_ISSET(number, &allowed))
				use_cpu(sampler, number, clock_now_ns());
	sampler_update(sampler);
}

void sampler_update(struct sampler *sampler)
{
	if (sampler->task_set->options->idle)
		return;
	uint64_t now_ns = clock_now_ns();
	AUTO(vector_deinit) struct candidate_list all = { 0 };
	list_candidates(sampler, now_ns, &all);
	vector_for_each(candidate, &all) {
		struct sampled_cpu *cpu = use_cpu(sampler, candidate->cpu, now_ns);
		if (cpu->candidates.count < CANDIDATES_MAX)
			vector_push(&cpu->candidates, *candidate);
	}
	for (uint32_t number = 0; number < sampler->cpus.count; number++) {
		struct sampled_cpu *cpu = &sampler->cpus.items[number];
		if (cpu->used_ns && now_ns < cpu->used_ns + WATCH_FEW_NS)
			add_roamers(cpu, number, &all);
		if (!cpu->sampler && cpu->candidates.count)
			cpu->sampler = cpu_sampler_create(sampler->task_set->options, number,
							  sampler->period_ns, sampler->wake_fd);
		if (cpu->sampler)
			cpu_sampler_set_candidates(cpu->sampler, &cpu->candidates);
		cpu->candidates.count = 0;
	}
}

/* False if the process has called exec since the sample, whose addresses then mean nothing. */
static bool update_program(struct task_set *task_set, struct task_set_thread *thread,
			   const struct tick_sample *sample)
{
	const struct task_set_process *process = thread->process;
	struct procfs_stat stat;
	if (procfs_read_stat(process->pid, thread->tid, &stat))
		task_set_update_name(task_set, thread, &stat);
	struct procfs_status status;
	if (procfs_read_status(process->pid, thread->tid, &status))
		task_set_refresh_maps(task_set, thread, &status);
	return process->stack_start == sample->thread.stat.stack_start &&
	       process->code_size == sample->thread.stat.code_size;
}

/* How much of the thread's running time the sample stands for. */
static uint64_t weigh(const struct sampler *sampler, struct task_set_thread *thread,
		      const struct tick_sample *sample)
{
	uint64_t tick_ns = tick_period_ns();
	uint64_t ran_ns = elapsed_ns(thread->weighed_ns, sample->thread.totals.running_ns);
	/* What it ran after the last tick belongs to the next, or long calls would gain by it. */
	ran_ns -= MIN(sample->after_tick_ns % tick_ns, elapsed_ns(tick_ns, ran_ns));
	thread->weighed_ns += ran_ns;
	uint64_t usual_ns = MAX(thread->usual_weight_ns, MAX(sampler->period_ns, tick_ns));
	thread->usual_weight_ns = (usual_ns * (WEIGHT_MEMORY - 1) + ran_ns) / WEIGHT_MEMORY;
	ran_ns = MIN(ran_ns, usual_ns * WEIGHT_SPREAD + sample->after_tick_ns);
	return sample->by_cpu_charges ? ran_ns * MAX(tick_cpu_unit_ns(), tick_ns) / tick_ns :
					ran_ns;
}

static bool is_in_step(const struct task_set_thread *thread)
{
	return thread->lockstep && thread->lockstep->is_found;
}

void sampler_check_step(struct task_set_thread *thread)
{
	struct lockstep *lockstep = thread->lockstep;
	if (!lockstep->address)
		return;
	/* The stack may end among them. */
	uint64_t words[LOCKSTEP_WORDS] = { 0 };
	uint64_t tick_ns = tick_period_ns(), began_ns = clock_now_ns();
	procfs_read_memory(thread->tid, lockstep->address, sizeof(words), words);
	if (clock_now_ns() > began_ns + tick_ns / LOCKSTEP_PHASES)
		return;
	bool was_found = lockstep->is_found;
	lockstep_add_look(lockstep, words,
			  (unsigned int)(began_ns % tick_ns * LOCKSTEP_PHASES / tick_ns));
	if (lockstep->is_found && !was_found)
		capture_note(thread->account.sink, "timer-lockstep",
			     "A thread keeps step with the kernel's tick, the only moment at which "
			     "the timer method can sample it, so the shares of its functions are "
			     "unknown. Use --capture perf or bpf.");
}

static void deliver_stack(struct task_set_thread *thread, const struct tick_sample *sample,
			  uint64_t weight_ns)
{
	const struct registers *registers = &sample->registers;
	uint64_t pc = registers->arch == ARCH_ARM ? registers->pc & ~UINT64_C(1) : registers->pc;
	thread->lockstep = thread->lockstep ?: NEW(struct lockstep);
	if (!thread->lockstep->address)
		thread->lockstep->address =
			registers->values[arch_info(registers->arch)->stack_pointer];
	struct raw_sample raw = { .period = weight_ns,
				  .is_biased = is_in_step(thread),
				  .stack = { .user_chain = &pc,
					     .user_depth = 1,
					     .registers = registers,
					     .bytes = sample->stack,
					     .size = sample->stack_size,
					     .size_wanted = sample->stack_size,
					     .reading = sample->reading,
					     .reading_count = sample->reading_count } };
	account_sample(&thread->account, &raw, sample->thread.stat.cpu);
}

static void deliver_sample(const struct sampler *sampler, const struct tick_sample *sample)
{
	struct task_set *task_set = sampler->task_set;
	struct task_set_thread *thread = task_set_find_thread(task_set, sample->thread.tid);
	const struct raw_totals *totals = &sample->thread.totals;
	if (!thread || totals->running_ns < thread->settled.running_ns)
		return;
	bool was_stopped = sample->mode == MODE_USER;
	if ((was_stopped || thread->process->before_exec) &&
	    !update_program(task_set, thread, sample))
		return;

	uint64_t wait_count = elapsed_ns(thread->sleeps, sample->thread.sleeps);
	struct raw_totals since = procfs_totals_since(&thread->settled, totals);
	bool is_steady = !wait_count && since.runnable_ns < since.running_ns / 4;
	thread->steady_samples = is_steady ? MIN(thread->steady_samples + 1, STEADY_SAMPLES) : 0;
	thread->sleeps = sample->thread.sleeps + was_stopped;
	thread->settled = *totals;
	thread->quiet_since_ns = 0;
	thread->cpu = sample->thread.stat.cpu;

	struct account *account = &thread->account;
	account_preempted(account, totals, sample->time_ns);
	if (was_stopped)
		account_hold(account, sample->held_ns, !wait_count);
	account_awake(account, wait_count);
	uint64_t weight_ns = weigh(sampler, thread, sample);
	if (was_stopped)
		deliver_stack(thread, sample, weight_ns);
	else if (sample->mode == MODE_KERNEL)
		account_sample(account,
			       &(struct raw_sample){ .period = weight_ns,
						     .in_kernel = true,
						     .is_biased = is_in_step(thread) },
			       thread->cpu);
}

static int compare_times(const void *left, const void *right)
{
	const struct tick_sample *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns);
}

void sampler_deliver(struct sampler *sampler)
{
	AUTO(vector_deinit) struct tick_sample_list samples = { 0 };
	vector_for_each(cpu, &sampler->cpus)
		if (cpu->sampler)
			cpu_sampler_take(cpu->sampler, &samples);
	vector_sort(&samples, compare_times);
	vector_for_each(sample, &samples) {
		deliver_sample(sampler, sample);
		free(sample->stack);
		free(sample->reading);
	}
}

bool sampler_has_stopped(const struct sampler *sampler, uint32_t tid)
{
	vector_for_each(cpu, &sampler->cpus)
		if (cpu->sampler && cpu_sampler_has_stopped(cpu->sampler, tid))
			return true;
	return false;
}
