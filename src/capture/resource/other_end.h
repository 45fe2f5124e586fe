/*
 * Which process has the other end of a pipe or a socket. Those are passed down, so only the family
 * of the process that waits is searched: all that descends from its grandparent, init aside.
 */
#ifndef CAPTURE_RESOURCE_OTHER_END_H
#define CAPTURE_RESOURCE_OTHER_END_H

#include "base/budget.h"
#include "base/map.h"

/* An end that is sought. It has no padding. */
struct end_key {
	uint64_t inode;
	uint32_t access; /* S_IRUSR or S_IWUSR, as /proc/PID/fd shows it */
	uint32_t waiting_pid;
};

struct found_end {
	uint32_t pid; /* 0 for none, or several */
	uint64_t valid_until_ns, validity_ns;
};

DEFINE_MAP(end_map, struct end_key, struct found_end);

/* A zeroed one is ready. */
struct other_ends {
	struct end_map found;
	struct budget budget;
};

void other_ends_deinit(struct other_ends *ends);

/*
 * The one process that has it, which may be the waiting one; or the one from which all the others
 * that have it descend, as from a script; else 0.
 */
uint32_t other_ends_find(struct other_ends *ends, struct end_key key);

#endif
