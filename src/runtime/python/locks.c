#include "runtime/python/locks.h"

#define PLACES_MAX 4096

static bool is_lock(const struct python_heap *heap, uint64_t object)
{
	uint64_t type = python_type_of(heap, object);
	return type && (python_type_is_named(heap, type, "_thread.lock") ||
			python_type_is_named(heap, type, "_thread.RLock"));
}

/* The lock object points at its semaphore, and the method that waits keeps the object at hand. */
static bool has_lock_of(const struct python_heap *heap, const struct unwind_bytes *stack,
			uint64_t semaphore)
{
	uint64_t object;
	for (uint64_t at = stack->address; runtime_stack_word(stack, at, 8, &object); at += 8)
		if (object % 8 == 0 && object > UINT16_MAX &&
		    runtime_read_number(heap->process, object + heap->layout->object_size, 8) ==
			    semaphore &&
		    is_lock(heap, object))
			return true;
	return false;
}

uint64_t python_lock_find(struct python_heap *heap, struct python_wait_site *site,
			  uint64_t semaphore)
{
	if (!site->place || !semaphore)
		return 0;
	/*
	 * A PyMutex lies in the object itself. Each of its waiters has a semaphore on its own
	 * stack, which follows the mutex's address: see `struct wait_entry` in
	 * Python/parking_lot.c.
	 */
	struct unwind_bytes stack = { site->stack, site->stack_size, site->stack_address };
	uint64_t mutex;
	if (runtime_stack_word(&stack, semaphore - 8, 8, &mutex))
		return is_lock(heap, mutex - heap->layout->object_size) ? mutex : 0;

	if (index_map_count(&site->takes_lock) >= PLACES_MAX)
		index_map_clear(&site->takes_lock);
	bool added;
	uint32_t *takes_lock = index_map_insert(&site->takes_lock, site->place, &added);
	if (added)
		*takes_lock = has_lock_of(heap, &stack, semaphore);
	return *takes_lock ? semaphore : 0;
}
