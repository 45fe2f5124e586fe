/*
 * A poll finds a long wait for certain, and a short one with a chance in proportion to its length.
 * So waits are sorted into classes of like length, within which that chance is about even. Once
 * polls have found enough of a class for them to be a fair sample, the time of those that none
 * found goes to the next that one does. Any other wait that was missed is written as unseen, where
 * it was. Totals stay exact, and no wait is given the stack of another.
 *
 * A poll may also find that the thread has been woken. The rest of that wait is the first to be
 * given the thread's runnable time. Else a brief sleep that is followed by a long turn in the run
 * queue would be taken for whichever wait is really that long.
 */
#include "record/switches.h"

#include "base/clock.h"
#include "base/statistics.h"
#include "record/holds.h"
#include "record/waiting.h"

/*
 * Class 0 is up to 2^13 ns, and each next one ends at twice the length. The last has no end, and
 * only a recorder that is held up misses one of those.
 */
#define CLASS_COUNT 10
#define FIRST_CLASS_BITS 13
/* After this many inspections, those of a class stand for the waits that were missed. */
#define FAIR_INSPECTIONS 8
#define FAIR_WAKEUPS 8

/* Only waits this short come and go several times during one look. */
#define INTERCHANGEABLE_NS (128 * NS_PER_US)

#define THRESHOLD_MIN_NS (50 * NS_PER_US)
#define WINDOW_SAMPLES 64
#define SAMPLES_PER_SECOND 3000
/* A wait that goes on is written in pieces no shorter than this. */
#define PIECE_MIN_NS (200 * NS_PER_MS)
/* A thread's samples wait no longer for its runnable total, which a perf.data never gives. */
#define HELD_MAX 1024
/* A wait that follows this much work, and twice the usual, may end a slow stretch. */
#define ALONE_AFTER_NS NS_PER_MS

/* One or more waits of like length, which become one sample. */
struct batch {
	uint64_t ns;
	uint64_t late_ns; /* the part that was spent runnable, once woken */
	uint64_t last_start_ns, last_duration_ns, last_busy_ns;
	/* Of those that have ended since the last runnable total. */
	uint64_t fresh_ns; /* less what a poll saw to be blocked */
	uint64_t found_woken_ns;
	uint32_t fresh_count;
	uint64_t claimed_ns; /* what their being found woken entitles them to */
};

struct wait_class {
	struct batch missed;
	uint32_t inspections;
};

struct held_sample {
	struct sample sample;
	struct batch batch;
	uint32_t own_labels; /* the thread's, without those of the wait */
	bool unseen;
};

struct switch_state {
	enum thread_state state; /* blocked includes being runnable again, which no record marks */
	uint64_t since_ns; /* the start of the wait, or of its unwritten piece */
	uint32_t cpu;
	uint64_t found_woken_ns; /* when a poll first did so in this wait, or 0 */
	uint64_t found_blocked_ns; /* when a poll last did so */
	uint64_t unsampled_ns; /* how long it has run since its last sample */
	uint64_t resumed_ns; /* when its last blocked wait ended, or 0 */
	uint64_t lost_by_then; /* records: a switch may be among any more */
	uint64_t usual_busy_ns; /* a moving average */

	uint64_t preempted_ns, unwritten_preempted_ns;
	uint64_t late_ns, wakeups; /* in all that a runnable total has covered */
	uint64_t disbelieved_ns; /* of those totals: no wait had room for it */
	struct wait_class classes[CLASS_COUNT];
	VECTOR(struct held_sample) held; /* until a runnable total says how to split them */
};

/* Each batch that is not written yet, for `index` from 0 until it gives NULL. */
static struct batch *batch_at(struct switch_state *s, size_t index)
{
	if (index < CLASS_COUNT)
		return &s->classes[index].missed;
	return index - CLASS_COUNT < s->held.count ? &s->held.items[index - CLASS_COUNT].batch :
						     NULL;
}

static struct wait_class *class_of(struct switch_state *s, uint64_t duration_ns)
{
	int bits = 64 - __builtin_clzll(duration_ns | 1);
	return &s->classes[MIN(MAX(bits - FIRST_CLASS_BITS, 0), CLASS_COUNT - 1)];
}

static uint64_t threshold(const struct recorder *recorder)
{
	return MAX(recorder->threshold_ns, THRESHOLD_MIN_NS);
}

