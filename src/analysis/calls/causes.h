/* What some calls did that typical ones did not, from the samples that fell within them. */
#ifndef ANALYSIS_CALLS_CAUSES_H
#define ANALYSIS_CALLS_CAUSES_H

#include "analysis/calls/timed_call.h"
#include "analysis/waits/blame.h"

struct call_cause {
	struct id_list stack; /* functions, root first */
	size_t shared; /* how many of those, from the root, the program is usually in too */
	enum thread_state state;
	enum wait_reason reason;
	char *resource; /* what was waited for, or NULL */
	struct blame holders; /* of a lock */
	uint64_t excess_ns; /* in an average slow call */
	uint64_t samples;
};

struct explanation {
	double count; /* of the slow calls */
	uint64_t excess_ns; /* of an average slow call over a typical one */
	uint64_t unknown_ns; /* the part of that which no sample saw */
	bool too_few_samples; /* so the causes may be chance */
	bool is_runtimes; /* no cause has a function of the program's: a compiler's thread, say */
	VECTOR(struct call_cause) causes; /* by falling excess */
};

/* The calls to explain and those to set them against, all of one set. */
struct contrast {
	const struct call_set *set;
	struct timed_calls slow, typical;
	struct explanation *out;
};

/* `everything` is from query_create_everything(). One pass over the samples serves them all. */
void contrasts_explain(const struct query *everything, const struct contrast *contrasts,
		       size_t count);
void explanation_deinit(struct explanation *explanation);

/* "compact <- handle_request": from the program's innermost function out to the usual path. */
void call_cause_append_place(struct buffer *out, const struct function_table *functions,
			     const struct call_cause *cause);
/* "running", or "mutex cache_lock". */
void call_cause_append_activity(struct buffer *out, const struct call_cause *cause);

#endif
