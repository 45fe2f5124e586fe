/* Live capture: chooses a method, and delivers its raw events. One thread at a time. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include <sys/types.h>

#include "base/notify.h"
#include "base/text.h"
#include "capture/raw.h"
#include "event/call_graph.h"

enum capture_method { CAPTURE_AUTO, CAPTURE_BPF, CAPTURE_PERF, CAPTURE_TIMER };

/* Zeroed options are the defaults. They must outlive the capture. */
struct capture_options {
	enum capture_method method;
	struct text_list events; /* each as given to -e */
	const char *tracepoint_filter;
	uint64_t frequency, period;
	enum call_graph call_graph;
	uint32_t stack_size;
	const char *levels; /* "u" or "k", as a modifier of every event; or NULL */
	uint64_t sample_type, branch_type; /* more for samples to hold, as in perf_event_attr */
	uint64_t least_ring_bytes;
	bool no_waits;
	bool no_children;
	bool heap;
	bool idle; /* everything is attached, but no event ever takes a sample */
	/* Whom to watch. With none of these, the commands given to capture_watch(). */
	struct id_list pids, tids;
	bool all_cpus;
	struct id_list cpus;
	const char *cgroup;
	const struct notifier *notifier;
	struct frame_programs *frame_programs; /* capture_create() sets it, in its own copy */
};

/* Whether they name whom to watch. A command then only says for how long. */
static inline bool capture_watches_others(const struct capture_options *options)
{
	return options->pids.count || options->tids.count || options->all_cpus ||
	       options->cpus.count || options->cgroup;
}

struct capture;

/* Does all that can fail for want of privilege or support, so that it precedes any launch. */
struct error *capture_create(const struct capture_options *options, const struct raw_sink *sink,
			     struct capture **out);
void capture_destroy(struct capture *capture);
DEFINE_RELEASE(capture)

/* Valid for as long as the capture. No event is delivered before capture_start(). */
const struct raw_source *capture_source(const struct capture *capture);

/* For target_options: lets a program report its regions and heap. Valid as long as the capture. */
char *const *capture_environment(const struct capture *capture, const char *command);

/* Begins watching what the options name, and delivers what is already there. */
struct error *capture_start(struct capture *capture);

/*
 * Watches a child that is about to exec (target.h), from the exec on. May be called again, for
 * the next run. Does nothing where the options name whom to watch.
 */
struct error *capture_watch(struct capture *capture, pid_t child);

/* For target_options.stagger_ns, so that repeated runs are not all sampled at the same points. */
uint64_t capture_stagger_ns(const struct capture *capture);

/*
 * Delivers events until `deadline_ns`, or until `wake_fd` is readable (it is not read; -1 for
 * none), or until capture_is_idle() becomes true.
 */
struct error *capture_run(struct capture *capture, uint64_t deadline_ns, int wake_fd);

/* Whether all the processes and threads that the options name have exited. */
bool capture_is_idle(const struct capture *capture);

/*
 * Delivers everything up to now, with every live thread's totals and its wait so far. The caller
 * does so about once a second, and after each run.
 */
void capture_sync(struct capture *capture);

/* Stops watching, after a last capture_sync(). */
void capture_stop(struct capture *capture);

#endif
