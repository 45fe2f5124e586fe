/*
 * A poll finds a long wait for certain, and a short one with a chance in proportion to its length.
 * So waits are sorted into classes of like length, within which that chance is about even, and the
 * time of those that no poll found goes to the next of the class that one did. Totals stay exact,
 * each stack is one that was really seen, and its share is right on average.
 *
 * A poll may also find that the thread has been woken, and so learn nothing of where it slept. Such
 * waits are the first to be given the thread's runnable time. Else a brief sleep that is followed
 * by a long turn in the run queue would be taken for whichever wait is really that long.
 */
#include "record/switches.h"

#include "base/clock.h"
#include "base/statistics.h"
#include "record/waiting.h"

/* Class 0 is up to 2^13 ns, and each next one ends at twice the length. */
#define CLASS_COUNT 14
#define FIRST_CLASS_BITS 13
/* How many classes away a sighting may still stand in for a class that never had one. */
#define CLASS_REACH 2

#define THRESHOLD_MIN_NS (50 * NS_PER_US)
#define WINDOW_SAMPLES 64
#define SAMPLES_PER_SECOND 3000
/* A wait that goes on is written in pieces no shorter than this. */
#define PIECE_MIN_NS (200 * NS_PER_MS)

struct wait_class {
	struct wait_site site; /* the latest */
	uint64_t unsighted_ns; /* which awaits the next sighting */
	uint64_t woken_ns; /* was found woken, and awaits the next runnable total */
	uint64_t last_start_ns, last_duration_ns;
	uint64_t unwritten_ns; /* that, and the weight of its samples in `held` */
	uint64_t late_ns; /* the part of `unwritten_ns` that was spent runnable, once woken */
	/* The waits since the last runnable total. */
	uint64_t fresh_ns;
	uint32_t fresh_count;
};

struct switch_state {
	enum thread_state state; /* blocked includes being runnable again, which no record marks */
	uint64_t since_ns; /* the start of the wait, or of its unwritten piece */
	uint32_t cpu;
	bool found_woken; /* in this wait */

	uint64_t preempted_ns, unwritten_preempted_ns;
	uint64_t late_ns, wakeups; /* in all that a runnable total has covered */
	uint8_t last_class;
	struct wait_class classes[CLASS_COUNT];
	VECTOR(struct sample) held; /* until a runnable total says how to split them */
};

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

