/* Workloads that do one thing only, to learn what that thing costs while it is watched. */
#ifndef RUN_OVERHEAD_EXERCISE_H
#define RUN_OVERHEAD_EXERCISE_H

#include "base/error.h"

#define EXERCISE_SWITCHES "switches"
#define EXERCISE_THREADS "threads"

/* Runs one of them in this process, which it confines to one CPU. */
struct error *exercise_run(const char *name);

#endif
