/* Events that count the calling thread, in as few groups as will hold them. */
#ifndef LIB_COUNTER_SET_H
#define LIB_COUNTER_SET_H

#include "event/event.h"
#include "event/reading.h"

struct counter_member {
	int fd; /* -1 for context switches that come from getrusage() */
	uint64_t kernel_id; /* which tells `fd` from whatever takes its number */
	size_t leader;
	size_t group_size; /* for a leader, else 0 */
	struct perf_event_mmap_page *page; /* or NULL */
};

/* A zeroed one is empty. */
struct counter_set {
	struct event_list events;
	VECTOR(struct counter_member) members; /* one for each event */
	uint64_t *scratch; /* for a group's read */
	bool uses_rusage; /* so only the counted thread can read it */
	bool is_mapped; /* every member has its page */
};

struct counter_set_options {
	bool direct;
	/* So that it is never scaled with hardware that has to share counters. */
	bool software_apart;
};

/* On failure the set still has to be deinitialized. */
struct error *counter_set_init(struct counter_set *set, const char *events,
			       struct counter_set_options options);
void counter_set_deinit(struct counter_set *set);
/* For the child of a fork, which gets the descriptors but not the pages. */
void counter_set_forget_pages(struct counter_set *set);

/* False once the program has closed a descriptor that a read would use, whatever has its number. */
bool counter_set_is_readable(const struct counter_set *set);

/* Each fills one reading for every id of `events`. */
bool counter_set_read(struct counter_set *set, struct counter_reading *readings);
/* Only on the counted thread. False where it is not possible just now. */
bool counter_set_read_directly(const struct counter_set *set, struct counter_reading *readings);

#endif