/* Raises the threshold while samples come too fast, and lowers it when they are slow. */
static void adapt_threshold(struct recorder *recorder)
{
	const uint64_t planned_ns = WINDOW_SAMPLES * NS_PER_S / SAMPLES_PER_SECOND;
	uint64_t taken_ns = elapsed_ns(recorder->window_start_ns, recorder->latest_ns);
	if (recorder->window_samples < WINDOW_SAMPLES && taken_ns < 4 * planned_ns)
		return;
	if (taken_ns < planned_ns)
		recorder->threshold_ns = MIN(threshold(recorder) * 5 / 4, 10 * NS_PER_S);
	else if (taken_ns >= 4 * planned_ns)
		recorder->threshold_ns = threshold(recorder) / 2;
	recorder->window_start_ns = recorder->latest_ns;
	recorder->window_samples = 0;
}

static void write_sample(struct recorder *recorder, struct thread *thread,
			 const struct sample *sample)
{
	if (!sample->weight)
		return;
	holds_write_wait(recorder, thread, sample);
	recorder->window_samples++;
	adapt_threshold(recorder);
}

static void count_up_to(struct thread *thread, uint64_t time_ns)
{
	thread->counted.ns[thread->switches->state] += elapsed_ns(thread->counted_to_ns, time_ns);
	thread->counted_to_ns = MAX(thread->counted_to_ns, time_ns);
}

void switches_begin(struct thread *thread, enum thread_state state, uint64_t time_ns)
{
	if (thread->switches)
		return;
	thread->switches = NEW(struct switch_state);
	thread->switches->state = state;
	thread->switches->cpu = CPU_UNKNOWN;
	thread->switches->since_ns = thread->counted_to_ns = thread->written_to_ns = time_ns;
}

void switches_forget(struct thread *thread)
{
	if (thread->switches)
		vector_deinit(&thread->switches->held);
	free(TAKE(thread->switches));
}

/* Empties the batch into a sample at `site`, which has the times of its last wait. */
static struct held_sample *hold(struct thread *thread, struct batch *batch, struct wait_site site)
{
	struct held_sample held = { thread_sample(thread, STATE_BLOCKED, batch->last_start_ns),
				    *batch, thread->labels };
	held.sample.duration_ns = batch->last_duration_ns;
	held.sample.busy_ns = batch->last_busy_ns;
	held.sample.weight = batch->ns;
	held.sample.flags = batch->ns > batch->last_duration_ns ? SAMPLE_ESTIMATED : 0;
	held.sample.cpu = thread->switches->cpu;
	waiting_place(&held.sample, site);
	*batch = (struct batch){ 0 };
	return vector_push(&thread->switches->held, held);
}

static struct held_sample *hold_unseen(struct recorder *recorder, struct thread *thread,
				       struct batch *batch)
{
	const char *label =
		batch->last_duration_ns < 10 * NS_PER_MS ? LABEL_SHORT_WAITS : LABEL_UNSAMPLED;
	struct wait_site site = { stacks_intern_label(&recorder->stacks, thread, label, NULL),
				  .reason = REASON_OTHER };
	struct held_sample *held = hold(thread, batch, site);
	held->unseen = true;
	return held;
}

static void write_split(struct recorder *recorder, struct thread *thread,
			const struct held_sample *held)
{
	struct sample blocked = held->sample, runnable = held->sample;
	runnable.state = STATE_RUNNABLE;
	runnable.reason = REASON_CPU;
	runnable.flags = SAMPLE_ESTIMATED;
	runnable.labels = held->own_labels;
	runnable.lock = runnable.holder = runnable.earlier_ns = 0;
	runnable.weight = MIN(held->batch.late_ns, blocked.weight);
	runnable.duration_ns = blocked.weight == blocked.duration_ns ?
				       runnable.weight :
				       whole_part((double)blocked.duration_ns *
						  (double)runnable.weight / (double)blocked.weight);
	blocked.weight -= runnable.weight;
	blocked.duration_ns -= runnable.duration_ns;
	runnable.time_ns += blocked.duration_ns;
	runnable.busy_ns = blocked.weight ? 0 : blocked.busy_ns;
	write_sample(recorder, thread, &blocked);
	write_sample(recorder, thread, &runnable);
}

static void write_held(struct recorder *recorder, struct thread *thread)
{
	struct switch_state *s = thread->switches;
	vector_for_each(held, &s->held)
		write_split(recorder, thread, held);
	s->held.count = 0;
	holds_forget_before(thread, s->since_ns);
}

static bool is_fairly_sampled(const struct switch_state *s, const struct wait_class *class)
{
	return class->inspections >= FAIR_INSPECTIONS && class < &s->classes[CLASS_COUNT - 1];
}

