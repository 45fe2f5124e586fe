#include <inttypes.h>

#include "output/json/json.h"
#include "output/waits/locks.h"

static json_t *stack_json(const struct query *query, const struct lock_stack *stack)
{
	json_t *names = json_array();
	if (stack->stack == STACK_NOT_WALKED) {
		json_push(names, json_text(stack->unknown ? "[unknown]" : "[unsampled]"));
		return names;
	}
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(&query->functions, stack->stack, &calls);
	vector_for_each(call, &calls)
		json_push(names, json_text(query->functions.items[call->function].name));
	return names;
}

static json_t *stacks_json(const struct query *query, const struct lock_stacks *stacks,
			   const char *time_key, bool with_activity)
{
	json_t *list = json_array();
	vector_for_each(stack, stacks) {
		json_t *entry = json_push(list, json_object());
		json_put(entry, "stack", stack_json(query, stack));
		json_put(entry, time_key, json_count(stack->ns));
		if (with_activity)
			json_put(entry, "activity",
				 json_text(stack->stack ? wait_reason_name(stack->reason) : NULL));
	}
	return list;
}

static json_t *holder_threads_json(const struct profile *profile,
				   const struct lock_contention *lock)
{
	json_t *list = json_array();
	vector_for_each(holder, &lock->holder_threads) {
		const struct profile_thread *thread = &profile->threads.items[holder->thread];
		json_t *entry = json_push(list, json_object());
		json_put(entry, "pid", json_count_if(holder->thread, thread->pid));
		json_put(entry, "tid", json_count_if(holder->thread, thread->tid));
		json_put(entry, "wait_ns", json_count(holder->ns));
	}
	return list;
}

struct error *locks_print_json(FILE *stream, const struct query *query,
			       const struct lock_list *locks)
{
	bool sees_kernel = !(query->profile->recording.flags & RECORDING_KERNEL_HIDDEN);
	json_auto_t *document = json_document();
	json_t *list = json_put(document, "locks", json_array());
	vector_for_each(lock, locks) {
		json_t *entry = json_push(list, json_object());
		json_put(entry, "name", json_text(lock->name));
		/* As text: a kernel address is more than a JSON number can hold. */
		json_put(entry, "address", json_sprintf("0x%" PRIx64, lock->address));
		json_put(entry, "kind", json_text(wait_reason_name(lock->kind)));
		json_put(entry, "contention",
			 lock->kind == REASON_FUTEX ?
				 json_null() :
				 json_boolean(wait_reason_is_lock(lock->kind)));
		json_put(entry, "pid", json_count_if(lock->pid, lock->pid));
		json_put(entry, "wait_ns", json_count(lock->wait_ns));
		json_put(entry, "count", json_count(lock->waits));
		json_put(entry, "longest_ns", json_count(lock->longest_ns));
		json_put(entry, "threads", json_count(lock->threads));
		json_put(entry, "kernel_cpu_ns", json_count_if(sees_kernel, lock->kernel_cpu_ns));
		json_put(entry, "waiters", stacks_json(query, &lock->waiters, "wait_ns", false));
		json_put(entry, "holders", stacks_json(query, &lock->holders, "wait_ns", true));
		json_put(entry, "holder_threads", holder_threads_json(query->profile, lock));
		json_put(entry, "kernel_callers",
			 stacks_json(query, &lock->kernel_callers, "cpu_ns", false));
	}
	return json_print(stream, document);
}
