/* Calls, time and counts for each system call, from entry to exit. */
#ifndef RUN_STAT_SYSCALLS_H
#define RUN_STAT_SYSCALLS_H

#include "run/stat/feed.h"
#include "run/stat/scope.h"
#include "run/stat/stat.h"

struct syscalls;

/* Opens the events and calibrates them. The options, the scope and the zeroed table outlive it. */
struct error *syscalls_create(const struct stat_options *options, const struct scope *scope,
			      struct stat_table *table, struct syscalls **out);
void syscalls_destroy(struct syscalls *syscalls);

struct feed *syscalls_feed(struct syscalls *syscalls);
void syscalls_start(struct syscalls *syscalls);
/* Stops, and fills in the table, by falling time. */
void syscalls_finish(struct syscalls *syscalls);

#endif
