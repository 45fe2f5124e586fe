#include "record/running.h"

#include "base/clock.h"
#include "record/waiting.h"

void running_add_events(struct recorder *recorder)
{
	const struct raw_source *source = recorder->options.source;
	struct profile_writer *writer = recorder->options.writer;
	for (size_t i = 0; i < source->event_count; i++) {
		const struct raw_event_type *type = &source->events[i];
		profile_add_event(
			writer, &(struct profile_event){
					.name = profile_intern_string(writer, type->name),
					.unit = type->unit == RAW_UNIT_COUNT ? UNIT_COUNT : UNIT_NS,
					.frequency = type->frequency,
					.period = type->period,
				});
	}
}

void running_init(struct recorder *recorder)
{
	running_add_events(recorder);
	const struct raw_source *source = recorder->options.source;
	const struct raw_event_type *first = source->event_count ? source->events : NULL;
	if (first && first->unit == RAW_UNIT_NS)
		recorder->clock_period_ns =
			first->frequency ? NS_PER_S / first->frequency : first->period;
}

/*
 * perf events do not say which system call a sample is in. But one whose first argument is a lock
 * that threads have waited on may be futex(2), which the names on its stack will tell.
 */
static uint32_t lock_worked_on(struct recorder *recorder, struct thread *thread,
			       const struct raw_sample *raw)
{
	if (raw->futex_address)
		return waiting_intern_lock(recorder, thread,
					   languages_lock_around(&recorder->stacks.languages,
								 thread, raw->futex_address),
					   MEMORY_UNKNOWN);
	if (raw->kernel_lock)
		return waiting_intern_lock(recorder, thread, raw->kernel_lock, MEMORY_KERNEL);
	const struct registers *registers = raw->stack.registers;
	if (!recorder->options.source->switches || !raw->stack.kernel_depth || !registers)
		return 0;
	unsigned int argument = arch_info(registers->arch)->syscall_argument;
	if (!registers_has(registers, argument))
		return 0;
	const uint32_t *lock = index_map_find(&thread->process->locks, registers->values[argument]);
	return lock ? *lock : 0;
}

/* It falls at the same place in every thread, and says nothing of what came before. */
static bool is_first_of_own_clock(const struct recorder *recorder, const struct thread *thread)
{
	return recorder->options.source->clock_per_thread && recorder->clock_period_ns &&
	       !thread->sampled_ns && thread_was_born_watched(thread);
}

void running_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t time_ns)
{
	const struct raw_sample *raw = &event->sample;
	const struct raw_source *source = recorder->options.source;
	if (raw->event >= MIN(source->event_count, UINT16_MAX))
		return;
	struct sample sample = thread_sample(thread, STATE_RUNNING, time_ns);
	sample.cpu = event->cpu;
	sample.event = (uint16_t)raw->event;
	sample.weight = sample.period = raw->period;
	if (raw->is_biased ||
	    (raw->event == 0 && !raw->follows_skipped && is_first_of_own_clock(recorder, thread)))
		sample.flags = SAMPLE_UNPLACED;
	if (raw->in_kernel)
		sample.stack = stacks_intern_label(&recorder->stacks, NULL, "[kernel]", NULL);
	else
		sample.stack = stacks_intern(&recorder->stacks, thread, &raw->stack);
	sample.comm = thread->row.name; /* its runtime may have just named it */
	sample.lock = lock_worked_on(recorder, thread, raw);
	for (size_t i = raw->label_count; i-- > 0;)
		sample.labels = profile_label_set_add(recorder->options.writer, sample.labels,
						      &raw->labels[i], 0);
	profile_add_sample(recorder->options.writer, &sample);

	recorder->sample_count++;
	if (raw->event == 0 && recorder->clock_period_ns) {
		thread->sampled_ns += sample.weight;
		thread->last_stack = sample.stack;
		thread->last_sample_ns = time_ns;
	}
}
