#include "run/stat/syscall_ledger.h"

void syscall_ledger_deinit(struct syscall_ledger *ledger)
{
	ledger_call_map_deinit(&ledger->calls);
	vector_deinit(&ledger->each);
	ledger_counter_map_deinit(&ledger->counters);
	ledger_thread_map_deinit(&ledger->threads);
}

void syscall_ledger_follow(struct syscall_ledger *ledger, uint32_t tid)
{
	ledger_thread_map_insert(&ledger->threads, tid, NULL);
}

bool syscall_ledger_follows(const struct syscall_ledger *ledger, uint32_t tid)
{
	return ledger_thread_map_find(&ledger->threads, tid);
}

void syscall_ledger_forget(struct syscall_ledger *ledger, uint32_t tid, uint32_t cpu_limit)
{
	ledger_thread_map_remove(&ledger->threads, tid);
	for (uint32_t cpu = 0; !ledger->counters_are_shared && cpu < cpu_limit; cpu++)
		ledger_counter_map_remove(&ledger->counters, key_pair(tid, cpu));
}

static struct ledger_call *call_of(struct syscall_ledger *ledger, uint32_t number)
{
	struct ledger_call *call = ledger_call_map_insert(&ledger->calls, number, NULL);
	call->number = number;
	return call;
}

static void settle(struct syscall_ledger *ledger, const struct ledger_thread *thread,
		   uint64_t exit_ns)
{
	struct ledger_call one = { thread->number, 1, 1, exit_ns - thread->entry_ns,
				   thread->values };
	struct ledger_call *call = call_of(ledger, thread->number);
	call->returned++;
	call->time_ns += one.time_ns;
	for (size_t i = 0; i < LEDGER_EVENTS_MAX; i++)
		call->values.of[i] += one.values.of[i];
	if (ledger->keeps_each)
		vector_push(&ledger->each, one);
}

void syscall_ledger_add(struct syscall_ledger *ledger, const struct ledger_sample *sample)
{
	/*
	 * Every stretch on a CPU ends with a sample, so what the counters gained is this thread's.
	 */
	struct ledger_values *last = ledger_counter_map_insert(
		&ledger->counters,
		key_pair(ledger->counters_are_shared ? 0 : sample->tid, sample->cpu), NULL);
	struct ledger_thread *thread = ledger_thread_map_find(&ledger->threads, sample->tid);
	for (size_t i = 0; thread && thread->inside && i < LEDGER_EVENTS_MAX; i++)
		thread->values.of[i] += sample->values.of[i] - last->of[i];
	*last = sample->values;

	if (sample->moment == LEDGER_ENTRY && (thread || !ledger->only_followed)) {
		*ledger_thread_map_insert(&ledger->threads, sample->tid, NULL) =
			(struct ledger_thread){ true, sample->number, sample->time_ns };
		call_of(ledger, sample->number)->entered++;
	} else if (sample->moment == LEDGER_EXIT && thread && thread->inside) {
		thread->inside = false;
		if (thread->number == sample->number && sample->time_ns >= thread->entry_ns)
			settle(ledger, thread, sample->time_ns);
	}
}

void syscall_ledger_break(struct syscall_ledger *ledger)
{
	map_for_each(ledger_thread_map, thread, &ledger->threads)
		thread->value.inside = false;
}
