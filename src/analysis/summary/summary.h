/* The few things most worth saying about a recording. */
#ifndef ANALYSIS_SUMMARY_SUMMARY_H
#define ANALYSIS_SUMMARY_SUMMARY_H

#include "analysis/heap/overview.h"
#include "analysis/query/totals.h"
#include "analysis/summary/activity.h"
#include "analysis/waits/blame.h"
#include "analysis/waits/hangs.h"
#include "analysis/waits/wrappers.h"

#define SUMMARY_ROWS 6
/* With fewer, even the largest share is known to no better than ten points either way. */
#define ENOUGH_SAMPLES 100

struct tally {
	uint64_t weight, samples;
};

/* A function outside the kernel, or one cause of work in it. */
struct running_row {
	char *cause; /* NULL for a function */
	struct call
		hottest; /* the function and its hottest line; for a cause, its hottest function */
	struct tally self;
	uint64_t total;
	uint32_t caller; /* the program's own function behind most of it, or FUNCTION_UNKNOWN */
};

DEFINE_VECTOR(running_rows, struct running_row);

/* Waits that are alike in reason, lock or resource, and place. */
struct blocked_row {
	uint64_t ns;
	enum wait_reason reason;
	const struct lock_contention *lock; /* the one that was waited for longest, or NULL */
	bool several_locks;
	const char *never_released; /* why nobody will release its lock, or NULL */
	const char *syscall, *resource, *peer; /* each NULL unless one stands for all the waits */
	uint32_t resources; /* how many there are, where no one of them is worth a row */
	struct wait_count waits;
	struct call site;
	struct distinct_callers callers;
	struct blame
		holders; /* during these waits, for the first SUMMARY_ROWS that are for locks */
	uint32_t threads;
};

/* Waits are of three kinds, so that the second and third do not drown the first. */
enum wait_kind {
	WAIT_MATTERS,
	WAIT_IDLE, /* of a thread that had next to nothing to do */
	WAIT_FOR_OTHERS, /* for a child or a thread to end, whose own time is accounted for */
	WAIT_KIND_COUNT
};

struct blocked_rows {
	VECTOR_FIELDS(struct blocked_row); /* all of them, longest first */
	uint64_t ns;
	uint32_t threads;
	bool has_goroutines; /* among those */
};

/* The processes that have one public name. */
struct command_row {
	uint32_t name; /* string */
	uint32_t processes;
	uint64_t running_ns, longest_ns;
	uint64_t peak_bytes; /* of the largest, or 0 */
};

/* The largest part of some trouble, and where it lies. */
struct largest_part {
	uint64_t all, most;
	uint32_t object;
};

struct finding {
	const char *id;
	char *text; /* what was seen and what to do next */
	bool minor; /* true, but of little consequence for this recording */
	bool leads; /* it is the answer, and comes before all else */
};

DEFINE_VECTOR(finding_list, struct finding);

/* Borrows the profile and the filter's lists. */
struct summary {
	struct query *query; /* of all events and states; it names the functions */
	struct totals totals;

	/* Of the query's event, the idle tasks aside. */
	struct tally running, idle, kernel;
	struct tally phases[PHASE_COUNT];
	struct sample_quality quality;
	bool exact; /* every event is a sample */
	struct running_rows functions, causes; /* the top SUMMARY_ROWS */
	uint64_t hidden_kernel_ns, unsampled_ns;
	struct largest_part unnamed, unnamed_jit; /* by weight */

	/* Of all events. */
	uint64_t samples;
	struct largest_part truncated; /* by samples */
	enum stack_end truncation; /* the cause of `truncated.most` */

	struct blocked_rows blocked[WAIT_KIND_COUNT];
	struct lock_list locks; /* measured only if they matter, until summary_find_locks() */
	struct hangs hangs;
	uint64_t throttled_ns;
	const char *quota; /* that throttled the longest */
	VECTOR(struct command_row) commands; /* by falling running time */
	struct string_table texts;
	struct heap_overview heap;
	struct finding_list findings; /* the most pressing first */
};

/* The filter's view is passed over. */
struct error *summary_create(const struct profile *profile, const struct query_filter *filter,
			     struct summary **out);
void summary_destroy(struct summary *summary);
DEFINE_RELEASE(summary)

/* Measures `locks`, unless the summary has needed them already. */
struct error *summary_find_locks(struct summary *summary);

/* "disk fsync /var/log/x", "pipe to gzip", "sleep". The last two may be NULL. The caller frees it.
 */
char *wait_describe(enum wait_reason reason, const char *syscall, const char *resource);

/* Whether there are enough samples for shares of the running time to mean anything. */
static inline bool summary_has_shares(const struct summary *summary)
{
	return summary->exact || summary->running.samples >= ENOUGH_SAMPLES;
}

#endif
