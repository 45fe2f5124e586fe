#include "record/goroutines.h"

#include "base/clock.h"
#include "record/waiting.h"

#define MEAN_INTERVAL_NS (10 * NS_PER_MS)
/* With many goroutines or processes, the looks get rarer, and take no more of a CPU than this. */
#define CPU_SHARE_DIVISOR 100

struct look {
	struct recorder *recorder;
	struct thread thread; /* lends the process to the code that interns stacks and locks */
	uint64_t from_ns, to_ns; /* the time that it stands for */
};

void goroutines_deinit(struct goroutines *goroutines)
{
	goroutine_map_deinit(&goroutines->by_place);
	*goroutines = (struct goroutines){ 0 };
}

static void write_wait(struct recorder *recorder, struct goroutine *goroutine, bool goes_on)
{
	struct sample *wait = &goroutine->wait;
	if (!wait->weight)
		return;
	wait->flags = SAMPLE_ESTIMATED | (goes_on ? SAMPLE_UNFINISHED : 0);
	profile_add_sample(recorder->options.writer, wait);
	wait->time_ns += wait->duration_ns;
	wait->earlier_ns += wait->duration_ns;
	wait->weight = wait->duration_ns = 0;
}

static struct goroutine *goroutine_at(struct look *look, uint32_t slot)
{
	struct recorder *recorder = look->recorder;
	const struct process *process = look->thread.process;
	struct goroutine *goroutine = goroutine_map_insert(
		&recorder->goroutines.by_place, key_pair(process->main_thread, slot), NULL);
	if (goroutine->thread)
		return goroutine;
	goroutine->row = (struct profile_thread){
		.pid = process->pid,
		.namespace_pid = process->namespace_pid,
		.process = process->main_thread,
		.name = profile_intern_string(recorder->options.writer, GOROUTINE_NAME),
		.command = process->command,
		.public_command = process->public_command,
		.run = recorder->tasks.run,
		.start_ns = look->from_ns,
		.end_ns = look->from_ns,
	};
	goroutine->thread = profile_add_thread(recorder->options.writer, &goroutine->row);
	return goroutine;
}

static void see_goroutine(void *context, const struct runtime_goroutine *seen)
{
	struct look *look = context;
	struct recorder *recorder = look->recorder;
	struct goroutine *goroutine = goroutine_at(look, seen->slot);
	uint32_t stack = stacks_intern(&recorder->stacks, &look->thread, &seen->stack);
	struct sample *wait = &goroutine->wait;
	if (wait->stack != stack || goroutine->sequence != seen->sequence ||
	    sample_end_ns(wait) != look->from_ns) {
		write_wait(recorder, goroutine, false);
		look->thread.index = goroutine->thread;
		look->thread.row = goroutine->row;
		*wait = thread_sample(&look->thread, STATE_BLOCKED, look->from_ns);
		waiting_place(wait, waiting_site(recorder, &look->thread, &seen->cause));
		wait->stack = stack;
		goroutine->sequence = seen->sequence;
	}
	wait->duration_ns += look->to_ns - look->from_ns;
	wait->weight += (look->to_ns - look->from_ns) * seen->stands_for;
}

/* Returns whether it has goroutines. */
static bool poll_process(struct recorder *recorder, const struct thread *main_thread,
			 uint64_t time_ns)
{
	struct look look = {
		.recorder = recorder,
		.thread = { .process = main_thread->process },
		.from_ns = MIN(MAX(recorder->goroutines.polled_ns, main_thread->row.start_ns),
			       time_ns),
		.to_ns = time_ns,
	};
	bool has_any =
		languages_poll_goroutines(&recorder->stacks.languages, main_thread->process,
					  &(struct goroutine_visitor){ see_goroutine, &look });
	vector_deinit(&look.thread.levels);
	return has_any;
}

uint64_t goroutines_poll(struct recorder *recorder, uint64_t time_ns)
{
	struct goroutines *goroutines = &recorder->goroutines;
	if (!(recorder->recording->flags & RECORDING_WAITS))
		return UINT64_MAX;
	if (time_ns < goroutines->due_ns)
		return goroutines->due_ns;

	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool any = false;
	map_for_each(language_process_map, entry, &recorder->stacks.languages.processes) {
		const struct thread *main_thread = tasks_find(&recorder->tasks, entry->key->pid);
		if (main_thread && main_thread->process == entry->key &&
		    !thread_has_exited(main_thread))
			any |= poll_process(recorder, main_thread, time_ns);
	}
	goroutines->polled_ns = time_ns;
	if (!any)
		return UINT64_MAX;
	/* At random, so as not to fall in step with the program. */
	uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	/* One dear look, such as the first, says nothing of the next. */
	uint64_t mean_ns =
		MAX(MEAN_INTERVAL_NS, MIN(spent_ns, goroutines->spent_ns) * CPU_SHARE_DIVISOR);
	goroutines->spent_ns = spent_ns;
	return goroutines->due_ns =
		       time_ns + mean_ns / 2 + random_below(&goroutines->random, mean_ns);
}

void goroutines_flush(struct recorder *recorder)
{
	struct goroutines *goroutines = &recorder->goroutines;
	map_for_each(goroutine_map, entry, &goroutines->by_place) {
		struct goroutine *goroutine = &entry->value;
		uint64_t end_ns = sample_end_ns(&goroutine->wait);
		write_wait(recorder, goroutine, end_ns == goroutines->polled_ns);
		if (goroutine->row.end_ns == end_ns)
			continue;
		goroutine->row.end_ns = end_ns;
		profile_update_thread(recorder->options.writer, goroutine->thread, &goroutine->row);
	}
}