static void write_sample(struct recorder *recorder, const struct sample *sample)
{
	if (!sample->weight)
		return;
	profile_add_sample(recorder->options.writer, sample);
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

/* Makes the class's last wait a sample at `site`, for all of the class's unsighted time. */
static struct sample *hold(struct thread *thread, struct wait_class *class, struct wait_site site)
{
	struct sample sample = thread_sample(thread, STATE_BLOCKED, class->last_start_ns);
	sample.duration_ns = class->last_duration_ns;
	sample.weight = class->unsighted_ns;
	sample.flags = sample.weight > sample.duration_ns ? SAMPLE_ESTIMATED : 0;
	sample.cpu = thread->switches->cpu;
	waiting_place(&sample, site);
	class->unsighted_ns = 0;
	return vector_push(&thread->switches->held, sample);
}

static void end_blocked(struct thread *thread, uint64_t time_ns, bool unfinished)
{
	struct switch_state *s = thread->switches;
	uint64_t duration_ns = elapsed_ns(s->since_ns, time_ns);
	struct wait_class *class = class_of(s, duration_ns);
	s->last_class = (uint8_t)(class - s->classes);
	class->last_start_ns = s->since_ns;
	class->last_duration_ns = duration_ns;
	class->unsighted_ns += duration_ns;
	class->unwritten_ns += duration_ns;
	if (!unfinished) {
		class->fresh_ns += duration_ns;
		class->fresh_count++;
	}
	if (s->found_woken && !unfinished) {
		class->woken_ns += class->unsighted_ns;
		class->unsighted_ns = 0;
	}
	if (!thread->site.stack)
		return;
	class->site = thread->site;
	struct sample *sample = hold(thread, class, thread->site);
	sample->earlier_ns = thread->earlier_ns;
	sample->flags |= unfinished ? SAMPLE_UNFINISHED : 0;
}

/*
 * No record says where a thread was preempted. Preemption strikes as a sample does, in proportion
 * to running time, so the thread's last sample is a fair draw.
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
		sample.stack = thread->last_stack ?:
						    stacks_intern_label(&recorder->stacks, thread,
									LABEL_UNSAMPLED, NULL);
	}
	s->unwritten_preempted_ns = 0;
	write_sample(recorder, &sample);
}

/* Ends the wait that is going on, if any, or with `unfinished` only a piece of it. */
static void end_wait(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
		     bool unfinished)
{
	struct switch_state *s = thread->switches;
	uint64_t duration_ns = elapsed_ns(s->since_ns, time_ns);
	if (s->state == STATE_BLOCKED) {
		end_blocked(thread, time_ns, unfinished);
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
	end_wait(recorder, thread, time_ns, false);

	thread->site = (struct wait_site){ .reason = REASON_OTHER };
	s->found_woken = false;
	s->state = STATE_RUNNING;
	if (!raw->out)
		return;
	s->state = raw->preempted ? STATE_RUNNABLE : STATE_BLOCKED;
	thread->counted.switches++;
	if (raw->stack)
		thread->site.stack = stacks_intern(&recorder->stacks, thread, raw->stack);
}

static struct wait_site site_of(struct recorder *recorder, struct thread *thread,
				const struct raw_sighting *sighting, bool stack_is_good)
{
	struct wait_site site = waiting_site(recorder, thread, &sighting->cause);
	if (stack_is_good)
		site.stack = stacks_intern(&recorder->stacks, thread, &sighting->stack);
	if (site.stack < STACK_ROOTS)
		site.stack = stacks_intern_label(
			&recorder->stacks, thread,
			stack_is_good ? LABEL_UNSAMPLED : LABEL_SHORT_WAITS, &sighting->stack);
	return site;
}

void switches_add_sighting(struct recorder *recorder, struct thread *thread,
			   const struct raw_sighting *sighting, uint64_t began_ns)
{
	switches_begin(thread, STATE_BLOCKED, began_ns);
	struct switch_state *s = thread->switches;
	bool stayed_off = s->state == STATE_BLOCKED && s->since_ns <= began_ns + thread->earlier_ns;
	if (sighting->cause.reason == REASON_CPU) {
		s->found_woken |= stayed_off && !thread->site.stack;
		return;
	}
	if (stayed_off) {
		thread->site = site_of(recorder, thread, sighting, true);
		return;
	}
	/* It ran meanwhile. The pc and the system call were read at one instant, so they hold. */
	struct wait_class *class = &s->classes[s->last_class];
	if (!class->unsighted_ns)
		return;
	class->site = site_of(recorder, thread, sighting, false);
	hold(thread, class, class->site);
}

/* The time that the fresh waits spent runnable, if each did so for `latency_ns` or throughout. */
static uint64_t late_in_class(const struct wait_class *class, uint64_t latency_ns)
{
	return MIN(class->fresh_ns, class->fresh_count * latency_ns);
}

static uint64_t late_in_all(const struct switch_state *s, uint64_t latency_ns)
{
	uint64_t sum = 0;
	for (int i = 0; i < CLASS_COUNT; i++)
		sum += late_in_class(&s->classes[i], latency_ns);
	return sum;
}

static void count_as_late(struct thread *thread, uint64_t late_ns)
{
	thread->switches->late_ns += late_ns;
	thread->counted.ns[STATE_BLOCKED] -= late_ns;
	thread->counted.ns[STATE_RUNNABLE] += late_ns;
}

/* How long a woken thread waits for a CPU does not depend on how long it slept: share it evenly. */
static void share_latency(struct thread *thread, uint64_t late_ns)
{
	struct switch_state *s = thread->switches;
	uint64_t latency_ns = 0;
	for (uint64_t step = late_ns ? UINT64_C(1) << (63 - __builtin_clzll(late_ns)) : 0;
	     step > latency_ns / 256; step /= 2)
		if (late_in_all(s, latency_ns + step) <= late_ns)
			latency_ns += step;

	for (struct wait_class *class = s->classes; class < s->classes + CLASS_COUNT; class ++) {
		uint64_t share_ns =
			MIN(late_in_class(class, latency_ns), thread->counted.ns[STATE_BLOCKED]);
		class->late_ns = MIN(class->late_ns + share_ns, class->unwritten_ns);
		s->wakeups += class->fresh_count;
		count_as_late(thread, share_ns);
		class->fresh_ns = class->fresh_count = 0;
	}
}

/* Gives up to `late_ns` to the waits that were found woken. Returns what is left of it. */
static uint64_t write_woken(struct recorder *recorder, struct thread *thread, uint64_t late_ns)
{
	struct switch_state *s = thread->switches;
	for (int i = CLASS_COUNT - 1; i >= 0; i--) {
		struct wait_class *class = &s->classes[i];
		uint64_t share_ns =
			MIN(MIN(class->woken_ns, late_ns), thread->counted.ns[STATE_BLOCKED]);
		class->unsighted_ns += class->woken_ns - share_ns;
		class->woken_ns = 0;
		if (!share_ns)
			continue;
		class->unwritten_ns -= share_ns;
		class->late_ns = MIN(class->late_ns, class->unwritten_ns);
		class->fresh_ns = elapsed_ns(share_ns, class->fresh_ns);
		late_ns -= share_ns;
		count_as_late(thread, share_ns);

		struct sample sample = thread_sample(thread, STATE_RUNNABLE, class->last_start_ns);
		sample.duration_ns = MIN(class->last_duration_ns, share_ns);
		sample.weight = share_ns;
		sample.flags = SAMPLE_ESTIMATED;
		sample.cpu = s->cpu;
		sample.stack =
			stacks_intern_label(&recorder->stacks, thread, LABEL_SHORT_WAITS, NULL);
		write_sample(recorder, &sample);
	}
	return late_ns;
}

static void write_held(struct recorder *recorder, struct thread *thread)
{
	struct switch_state *s = thread->switches;
	vector_for_each(blocked, &s->held) {
		struct wait_class *class = class_of(s, blocked->duration_ns);
		bool was_woken = !(blocked->flags & SAMPLE_UNFINISHED) && class->unwritten_ns;
		double late = was_woken ? (double)class->late_ns / (double)class->unwritten_ns : 0;
		late = MIN(late, 1);

		struct sample runnable = *blocked;
		runnable.state = STATE_RUNNABLE;
		runnable.reason = REASON_CPU;
		runnable.flags = SAMPLE_ESTIMATED;
		runnable.lock = runnable.holder = runnable.earlier_ns = 0;
		runnable.weight = whole_part((double)blocked->weight * late);
		runnable.duration_ns = whole_part((double)blocked->duration_ns * late);
		class->unwritten_ns -= blocked->weight;
		class->late_ns -= MIN(class->late_ns, runnable.weight);
		blocked->weight -= runnable.weight;
		blocked->duration_ns -= runnable.duration_ns;
		runnable.time_ns += blocked->duration_ns;
		write_sample(recorder, blocked);
		write_sample(recorder, &runnable);
	}
	s->held.count = 0;
}

void switches_add_runnable_total(struct recorder *recorder, struct thread *thread,
				 uint64_t runnable_ns)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	uint64_t late_ns = elapsed_ns(s->preempted_ns + s->late_ns, runnable_ns);
	share_latency(thread, write_woken(recorder, thread, late_ns));
	write_held(recorder, thread);
}

/* Where to put a class's unsighted time when it cannot wait for the next sighting. */
static struct wait_site best_site(struct recorder *recorder, struct thread *thread, int index)
{
	const struct wait_class *classes = thread->switches->classes;
	for (int distance = 0; distance <= CLASS_REACH; distance++) {
		if (index >= distance && classes[index - distance].site.stack)
			return classes[index - distance].site;
		if (index + distance < CLASS_COUNT && classes[index + distance].site.stack)
			return classes[index + distance].site;
	}
	bool is_short = classes[index].last_duration_ns < 10 * NS_PER_MS;
	const char *label = is_short ? LABEL_SHORT_WAITS : LABEL_UNSAMPLED;
	return (struct wait_site){ stacks_intern_label(&recorder->stacks, thread, label, NULL),
				   .reason = REASON_OTHER };
}

static void write_unsighted(struct recorder *recorder, struct thread *thread, uint64_t least_ns)
{
	struct switch_state *s = thread->switches;
	for (int i = 0; i < CLASS_COUNT; i++)
		if (s->classes[i].unsighted_ns >= least_ns)
			hold(thread, &s->classes[i], best_site(recorder, thread, i))->flags |=
				SAMPLE_ESTIMATED;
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
	if (recorder->closing)
		write_woken(recorder, thread, 0);
	write_unsighted(recorder, thread, least_ns);
}

void switches_end(struct recorder *recorder, struct thread *thread, uint64_t time_ns)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	count_up_to(thread, time_ns);
	/* A thread's total is gone with it, so its last waits are taken to be like the others. */
	uint64_t late_ns = s->wakeups ? late_in_all(s, s->late_ns / s->wakeups) : 0;
	share_latency(thread, write_woken(recorder, thread, late_ns));
	s->found_woken = false;
	end_wait(recorder, thread, time_ns, false);
	if (s->unwritten_preempted_ns)
		write_preempted(recorder, thread, time_ns, MIN(s->unwritten_preempted_ns, time_ns));
	write_unsighted(recorder, thread, 1);
	switches_forget(thread);
}

void switches_rotate(struct thread *thread)
{
	struct switch_state *s = thread->switches;
	if (!s)
		return;
	s->since_ns = 0;
	for (int i = 0; i < CLASS_COUNT; i++)
		s->classes[i].site = (struct wait_site){ 0 };
}
