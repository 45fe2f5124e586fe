/* The BPF programs as user space sees them: loading, hooking, and running the sweep. */
#ifndef CAPTURE_BPF_PROGRAMS_H
#define CAPTURE_BPF_PROGRAMS_H

#include "capture/bpf/protocol.h"
#include "capture/capture.h"

struct bpf_link;
struct programs;

/*
 * Loads the programs and hooks all but the one that samples. `settings` lacks only the pid
 * namespace. An error says why this user, or this kernel, cannot have them; its `errnum` is
 * EDEADLK where they would not be safe.
 */
struct error *programs_create(struct watch_settings settings, const struct capture_options *options,
			      struct programs **out);
void programs_destroy(struct programs *programs);

/* Borrowed. */
int programs_ring_fd(const struct programs *programs);

/* Has a disabled perf event's samples go through the filter, and enables it. Takes `fd`. */
struct error *programs_sample(struct programs *programs, int fd, uint32_t event,
			      struct bpf_link **out);
/* Ends one of those early, and closes its event. */
void programs_unsample(struct programs *programs, struct bpf_link *link);

/* Whether they can wake the ring's reader when a watched thread maps code; and whether they do. */
bool programs_see_mappings(const struct programs *programs);
void programs_wake_at_mappings(struct programs *programs, bool wake);

/* Has a child watched from its next exec. */
struct error *programs_await_exec(struct programs *programs, pid_t child);

/* `duties` are of enum sweep_duty. `drain` is called to keep the ring empty, and at the end. */
struct error *programs_sweep(struct programs *programs, unsigned int duties,
			     void (*drain)(void *context), void *context);
/* The CPU time that the last sweep took in the kernel. */
uint64_t programs_sweep_cost_ns(const struct programs *programs);

/* What could not be written to the ring, in all. */
struct raw_lost programs_lost(const struct programs *programs);
/* How many of those samples were lost because the ring was locked, and not because it was full. */
uint64_t programs_lost_to_lock(const struct programs *programs);

/* After this, nothing more is recorded. */
void programs_unhook(struct programs *programs);

#endif
