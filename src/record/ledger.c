#include "record/ledger.h"

#include <math.h>

#include "base/clock.h"
#include "base/statistics.h"

/* Among this many threads, one that has not run gets an interval only now and then. */
#define MANY_THREADS 256
#define QUIET_INTERVAL_NS (5 * NS_PER_S)

/* A thread is always up to a period ahead of its samples, which is no time missed. */
#define TOLERATED_PERIODS 2
/* The longest that the kernel's timer ticks may be. */
#define TICK_NS (10 * NS_PER_MS)

static bool measures_waits(const struct recorder *recorder)
{
	return recorder->recording->flags & RECORDING_WAITS;
}

void ledger_add_totals(struct thread *thread, const struct raw_totals *totals, uint64_t time_ns)
{
	if (totals->running_ns != RAW_UNKNOWN)
		thread->counted.ns[STATE_RUNNING] = totals->running_ns;
	if (totals->runnable_ns != RAW_UNKNOWN)
		thread->counted.ns[STATE_RUNNABLE] = totals->runnable_ns;
	if (totals->switches != RAW_UNKNOWN)
		thread->counted.switches = totals->switches;
	thread->counted_to_ns = MAX(thread->counted_to_ns, time_ns);
}

static uint64_t unwritten_ns(const struct thread *thread, enum thread_state state)
{
	return elapsed_ns(thread->written.ns[state], thread->counted.ns[state]);
}

/* Blocked is what is left, so that the parts add up. What does not fit waits for the next. */
static void write_interval(struct recorder *recorder, struct thread *thread)
{
	uint64_t span_ns = elapsed_ns(thread->written_to_ns, thread->counted_to_ns);
	struct profile_interval interval = {
		.thread = thread->index,
		.start_ns = thread->written_to_ns,
		.end_ns = thread->counted_to_ns,
		.running_ns = MIN(unwritten_ns(thread, STATE_RUNNING), span_ns),
		.switches =
			(uint32_t)elapsed_ns(thread->written.switches, thread->counted.switches),
	};
	if (!span_ns)
		return;
	if (measures_waits(recorder)) {
		uint64_t off_ns = span_ns - interval.running_ns;
		interval.runnable_ns = MIN(unwritten_ns(thread, STATE_RUNNABLE), off_ns);
		interval.blocked_ns = off_ns - interval.runnable_ns;
	}
	profile_add_interval(recorder->options.writer, &interval);

	thread->written.ns[STATE_RUNNING] += interval.running_ns;
	thread->written.ns[STATE_RUNNABLE] += interval.runnable_ns;
	thread->written.switches += interval.switches;
	thread->written_to_ns = thread->counted_to_ns;
	recorder->run_running_ns += interval.running_ns;
	recorder->running_ns += interval.running_ns;
	recorder->runnable_ns += interval.runnable_ns;
	recorder->switch_count += interval.switches;
}

/* The kernel divides CPU time by where its ticks fall, so its figure has a sampling error. */
static uint64_t with_tick_error(uint64_t system_ns)
{
	return system_ns + whole_part(sqrt((double)system_ns * TICK_NS));
}

void ledger_add_system_time(struct recorder *recorder, uint64_t system_ns)
{
	uint64_t before_ns = recorder->run_system_ns;
	recorder->run_system_ns += system_ns;
	recorder->kernel_credit_ns +=
		with_tick_error(recorder->run_system_ns) - with_tick_error(before_ns);
}

/* Notes how far the thread's samples fall short of its running time, or exceed it. */
static void note_shortfall(struct recorder *recorder, struct thread *thread, uint64_t spared_ns)
{
	uint64_t running_ns = thread->written.ns[STATE_RUNNING];
	if (running_ns > thread->sampled_ns + spared_ns) {
		struct shortfall shortfall = {
			.filler = thread_sample(thread, STATE_RUNNING, thread->written_to_ns),
		};
		shortfall.filler.weight = running_ns - spared_ns - thread->sampled_ns;
		if (!spared_ns && thread_was_born_watched(thread))
			shortfall.edge_ns = MIN(shortfall.filler.weight, recorder->clock_period_ns);
		thread->sampled_ns += shortfall.filler.weight;
		vector_push(&recorder->shortfalls, shortfall);
	} else if (!spared_ns && running_ns) {
		recorder->carried_ns -= (int64_t)(thread->sampled_ns - running_ns);
	}
}

void ledger_flush(struct recorder *recorder, struct thread *thread)
{
	bool quiet = !unwritten_ns(thread, STATE_RUNNING) &&
		     thread->counted_to_ns < thread->written_to_ns + QUIET_INTERVAL_NS;
	if (quiet && !recorder->closing &&
	    thread_map_count(&recorder->tasks.threads) > MANY_THREADS)
		return;
	write_interval(recorder, thread);
	/* By chance alone the samples of a live thread lag at times, and then catch up. */
	double samples = (double)thread->sampled_ns / (double)MAX(recorder->clock_period_ns, 1);
	double spared = TOLERATED_PERIODS + sqrt(samples);
	note_shortfall(recorder, thread,
		       whole_part(spared * (double)recorder->clock_period_ns) + 1);
}

