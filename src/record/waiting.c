#include "record/waiting.h"

#include "base/clock.h"
#include "record/holds.h"
#include "record/resources.h"

static uint32_t add_user_lock(struct recorder *recorder, const struct process *process,
			      uint64_t address, enum lock_memory assumed)
{
	const struct host *host = recorder->options.host;
	const struct mapping *mapping = space_find_data(&process->space, address);
	struct profile_lock lock = { .address = address, .process = process->main_thread };
	if (mapping) {
		lock.memory = MEMORY_GLOBAL;
		lock.object = object_index(&recorder->objects, mapping->object);
		lock.offset = address - mapping->bias;
	} else if (host->place_lock && assumed != MEMORY_MANAGED) {
		host->place_lock(host->context, process->pid, &lock);
	}
	lock.memory = lock.memory ?: assumed;
	lock.name = profile_intern_string(
		recorder->options.writer,
		languages_lock_name(&recorder->stacks.languages, process, address));
	uint32_t index = profile_add_lock(recorder->options.writer, &lock);
	if (!lock.memory && !lock.name)
		index_map_insert(&recorder->unplaced_locks, index, NULL);
	if (mapping && !lock.name)
		namer_ask_lock(recorder->namer, index, &lock, mapping->object, lock.offset);
	return index;
}

static uint32_t add_kernel_lock(struct recorder *recorder, uint64_t address)
{
	struct profile_lock lock = { .address = address, .memory = MEMORY_KERNEL };
	uint32_t index = profile_add_lock(recorder->options.writer, &lock);
	namer_ask_lock(recorder->namer, index, &lock, recorder->objects.kernel, address);
	return index;
}

uint32_t waiting_intern_lock(struct recorder *recorder, struct thread *thread, uint64_t address,
			     enum lock_memory memory)
{
	bool in_kernel = memory == MEMORY_KERNEL;
	struct process *process = thread->process;
	uint32_t *index = index_map_insert(in_kernel ? &recorder->kernel_locks : &process->locks,
					   address, NULL);
	if (!*index)
		*index = in_kernel ? add_kernel_lock(recorder, address) :
				     add_user_lock(recorder, process, address, memory);
	/* A sample in futex(2) may have met it first, which does not show that it is shared. */
	if (memory == MEMORY_SHARED && index_map_remove(&recorder->unplaced_locks, *index))
		profile_update_lock(
			recorder->options.writer, *index,
			&(struct profile_lock){ address, process->main_thread, .memory = memory });
	return *index;
}

struct wait_site waiting_site(struct recorder *recorder, struct thread *thread,
			      const struct raw_cause *seen)
{
	const struct raw_cause explained = stacks_explain_wait(&recorder->stacks, thread, seen);
	const struct raw_cause *cause = &explained;
	struct wait_site site = { .reason = cause->reason ?: REASON_OTHER,
				  .flags = cause->timed ? SAMPLE_TIMED : 0 };
	resources_label_site(recorder, thread, cause, &site);
	if (cause->reason == REASON_JOIN && cause->owner_tid) {
		const struct thread *joined = tasks_find_in_namespace(
			&recorder->tasks, thread->process, cause->owner_tid);
		site.awaited = joined ? joined->index : 0;
		site.reason = joined ? REASON_JOIN : REASON_FUTEX;
	}
	site.is_managed = cause->is_managed || cause->reason != seen->reason ||
			  cause->lock_address != seen->lock_address;
	enum lock_memory memory = cause->reason == REASON_KERNEL_LOCK ? MEMORY_KERNEL :
				  cause->is_managed		      ? MEMORY_MANAGED :
				  cause->shared			      ? MEMORY_SHARED :
									MEMORY_UNKNOWN;
	if (cause->lock_address)
		site.lock = waiting_intern_lock(recorder, thread, cause->lock_address, memory);
	if (cause->owner_tid != seen->owner_tid && cause->owner_tid && site.lock) {
		thread->site.lock = site.lock;
		holds_add_owner(recorder, thread, cause->owner_tid, recorder->latest_ns, false);
	}
	/* Samples in futex(2) know only the word. */
	if (cause->futex_offset)
		*index_map_insert(&thread->process->locks,
				  cause->lock_address + cause->futex_offset, NULL) = site.lock;
	return site;
}