static void end_blocked(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
			bool unfinished)
{
	struct switch_state *s = thread->switches;
	uint64_t duration_ns = elapsed_ns(s->since_ns, time_ns);
	struct wait_class *class = class_of(s, duration_ns);
	bool is_seen = thread->site.stack;
	bool knows_start = s->resumed_ns && s->lost_by_then == recorder->recording->lost_records;
	uint64_t busy_ns = knows_start ? elapsed_ns(s->resumed_ns, s->since_ns) : 0;
	bool follows_long_run = busy_ns >= MAX(ALONE_AFTER_NS, 2 * s->usual_busy_ns);
	s->usual_busy_ns = (7 * s->usual_busy_ns + busy_ns) / 8;
	s->resumed_ns = unfinished ? 0 : time_ns;
	s->lost_by_then = recorder->recording->lost_records;
	bool carries = is_fairly_sampled(s, class) && !unfinished && !thread->earlier_ns &&
		       !follows_long_run;
	/* One that was found woken is no fair sample of the others, nor are they of it. */
	struct batch alone = { 0 };
	bool is_alone = is_seen ? !carries :
				  unfinished || s->found_woken_ns || follows_long_run ||
					  (!carries && duration_ns >= threshold(recorder));
	struct batch *batch = is_alone ? &alone : &class->missed;
	batch->last_start_ns = s->since_ns;
	batch->last_duration_ns = duration_ns;
	batch->last_busy_ns = busy_ns;
	batch->ns += duration_ns;
	if (!unfinished) {
		batch->fresh_ns += elapsed_ns(MAX(s->found_blocked_ns, s->since_ns), time_ns);
		batch->fresh_count++;
	}
	if (s->found_woken_ns && !unfinished) {
		batch->found_woken_ns += elapsed_ns(MAX(s->found_woken_ns, s->since_ns), time_ns);
		batch->claimed_ns += is_seen ? 0 : duration_ns;
	}
	class->inspections += is_seen;
	if (!is_seen && !is_alone && (carries || batch->ns < threshold(recorder)))
		return;
	struct held_sample *held =
		is_seen ? hold(thread, batch, thread->site) : hold_unseen(recorder, thread, batch);
	held->sample.earlier_ns = thread->earlier_ns;
	held->sample.flags |= unfinished ? SAMPLE_UNFINISHED : 0;
	if (s->held.count >= HELD_MAX)
		write_held(recorder, thread);
}

/*
 * No record says where a thread was preempted. Preemption strikes as a sample does, in proportion
 * to running time, so the thread's last sample is a fair draw, unless samples have missed it since
 * or it has blocked.
 */
static void write_preempted(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
			    uint64_t duration_ns)
{
	struct switch_state *s = thread->switches;
	struct sample sample = thread_sample(thread, STATE_RUNNABLE, time_ns - duration_ns);
	sample.duration_ns = duration_ns;
	sample.weight = s->unwritten_preempted_ns;
	sample.cpu = s->cpu;
	sample.stack = s->state == STATE_RUNNABLE ? thread->site.stack : 0;
	if (!sample.stack) {
		sample.flags = SAMPLE_ESTIMATED;
		bool is_recent = s->unsampled_ns <= recorder->clock_period_ns / 4 * 5 &&
				 thread->last_sample_ns >= s->resumed_ns;
		sample.stack = thread->last_stack && is_recent ?
				       thread->last_stack :
				       stacks_intern_label(&recorder->stacks, thread,
							   LABEL_UNSAMPLED, NULL);
	}
	s->unwritten_preempted_ns = 0;
	write_sample(recorder, thread, &sample);
}

/* Ends the wait that is going on, if any, or with `unfinished` only a piece of it. */
static void end_wait(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
		     bool unfinished)
{
	struct switch_state *s = thread->switches;
	uint64_t duration_ns = elapsed_ns(s->since_ns, time_ns);
	if (s->state == STATE_BLOCKED) {
		end_blocked(recorder, thread, time_ns, unfinished);
	} else if (s->state == STATE_RUNNABLE) {
		s->preempted_ns += duration_ns;
		s->unwritten_preempted_ns += duration_ns;
		if (s->unwritten_preempted_ns >= threshold(recorder) || thread->site.stack)
			write_preempted(recorder, thread, time_ns, duration_ns);
	}
	s->since_ns = MAX(s->since_ns, time_ns);
	thread->earlier_ns = unfinished ? thread->earlier_ns + duration_ns : 0;
}