void ledger_end(struct recorder *recorder, struct thread *thread)
{
	write_interval(recorder, thread);
	note_shortfall(recorder, thread, 0);
}

void ledger_end_run(struct recorder *recorder, const struct run_usage *usage)
{
	const struct raw_source *source = recorder->options.source;
	uint64_t seen_ns = recorder->run_running_ns;
	if (usage && source->kernel_hidden)
		ledger_add_system_time(recorder,
				       elapsed_ns(recorder->run_system_ns, usage->system_ns));
	recorder->run_running_ns = recorder->run_system_ns = 0;
	/* A source that follows every switch misses no task. */
	if (!usage || source->switches || source->counts_switches)
		return;
	uint64_t missed_ns = elapsed_ns(seen_ns, usage->user_ns + usage->system_ns);
	if (missed_ns <= TOLERATED_PERIODS * recorder->clock_period_ns + seen_ns / 100)
		return;

	struct profile_writer *writer = recorder->options.writer;
	struct thread unseen = { .row = { .pid = recorder->tasks.launched_pid,
					  .name = profile_intern_string(writer, "[unseen tasks]"),
					  .run = recorder->tasks.run,
					  .flags = THREAD_EXITED,
					  .start_ns = recorder->run_start_ns,
					  .end_ns = recorder->latest_ns } };
	unseen.index = profile_add_thread(writer, &unseen.row);
	profile_add_interval(writer,
			     &(struct profile_interval){ unseen.row.start_ns, unseen.row.end_ns,
							 missed_ns, .thread = unseen.index });
	struct shortfall shortfall = { thread_sample(&unseen, STATE_RUNNING, unseen.row.end_ns) };
	shortfall.filler.weight = missed_ns;
	vector_push(&recorder->shortfalls, shortfall);
}

static void write_filler(struct recorder *recorder, struct sample filler, const char *label,
			 double weight_ns, uint16_t flags)
{
	filler.weight = whole_part(weight_ns + 0.5);
	if (!filler.weight)
		return;
	filler.stack = stacks_intern_label(&recorder->stacks, NULL, label, NULL);
	filler.flags = SAMPLE_FILLER | flags;
	profile_add_sample(recorder->options.writer, &filler);
}

void ledger_add_idle_total(struct recorder *recorder, struct thread *thread, uint64_t idle_ns,
			   uint64_t time_ns)
{
	uint64_t missed_ns = elapsed_ns(thread->sampled_ns, idle_ns);
	if (!recorder->clock_period_ns || missed_ns <= TICK_NS)
		return;
	thread->sampled_ns = idle_ns;
	write_filler(recorder, thread_sample(thread, STATE_RUNNING, time_ns), LABEL_UNSAMPLED,
		     (double)missed_ns, 0);
}

/* Spends the kernel's credit on as much of `missed_ns` as it covers, and returns that share. */
static double take_kernel_share(struct recorder *recorder, double missed_ns)
{
	uint64_t taken_ns = MIN(recorder->kernel_credit_ns, whole_part(missed_ns + 0.5));
	recorder->kernel_credit_ns -= taken_ns;
	return taken_ns ? fmin((double)taken_ns / missed_ns, 1) : 0;
}

/*
 * Missed time is the kernel's only as far as the kernel's own accounting bears that out. The first
 * claim is that of time in which samples were due and none came.
 */
static void write_fillers(struct recorder *recorder, uint64_t short_ns)
{
	double scale = (double)recorder->carried_ns / (double)short_ns;
	uint64_t edges_ns = 0;
	vector_for_each(shortfall, &recorder->shortfalls)
		edges_ns += shortfall->edge_ns;
	double of_due = take_kernel_share(recorder, scale * (double)(short_ns - edges_ns));
	double of_edges = take_kernel_share(recorder, scale * (double)edges_ns);
	vector_for_each(shortfall, &recorder->shortfalls) {
		double missed_ns = scale * (double)shortfall->filler.weight;
		double edge_ns = scale * (double)shortfall->edge_ns;
		double kernel_ns = of_due * (missed_ns - edge_ns) + of_edges * edge_ns;
		write_filler(recorder, shortfall->filler, "[kernel]", kernel_ns, 0);
		write_filler(recorder, shortfall->filler, LABEL_UNSAMPLED, missed_ns - kernel_ns,
			     SAMPLE_UNPLACED);
	}
}

/*
 * Of many short threads, most get no sample and a few get one that outweighs them. That is no time
 * missed, so shortfalls and excesses are set against each other before any filler is written.
 */
void ledger_balance(struct recorder *recorder)
{
	uint64_t short_ns = 0;
	vector_for_each(shortfall, &recorder->shortfalls)
		short_ns += shortfall->filler.weight;
	recorder->carried_ns += (int64_t)short_ns;

	bool wanted =
		recorder->clock_period_ns && !(recorder->recording->flags & RECORDING_IMPORTED);
	if (wanted && short_ns &&
	    recorder->carried_ns > (int64_t)(TOLERATED_PERIODS * recorder->clock_period_ns)) {
		write_fillers(recorder, short_ns);
		recorder->carried_ns = 0;
	}
	recorder->shortfalls.count = 0;
}
