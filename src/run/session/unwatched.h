/*
 * Notices the processes of which a recording misses a part, and says so in a note: those that run a
 * setuid program, and those that outlive the command. Events pass through it to the recorder.
 */
#ifndef RUN_SESSION_UNWATCHED_H
#define RUN_SESSION_UNWATCHED_H

#include "base/map.h"
#include "base/text.h"
#include "capture/raw.h"

struct watched_process {
	char comm[16];
	uint64_t exec_ns; /* until the first mapping of the new program; else 0 */
	bool is_counted, is_left_behind;
};

DEFINE_MAP(watched_processes, uint32_t, struct watched_process);

struct process_tally {
	size_t count;
	struct text_list names; /* the first few */
};

/* Zero it, and set the first two. */
struct unwatched {
	const struct raw_source *source;
	struct raw_sink sink;
	struct watched_processes processes;
	struct process_tally privileged, survivors;
	char *method_note; /* what the capture method has said of this itself, or NULL */
};

void unwatched_deinit(struct unwatched *unwatched);
void unwatched_deliver(struct unwatched *unwatched, const struct raw_event *event);
/* The command has exited, and every event up to then has been delivered. */
void unwatched_end_run(struct unwatched *unwatched);
/* Delivers the note, if there is anything to say. */
void unwatched_finish(struct unwatched *unwatched);

#endif
