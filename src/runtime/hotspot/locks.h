/* Which of Java's locks a thread waits for. */
#ifndef RUNTIME_HOTSPOT_LOCKS_H
#define RUNTIME_HOTSPOT_LOCKS_H

#include "runtime/hotspot/vm.h"

/* It reads nothing from the process, so it may be asked of every sample. */
struct lock_search hotspot_plan_lock_search(const struct hotspot *vm,
					    const struct runtime_sample *sample,
					    const struct runtime_stack *stack);
void hotspot_explain_wait(struct hotspot *vm, struct runtime_wait *wait);
void hotspot_forget_locks(struct hotspot *vm);

#endif
