/* Tells a live process's heap from its stacks and its shared memory. */
#ifndef RECORD_LIVE_MEMORY_H
#define RECORD_LIVE_MEMORY_H

#include "profile/model.h"

/* Remembers the last process's map: with thousands of threads, reading one takes milliseconds. */
struct live_memory;

struct live_memory *live_memory_create(void);
void live_memory_destroy(struct live_memory *memory);

/* Sets the memory, file and offset of a lock from its address. */
void live_memory_place_lock(struct live_memory *memory, uint32_t pid, struct profile_lock *lock);

#endif