/* Adds the part of a wait that ends at `end_ns`, less any that precedes the recording. */
static void add_part(struct recorder *recorder, struct thread *thread, struct sample sample,
		     uint64_t end_ns, uint64_t duration_ns, uint64_t weight_ns)
{
	sample.duration_ns = MIN(duration_ns, end_ns);
	sample.time_ns = end_ns - sample.duration_ns;
	sample.weight = elapsed_ns(duration_ns - sample.duration_ns, weight_ns);
	if (sample.weight)
		holds_write_wait(recorder, thread, &sample);
}

/* Where the wait is, and what for: from the event, or else from the piece before. */
static void locate(struct recorder *recorder, struct thread *thread, const struct raw_wait *wait)
{
	uint32_t stack = wait->too_short ? stacks_intern_label(&recorder->stacks, thread,
							       LABEL_SHORT_WAITS, &wait->stack) :
					   stacks_intern(&recorder->stacks, thread, &wait->stack);
	bool repeats = stack < STACK_ROOTS && thread->earlier_ns;
	if (repeats)
		stack = thread->site.stack;
	if (stack < STACK_ROOTS)
		stack = stacks_intern_label(&recorder->stacks, thread, LABEL_UNSAMPLED, NULL);
	struct raw_cause cause = wait->cause;
	if (wait->too_short)
		waiting_doubt(&cause);
	bool knew_more = thread->earlier_ns && cause.reason == thread->site.reason &&
			 !cause.lock_address && !cause.resource.name;
	/* Without the stack, a runtime cannot tell its lock again. */
	knew_more |= repeats && thread->site.is_managed;
	if (wait->blocked_ns && !knew_more && (!repeats || cause.reason > REASON_OTHER))
		thread->site = waiting_site(recorder, thread, &cause);
	thread->site.stack = stack;
}

void waiting_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t end_ns)
{
	const struct raw_wait *wait = &event->wait;
	const struct thread *waker =
		wait->waker_tid ? tasks_find(&recorder->tasks, wait->waker_tid) : NULL;
	struct sample blocked = thread_sample(thread, STATE_BLOCKED, 0);
	locate(recorder, thread, wait);
	if (wait->cause.owner_address)
		holds_add_owner(recorder, thread, wait->cause.owner_tid, end_ns, false);
	waiting_place(&blocked, thread->site);
	blocked.earlier_ns = thread->earlier_ns;
	blocked.busy_ns = wait->busy_ns;
	blocked.cpu = event->cpu;
	blocked.waker = waker ? waker->index : 0;
	blocked.flags |= (wait->unfinished ? SAMPLE_UNFINISHED : 0) |
			 (wait->estimated ? SAMPLE_ESTIMATED : 0) |
			 (wait->woken_from_outside ? SAMPLE_WOKEN_FROM_OUTSIDE : 0) |
			 (wait->woken_by_interrupt ? SAMPLE_WOKEN_BY_INTERRUPT : 0);
	add_part(recorder, thread, blocked, elapsed_ns(wait->runnable_ns, end_ns), wait->blocked_ns,
		 wait->blocked_weight_ns);
	holds_forget_before(thread, end_ns);
	thread->earlier_ns += wait->blocked_ns + wait->runnable_ns;
	if (!wait->unfinished)
		thread->earlier_ns = 0;

	struct sample runnable = thread_sample(thread, STATE_RUNNABLE, 0);
	runnable.stack = blocked.stack;
	runnable.busy_ns = wait->blocked_ns ? 0 : wait->busy_ns;
	runnable.cpu = event->cpu;
	runnable.flags = blocked.flags & (SAMPLE_UNFINISHED | SAMPLE_ESTIMATED);
	add_part(recorder, thread, runnable, end_ns, wait->runnable_ns, wait->runnable_weight_ns);
}
