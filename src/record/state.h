/* The recorder, as the files that handle its events see it. Private to this folder. */
#ifndef RECORD_STATE_H
#define RECORD_STATE_H

#include "record/calls.h"
#include "record/goroutines.h"
#include "record/heap.h"
#include "record/releases.h"
#include "record/stack.h"

#define LABEL_UNSAMPLED "[unsampled]"
#define LABEL_SHORT_WAITS "[short waits]"

/* Running time of a thread that is gone, for which there are no samples. */
struct shortfall {
	struct sample filler;
	uint64_t edge_ns; /* the part that may only have fallen after its last sample */
};

#define QUOTA_READINGS 32

/* The last changes of a cgroup's count of throttled time. */
struct quota_history {
	struct quota_reading {
		uint64_t time_ns, throttled_ns;
	} readings[QUOTA_READINGS]; /* a ring */
	uint32_t count;
};

struct recorder {
	struct recorder_options options;
	struct recording *recording;
	struct objects objects;
	struct namer *namer;
	struct tasks tasks;
	struct stacks stacks;
	struct goroutines goroutines;
	struct releases releases;
	struct heaps heaps;

	/* In the profile's time, as is every time below recorder.c. */
	bool started, in_run;
	bool closing; /* this flush is the file's last, so nothing may be held back */
	uint64_t run_start_ns, earlier_runs_ns;
	uint64_t latest_ns, submitted_ns;
	struct index_map notes; /* from the string of an id to that of its text */

	struct call_sampler calls;

	/* For running.c. */
	uint64_t sample_count;
	uint64_t clock_period_ns; /* between samples of event 0; 0 unless that is a clock */

	/* For waiting.c. */
	struct index_map kernel_locks; /* by address */
	struct index_map unplaced_locks; /* those in memory of no known kind */

	/* For resources.c: by the hash of each name given, how many lie under it. */
	struct index_map resources;

	/* For gauges.c. */
	uint64_t gauges_ns, gauges_due_ns;
	size_t gauges_turn;
	VECTOR(struct quota_history) quotas;

	/* For switches.c: the least wait that is worth a sample of its own, and how it is set. */
	uint64_t threshold_ns, window_start_ns;
	uint32_t window_samples;

	/* For ledger.c. */
	VECTOR(struct shortfall) shortfalls;
	int64_t carried_ns;
	uint64_t run_running_ns;
	uint64_t run_system_ns; /* that the kernel has charged to itself in this run */
	uint64_t kernel_credit_ns; /* how much more of the missed time may be called the kernel's */

	/* For overhead.c: of this file. */
	uint64_t running_ns, runnable_ns, switch_count, fork_count;
};

#endif