void switches_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		  uint64_t time_ns)
{
	const struct raw_switch *raw = &event->context_switch;
	switches_begin(thread, STATE_RUNNING, time_ns);
	struct switch_state *s = thread->switches;
	count_up_to(thread, time_ns);
	s->cpu = event->cpu;
	if (s->state == STATE_RUNNING) {
		uint64_t from_ns = MAX(s->since_ns, thread->last_sample_ns);
		s->unsampled_ns = (from_ns > s->since_ns ? 0 : s->unsampled_ns) +
				  elapsed_ns(from_ns, time_ns);
	}
	end_wait(recorder, thread, time_ns, false);

	thread->site = (struct wait_site){ .reason = REASON_OTHER };
	s->found_woken_ns = 0;
	s->state = STATE_RUNNING;
	if (!raw->out)
		return;
	s->state = raw->preempted ? STATE_RUNNABLE : STATE_BLOCKED;
	thread->counted.switches++;
	if (raw->stack)
		thread->site.stack = stacks_intern(&recorder->stacks, thread, raw->stack);
}

static struct wait_site site_of(struct recorder *recorder, struct thread *thread,
				const struct raw_inspection *inspection, bool stack_is_good)
{
	uint32_t stack =
		stack_is_good ? stacks_intern(&recorder->stacks, thread, &inspection->stack) : 0;
	struct raw_cause cause = inspection->cause;
	if (!stack_is_good)
		waiting_doubt(&cause);
	struct wait_site site = waiting_site(recorder, thread, &cause);
	site.stack = stack;
	if (site.stack < STACK_ROOTS)
		site.stack = stacks_intern_label(
			&recorder->stacks, thread,
			stack_is_good ? LABEL_UNSAMPLED : LABEL_SHORT_WAITS, &inspection->stack);
	return site;
}

static bool last_wait_holds(const struct batch *batch, uint64_t time_ns)
{
	return batch->ns && time_ns - batch->last_start_ns <= batch->last_duration_ns;
}

/* The thread ran meanwhile. The pc and the system call were read at one instant, so they hold. */
static void add_late_inspection(struct recorder *recorder, struct thread *thread,
				const struct raw_inspection *inspection, uint64_t began_ns)
{
	struct switch_state *s = thread->switches;
	uint64_t read_ns = began_ns + inspection->call_read_ns;
	vector_for_each(held, &s->held) {
		if (!held->unseen || !last_wait_holds(&held->batch, began_ns))
			continue;
		/* The call that was read may be that of the next wait. */
		if (!last_wait_holds(&held->batch, read_ns))
			return;
		class_of(s, held->sample.duration_ns)->inspections++;
		if (held->sample.weight == held->sample.duration_ns)
			waiting_place(&held->sample, site_of(recorder, thread, inspection, false));
		return;
	}
	/* Where more waits have ended since, the last of them is as like it as any. */
	struct wait_class *class = NULL;
	for (struct wait_class *each = s->classes; each < s->classes + CLASS_COUNT; each++)
		if (each->missed.ns &&
		    each->missed.last_start_ns + each->missed.last_duration_ns >= began_ns &&
		    (!class || each->missed.last_start_ns < class->missed.last_start_ns))
			class = each;
	if (class && class->missed.last_duration_ns > INTERCHANGEABLE_NS &&
	    !(last_wait_holds(&class->missed, began_ns) &&
	      last_wait_holds(&class->missed, read_ns)))
		return;
	if (class && is_fairly_sampled(s, class))
		hold(thread, &class->missed, site_of(recorder, thread, inspection, false));
	else if (class)
		class->inspections++;
}

void switches_add_inspection(struct recorder *recorder, struct thread *thread,
			     const struct raw_inspection *inspection, uint64_t began_ns)
{
	switches_begin(thread, STATE_BLOCKED, began_ns);
	struct switch_state *s = thread->switches;
	bool stayed_off = s->state == STATE_BLOCKED && s->since_ns <= began_ns + thread->earlier_ns;
	if (stayed_off && inspection->cause.reason != REASON_CPU)
		s->found_blocked_ns = began_ns;
	if (inspection->cause.reason == REASON_NONE)
		return;
	if (inspection->cause.reason == REASON_CPU) {
		if (stayed_off && !s->found_woken_ns)
			s->found_woken_ns = began_ns;
		return;
	}
	if (stayed_off) {
		thread->site = site_of(recorder, thread, inspection, true);
		if (inspection->cause.owner_address)
			holds_add_owner(recorder, thread, inspection->cause.owner_tid,
					began_ns + inspection->owner_read_ns, false);
		return;
	}
	add_late_inspection(recorder, thread, inspection, began_ns);
}

