/*
 * Follows each process from its exec or fork to its end: whether the shim sees its heap, why not,
 * and how much memory it has all the same. Delivers RAW_HEAP_RESIDENT and RAW_HEAP_END.
 */
#ifndef CAPTURE_HEAP_COVERAGE_H
#define CAPTURE_HEAP_COVERAGE_H

#include "base/map.h"
#include "capture/capture.h"
#include "capture/heap/area.h"
#include "capture/heap/obstacle.h"

struct covered_process {
	char comm[16];
	enum heap_obstacle obstacle;
	bool has_shim;
	bool has_quit; /* its shim has */
	bool is_new_program; /* it has made an exec */
	bool awaits_program; /* the next mapping is its program's */
	bool awaits_exec; /* the shim has told of an exec that the method has yet to see */
	uint64_t began_ns, alive_ns; /* the first and the latest sign of life */
	uint64_t gone_ns; /* when it was found to be gone, or 0 */
	uint64_t resident_bytes, inherited_bytes;
};

DEFINE_MAP(covered_processes, uint32_t, struct covered_process);

/* Set the first three, and zero the rest. */
struct heap_coverage {
	const struct raw_sink *sink;
	const struct notifier *notifier;
	bool is_polled; /* the method tells of forks and execs late, or never */
	struct covered_processes processes;
	uint64_t poll_ns;
	struct {
		uint32_t count;
		char first[16];
	} unseen[OBSTACLE_COUNT];
};

void heap_coverage_deinit(struct heap_coverage *coverage);

/* Call it with each event of the method, once that has been delivered. */
void heap_coverage_see_event(struct heap_coverage *coverage, const struct raw_event *event);
/* The shim has announced a process. */
void heap_coverage_see_shim(struct heap_coverage *coverage, uint32_t pid,
			    const struct heap_start_record *start, uint64_t time_ns);
/* The shim of a process that it has announced has quit. */
void heap_coverage_see_quit(struct heap_coverage *coverage, uint32_t pid);
bool heap_coverage_has_quit(struct heap_coverage *coverage, uint32_t pid);
/* Notes a sign of life. Says whether the process's shim is one that has announced itself. */
bool heap_coverage_touch(struct heap_coverage *coverage, uint32_t pid, uint64_t time_ns);

/* Reads the processes' memory if that is due. All records before `read_ns` have been delivered. */
void heap_coverage_poll(struct heap_coverage *coverage, uint64_t read_ns);
/* Ends every process, and delivers the note about those that were not seen. */
void heap_coverage_finish(struct heap_coverage *coverage);

#endif
