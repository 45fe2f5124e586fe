/*
 * Turns raw events into a recording: follows processes and their mappings, unwinds stacks, puts
 * waits together, and has addresses named on a thread of its own. Call it from one thread.
 */
#ifndef RECORD_RECORDER_H
#define RECORD_RECORDER_H

#include "base/notify.h"
#include "profile/writer.h"
#include "record/host.h"

/* All that these point to must outlive the recorder. */
struct recorder_options {
	const struct raw_source *source;
	const struct host *host;
	struct profile_writer *writer; /* the caller describes the machine in its recording */
	const struct notifier *notifier;
	const char *
		symfs; /* a folder that stands for the root when looking for debug files, or NULL */
	const char *vmlinux; /* for the kernel's lines, or NULL */
	uint32_t own_pid; /* the process that records, where it may meet its own samples; or 0 */
	bool no_lines; /* function names will do: no lines, no inlined calls */
};

struct recorder;

struct recorder *recorder_create(const struct recorder_options *options);
void recorder_destroy(struct recorder *recorder);
DEFINE_RELEASE(recorder)

/*
 * Marks the start of a run; that of the first is time 0. `pid` is the command about to exec, or 0
 * if none was launched. Without a call, the first event that has a time starts the only run.
 */
void recorder_begin_run(struct recorder *recorder, uint32_t pid, uint64_t time_ns);

/* What the kernel charged a launched command, with the children that it waited for. */
struct run_usage {
	uint64_t user_ns, system_ns;
	uint64_t peak_rss_bytes; /* of the largest, or 0 */
};

/* `usage` may be NULL. */
void recorder_end_run(struct recorder *recorder, uint64_t time_ns, const struct run_usage *usage);

void recorder_handle(struct recorder *recorder, const struct raw_event *event);

/* For a live recording: looks at what no source tells of. Returns when to call it again. */
uint64_t recorder_poll(struct recorder *recorder, uint64_t now_ns);

/* Makes the file whole up to `time_ns`, before which no more events will come. */
struct error *recorder_flush(struct recorder *recorder, uint64_t time_ns);

/*
 * Completes the file at `time_ns`, and goes on without a gap in `writer`, which is new. Memory that
 * only the old file needed is freed. It moves on even if the old file could not be written.
 */
struct error *recorder_rotate(struct recorder *recorder, uint64_t time_ns,
			      struct profile_writer *writer);

/* Ends the run, if one is open, at the last event; waits for the names; writes the rest. */
struct error *recorder_finish(struct recorder *recorder);

/* The samples of running threads so far. */
uint64_t recorder_sample_count(const struct recorder *recorder);

#endif
