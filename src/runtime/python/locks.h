/* Tells a wait for a threading.Lock or RLock from the other things that CPython makes of a sem_t.
 */
#ifndef RUNTIME_PYTHON_LOCKS_H
#define RUNTIME_PYTHON_LOCKS_H

#include "runtime/python/objects.h"

/* The frames between sem_wait() and the method of the lock are within this much of the stack. */
#define PYTHON_WAIT_STACK_SIZE 1024

/* Where the last stack that was read had got to. A zeroed one is ready. */
struct python_wait_site {
	uint64_t place; /* of the innermost Python frame; 0 if that cannot be taking a lock */
	uint64_t stack_address;
	size_t stack_size;
	uint8_t stack[PYTHON_WAIT_STACK_SIZE];
	struct index_map takes_lock; /* by place, since a search of the stack is slow */
};

/* The address that stands for the lock, or 0 if the semaphore is not seen to be one's. */
uint64_t python_lock_find(struct python_heap *heap, struct python_wait_site *site,
			  uint64_t semaphore);

#endif
