/* Which of Java's locks a thread waits for. */
#ifndef RUNTIME_HOTSPOT_LOCKS_H
#define RUNTIME_HOTSPOT_LOCKS_H

#include "runtime/hotspot/vm.h"

/* Sets `vm->wanted_lock`. It reads the process only for a stack that is taking a lock. */
void hotspot_find_wanted_lock(struct hotspot *vm, const struct runtime_sample *sample,
			      const struct runtime_stack *stack);
void hotspot_explain_wait(struct hotspot *vm, struct runtime_wait *wait);
void hotspot_forget_locks(struct hotspot *vm);

#endif
