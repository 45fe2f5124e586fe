/*
 * The formats that a query can be written in. Each writes to a stream that stays the caller's, who
 * checks it for write errors afterwards.
 */
#ifndef OUTPUT_EXPORT_EXPORT_H
#define OUTPUT_EXPORT_EXPORT_H

#include "analysis/tables/calltree.h"
#include "base/notify.h"
#include "output/json/json.h"

/* Zeroed options are the defaults. */
struct export_options {
	bool weigh_samples; /* weights are counts of samples, whatever the query's unit */
	bool no_source; /* the page quotes no source files */
	bool with_arguments; /* whole command lines and process titles, for export_write() */
	const struct notifier *notifier; /* or NULL */
};

/* Reach these through export_write(). */
typedef struct error *export_writer(const struct query *query, const struct export_options *options,
				    FILE *stream);

export_writer folded_write;
export_writer svg_write;
export_writer html_write; /* in output/html */
export_writer pprof_write; /* gzipped */
export_writer firefox_write;
export_writer speedscope_write;
export_writer callgrind_write;
export_writer gmon_write;

struct export_format {
	const char *name;
	const char *suffix; /* of a file name that implies the format */
	bool binary;
	export_writer *write;
};

/* Ends with a zeroed one. */
extern const struct export_format export_formats[];

/*
 * The way to every format, so that none has to know what may be shared. Unless the options say
 * otherwise, `profile` loses its arguments for good (profile/sharing.h). The query is one of it.
 */
struct error *export_write(export_writer *write, struct profile *profile, const struct query *query,
			   const struct export_options *options, FILE *stream);

static inline uint64_t export_weight(const struct export_options *options, struct cost cost)
{
	return options->weigh_samples ? cost.samples : cost_weight(cost);
}

static inline uint64_t export_sample_weight(const struct export_options *options,
					    const struct sample *sample)
{
	return options->weigh_samples ? !(sample->flags & SAMPLE_FILLER) : sample->weight;
}

/* Of export_weight(). */
static inline enum weight_unit export_unit(const struct query *query,
					   const struct export_options *options)
{
	return options->weigh_samples ? UNIT_COUNT : query->unit;
}

/* Where a displayed function is declared; its file is 0 if that is not known. */
static inline const struct profile_function *export_declaration(const struct query *query,
								uint32_t function)
{
	return &query->profile->functions.items[query->functions.items[function].source];
}

/* The tree of all that the query passes. */
void export_tree_init(struct calltree *tree, const struct query *query, bool by_comm);

/* What the weights measure: "cpu", "wait", "wall", "samples" or the name of an event. */
const char *export_measure(const struct query *query, const struct export_options *options);
/* The stretch of the recording that the query covers, with both its ends. */
struct time_range export_span(const struct query *query);
/* The recorded command, or else what stands in for it. */
const char *export_title(const struct profile *profile);

/* The command of a thread's process, or else that process's name. */
const char *export_process_name(const struct profile *profile, uint32_t thread);

/* Other tools print names as they are, so none may hold a control character. */
json_t *export_json_name(const char *name);

struct timed_sample {
	uint64_t time_ns, duration_ns;
	uint64_t weight; /* as export_weight() gives it */
	uint32_t thread, stack;
	uint8_t state, reason;
};

DEFINE_VECTOR(timed_samples, struct timed_sample);

/* Appends every sample that weighs anything, by thread and then by time. */
void timed_samples_read(struct timed_samples *samples, const struct query *query,
			const struct export_options *options);
/* The index after the last sample of the thread whose samples begin at `first`. */
size_t timed_samples_thread_end(const struct timed_samples *samples, size_t first);

#endif
