/*
 * The waits of goroutines, which the kernel does not see. They are sampled, by looking at the
 * goroutines now and then. Each place in a process's list of them becomes a thread of the profile,
 * with no id and no counted time, so that the totals stay the kernel's.
 */
#ifndef RECORD_GOROUTINES_H
#define RECORD_GOROUTINES_H

#include "base/map.h"
#include "base/random.h"
#include "profile/model.h"

struct recorder;

struct goroutine {
	uint32_t thread; /* in the profile */
	struct profile_thread row;
	/* The wait that it was last seen in. Its weight is what has not been written yet. */
	struct sample wait;
	uint32_t sequence;
};

DEFINE_MAP(goroutine_map, uint64_t, struct goroutine);

/* A zeroed one is ready. */
struct goroutines {
	struct goroutine_map by_place; /* by their process's main thread, and their slot */
	uint64_t polled_ns, due_ns; /* in the profile's time */
	uint64_t spent_ns; /* of CPU time, on the last look */
	struct random random;
};

void goroutines_deinit(struct goroutines *goroutines);

/* Looks at them if that is due. Returns when it next is, or UINT64_MAX if no process has any. */
uint64_t goroutines_poll(struct recorder *recorder, uint64_t time_ns);
/* Writes what has been seen so far. */
void goroutines_flush(struct recorder *recorder);

#endif
