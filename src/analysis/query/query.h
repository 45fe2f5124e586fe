/*
 * The part of a profile that a question is about. Every output reads its samples through a query,
 * so they all agree. A query does not change once made, and several threads may read it.
 */
#ifndef ANALYSIS_QUERY_QUERY_H
#define ANALYSIS_QUERY_QUERY_H

#include "analysis/query/functions.h"
#include "base/statistics.h"
#include "base/text.h"

enum view { VIEW_CPU, VIEW_WAIT, VIEW_WALL, VIEW_ALLOCATED, VIEW_PEAK, VIEW_LEAKED, VIEW_COUNT };

/* Its samples are blocks of memory, which come as running samples that weigh bytes. See heap.h. */
static inline bool view_is_heap(enum view view)
{
	return view >= VIEW_ALLOCATED;
}

static inline bool view_has_waits(enum view view)
{
	return view == VIEW_WAIT || view == VIEW_WALL;
}

/* "cpu", "wait", "wall", "allocated", "peak", "leaked", then NULL. */
extern const char *const view_names[VIEW_COUNT + 1];

/* A zeroed one passes all the running time of the first event. An empty list passes everything. */
struct query_filter {
	enum view view;
	bool view_chosen; /* by the user; else what shows running and waiting apart may show both */
	const char *event; /* its name, or NULL */
	bool all_events; /* weights may then be of several units */
	bool no_idle; /* leave out the CPUs' idle tasks */
	bool no_inline;
	enum frame_choice frames;
	struct time_range time;
	struct text_list comms;
	/* By label: a whole value, or whole parts of one, such as "load/parse" of a path. */
	struct text_list labels[LABEL_KEY_COUNT];
	/* These two test a running sample's innermost frame, and every frame of a wait. */
	struct text_list dsos, symbols;
	bool with_callees; /* they test every frame of a running sample too */
	struct id_list pids, tids, cpus;
	/* With either of these, only the time within calls passes: see calls/slow_calls.h. */
	uint64_t slower_than_ns;
	const char *call;
};

void query_filter_deinit(struct query_filter *filter);
static inline bool query_filter_tests_calls(const struct query_filter *filter)
{
	return filter->slower_than_ns || filter->call;
}

bool query_filter_tests_labels(const struct query_filter *filter);
/* Whether it picks among a thread's samples by more than their time, as no count can. */
bool query_filter_splits_threads(const struct query_filter *filter);

struct query {
	const struct profile *profile; /* with the stacks that `filter.frames` shows */
	/* A shallow copy. For another view or range, copy it, change it and make another query. */
	struct query_filter filter;
	struct function_table functions;
	uint32_t event; /* of the running samples; there is none if the profile has no events */
	enum weight_unit unit; /* of the weights */
	struct heap_view *heap; /* NULL unless the view is of the heap */
	struct query_index *index;
};

/* Borrows the profile and the filter's lists. Make it anew after any change to the profile. */
struct error *query_create(const struct profile *profile, const struct query_filter *filter,
			   struct query **out);
void query_destroy(struct query *query);
DEFINE_RELEASE(query)

/* The same query in the wall view, if it has both time and waits to add up; else as it is. */
struct error *query_widen(const struct query *query, struct query **out);

/* The name of the query's event, or "" if there is none. */
const char *query_event_name(const struct query *query);
/* Whether it is the query's event, or the same on another kind of core. */
bool query_has_event(const struct query *query, uint32_t event);
/* The unit of the weights that the query gives to an event's samples. */
enum weight_unit query_event_unit(const struct query *query, uint32_t event);
/* Whether --pid and --tid let this thread through. */
bool query_has_thread(const struct query *query, uint32_t thread);
/* Whether --dso and --symbol let this function through. */
bool query_has_function(const struct query *query, uint32_t function);

/* Streams the samples that pass, in file order. */
struct query_reader {
	const struct query *query;
	bool any_code; /* set it to pass over --dso and --symbol */
	struct sample_reader samples;
	struct sample current;
	struct index_map label_verdicts; /* by set and lock */
};

void query_reader_init(struct query_reader *reader, const struct query *query);
/* Passes over most samples outside one of profile_windows(), and clips none to it. */
void query_reader_init_window(struct query_reader *reader, const struct query *query,
			      struct time_range window);
void query_reader_deinit(struct query_reader *reader);
/*
 * The next sample, valid until the next call, or NULL. Its weight is in the query's unit. A wait is
 * clipped to the time range, and has its reason refined by the names on its stack.
 */
const struct sample *query_reader_next(struct query_reader *reader);

/* What tells groups apart, besides stack, state, reason, event and idleness. */
struct grouping {
	bool comm, thread, cpu, labels, lock;
	bool blocked_thread; /* as `thread`, for blocked time alone */
	bool wait_labels; /* as `labels`, for waits alone */
	bool any_code; /* pass over --dso and --symbol */
};

/* How often threads waited. A wait counts once, however many pieces it was written in. */
struct wait_count {
	double blocked, runnable; /* estimates, where short waits were sampled */
	uint64_t longest_ns;
};

static inline void wait_count_add(struct wait_count *sum, struct wait_count count)
{
	sum->blocked += count.blocked;
	sum->runnable += count.runnable;
	sum->longest_ns = MAX(sum->longest_ns, count.longest_ns);
}

/* The turn in the run queue that follows a blocked wait is a part of that wait. */
static inline uint64_t wait_count_total(struct wait_count count)
{
	return MAX(whole_part((count.blocked > 0 ? count.blocked : count.runnable) + 0.5),
		   count.longest_ns > 0);
}

/* In a heap view: how many blocks some samples stand for, and the variance of their bytes. */
struct block_count {
	double count, variance;
};

/* Samples that are alike. The fields are those of a sample, and 0 where not asked for. */
struct group {
	uint32_t stack, comm, thread, cpu, labels, lock;
	uint16_t event;
	uint8_t state, reason;
	uint16_t idle; /* not 0 for a CPU's idle task */
	uint16_t filler; /* not 0 for time that no sample saw */
	uint64_t weight;
	uint64_t samples; /* fillers count as none */
	struct wait_count waits;
	struct block_count blocks;
};

struct group_list {
	VECTOR_FIELDS(struct group); /* in the order of their first samples */
	uint64_t weight, samples; /* of them all */
	struct sample_quality quality; /* of the running samples of the query's event */
};

/* One pass over the samples. `out` is overwritten; vector_deinit() frees it. */
void query_gather(const struct query *query, struct grouping by, struct group_list *out);
/* The same pass also gives `threads`: groups by thread and without stacks. It may be NULL. */
void query_gather_with_threads(const struct query *query, struct grouping by,
			       struct group_list *out, struct group_list *threads);

#endif