/* The time that the fresh waits spent runnable, if each did so for `latency_ns` or throughout. */
static uint64_t late_in_batch(const struct batch *batch, uint64_t latency_ns)
{
	return MIN(batch->fresh_ns, MAX(batch->fresh_count * latency_ns, batch->found_woken_ns));
}

static uint64_t late_in_all(struct switch_state *s, uint64_t latency_ns)
{
	uint64_t sum = 0;
	const struct batch *batch;
	for (size_t i = 0; (batch = batch_at(s, i)); i++)
		sum += late_in_batch(batch, latency_ns);
	return sum;
}

/*
 * Shares out the runnable time of the fresh waits. How long a woken thread waits for a CPU does not
 * depend on how long it slept, so what no poll saw is shared evenly.
 */
static void share_latency(struct thread *thread, uint64_t late_ns)
{
	struct switch_state *s = thread->switches;
	struct batch *batch;
	uint64_t unseen_ns = elapsed_ns(late_in_all(s, 0), late_ns);
	for (size_t i = 0; (batch = batch_at(s, i)); i++) {
		uint64_t more_ns =
			MIN(elapsed_ns(batch->found_woken_ns, batch->claimed_ns), unseen_ns);
		batch->found_woken_ns += more_ns;
		unseen_ns -= more_ns;
	}
	uint64_t latency_ns = 0;
	for (uint64_t step = unseen_ns ? UINT64_C(1) << (63 - __builtin_clzll(late_ns)) : 0;
	     step > latency_ns / 256; step /= 2)
		if (late_in_all(s, latency_ns + step) <= late_ns)
			latency_ns += step;

	for (size_t i = 0; (batch = batch_at(s, i)); i++) {
		uint64_t share_ns =
			MIN(late_in_batch(batch, latency_ns), thread->counted.ns[STATE_BLOCKED]);
		batch->late_ns += share_ns;
		s->late_ns += share_ns;
		s->wakeups += batch->fresh_count;
		thread->counted.ns[STATE_BLOCKED] -= share_ns;
		thread->counted.ns[STATE_RUNNABLE] += share_ns;
		batch->fresh_ns = batch->found_woken_ns = batch->claimed_ns = 0;
		batch->fresh_count = 0;
	}
}

void switches_add_runnable_total(struct recorder *recorder, struct thread *thread,
				 uint64_t runnable_ns)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	uint64_t late_ns =
		elapsed_ns(s->preempted_ns + s->late_ns + s->disbelieved_ns, runnable_ns);
	s->disbelieved_ns += elapsed_ns(late_in_all(s, late_ns), late_ns);
	share_latency(thread, late_ns);
	write_held(recorder, thread);
}

/* The missed waits of a class cannot wait for its next inspection for ever. */
static void write_missed(struct recorder *recorder, struct thread *thread, uint64_t least_ns)
{
	struct switch_state *s = thread->switches;
	for (int i = 0; i < CLASS_COUNT; i++)
		if (s->classes[i].missed.ns >= least_ns)
			hold_unseen(recorder, thread, &s->classes[i].missed);
	write_held(recorder, thread);
}

void switches_flush(struct recorder *recorder, struct thread *thread, uint64_t time_ns)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	count_up_to(thread, time_ns);
	adapt_threshold(recorder);
	uint64_t least_ns = recorder->closing ? 1 : MAX(threshold(recorder), PIECE_MIN_NS);
	if (elapsed_ns(s->since_ns, time_ns) >= least_ns &&
	    (thread->site.stack || s->state != STATE_BLOCKED || recorder->closing))
		end_wait(recorder, thread, time_ns, true);
	write_missed(recorder, thread, least_ns);
}

void switches_end(struct recorder *recorder, struct thread *thread, uint64_t time_ns)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	count_up_to(thread, time_ns);
	/*
	 * A thread's total is gone with it, so its last waits are taken to be like the others. A
	 * few others are no guide, as one long turn in the run queue would make their mean.
	 */
	uint64_t usual_ns = s->wakeups >= FAIR_WAKEUPS ? s->late_ns / s->wakeups : 0;
	share_latency(thread, late_in_all(s, usual_ns));
	end_wait(recorder, thread, time_ns, !thread_has_exited(thread));
	if (s->unwritten_preempted_ns)
		write_preempted(recorder, thread, time_ns, MIN(s->unwritten_preempted_ns, time_ns));
	write_missed(recorder, thread, 1);
	switches_forget(thread);
}

void switches_rotate(struct thread *thread)
{
	struct switch_state *s = thread->switches;
	if (s)
		s->since_ns = s->found_woken_ns = s->found_blocked_ns = s->resumed_ns = 0;
}
