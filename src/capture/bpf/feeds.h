/*
 * The perf events that the bpf method needs. One on each CPU runs the sampling program. Others, on
 * the watched tasks, tell of mappings and names, for which BPF has no hook.
 */
#ifndef CAPTURE_BPF_FEEDS_H
#define CAPTURE_BPF_FEEDS_H

#include "capture/bpf/programs.h"
#include "capture/perf/feed.h"
#include "capture/perf/hotplug.h"
#include "capture/perf/sampling.h"

struct sampler {
	struct event *event;
	uint32_t cpu;
	int fd; /* the link's, once there is one; -1 if the CPU has not been online */
	struct bpf_link *link; /* the programs' */
};

/* Zero it first. It must not move. */
struct feeds {
	struct sampling sampling;
	struct event_list events;
	VECTOR(struct sampler) samplers;
	struct dither dither; /* by event and CPU */
	struct perf_feed side_band;
	enum perf_heirs heirs;
	struct perf_scope cpu_scope; /* where the side band is of whole CPUs; else its pid is 0 */
	struct hotplug hotplug;
};

void feeds_deinit(struct feeds *feeds);

/* Opens the samplers, disabled. Fails for events that only the perf method can sample. */
struct error *feeds_open_samplers(struct feeds *feeds, const struct capture_options *options);
/* Hands them over to the programs, which enable them. */
struct error *feeds_start_samplers(struct feeds *feeds, struct programs *programs);

/* Maps the side band's rings. With `wakes`, each mapping wakes a poll. The sink must outlive them.
 */
struct error *feeds_map_side_band(struct feeds *feeds, const struct capture_options *options,
				  bool wakes, const struct raw_sink *sink);
/* Follows whom the options name. `cgroup_fd` is -1 unless that is a cgroup, and must stay open. */
struct error *feeds_follow_named(struct feeds *feeds, const struct capture_options *options,
				 int cgroup_fd);
/* Follows a child from its exec on, in place of the one before. */
struct error *feeds_follow_child(struct feeds *feeds, pid_t child);

/* Starts again on a CPU that has come online. */
struct error *feeds_renew(struct feeds *feeds, struct programs *programs, uint32_t cpu);

#endif
