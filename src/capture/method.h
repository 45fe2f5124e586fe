/* What a capture method provides. Each callback does what capture.h says of its namesake. */
#ifndef CAPTURE_METHOD_H
#define CAPTURE_METHOD_H

#include "base/map.h"
#include "capture/capture.h"

/* The part of a method's own state that capture.c sees: embed it, and use CONTAINER_OF(). */
struct method {
	struct raw_source source;
	uint64_t stagger_ns; /* see capture_stagger_ns() */
};

struct method_ops {
	enum capture_method id;
	/*
	 * The options and the sink outlive the method. Where the method was not asked for by name,
	 * the next one is tried after any error but a usage error. The processes and threads that
	 * the options name have been seen to exist.
	 */
	struct error *(*create)(const struct capture_options *options, const struct raw_sink *sink,
				struct method **out);
	void (*destroy)(struct method *method);
	struct error *(*start)(struct method *method);
	/* Not called where the options name whom to watch. */
	struct error *(*watch)(struct method *method, pid_t child);
	/*
	 * One round: sleeps until there is work, or `deadline_ns`, or `wake_fd` is readable, which
	 * sets `woken` (capture_poll() does all that), and delivers what there is. It may return
	 * as early as it likes, and is then called again.
	 */
	struct error *(*step)(struct method *method, uint64_t deadline_ns, int wake_fd,
			      bool *woken);
	/* Called only where the options name processes or threads. */
	bool (*is_idle)(const struct method *method);
	void (*sync)(struct method *method);
	/* Follows a sync. */
	void (*stop)(struct method *method);
};

extern const struct method_ops bpf_method, perf_method, timer_method;

#define CAPTURE_DEFAULT_FREQUENCY 999
/* The period of an idle event: two years of nanoseconds. */
#define CAPTURE_IDLE_PERIOD (UINT64_C(1) << 56)

static inline bool capture_is_attached(const struct capture_options *options)
{
	return options->pids.count || options->tids.count;
}

static inline bool capture_is_system_wide(const struct capture_options *options)
{
	return !capture_is_attached(options) &&
	       (options->all_cpus || options->cpus.count || options->cgroup);
}

/* Sleeps until `fd` or `wake_fd` is readable, or until the deadline. Says whether `wake_fd` is. */
bool capture_poll(int fd, int wake_fd, uint64_t deadline_ns);

/* The CPUs to watch: those that the options name, or all that are online. */
struct error *capture_list_cpus(const struct capture_options *options, struct id_list *out);
/* The same, and where none are named, then those that may come online. */
struct error *capture_list_cpus_to_be(const struct capture_options *options, struct id_list *out);

/* Opens the folder of the cgroup that the options name, and lists the processes at and below it. */
struct error *capture_open_cgroup(const struct capture_options *options, int *fd);
void capture_list_cgroup(int fd, struct id_list *pids);

/*
 * Visits each thread of a process that is not in `visited`, and adds it there. Threads are born
 * meanwhile, so it looks again a few times, and calls those that it then finds `late`.
 */
struct error *capture_visit_threads(uint32_t pid, struct index_map *visited,
				    struct error *(*visit)(void *context, uint32_t pid,
							   uint32_t tid, bool late),
				    void *context);

/* Delivers a RAW_NOTE. */
PRINTF_LIKE(3, 4)
void capture_note(const struct raw_sink *sink, const char *id, const char *format, ...);

#endif
