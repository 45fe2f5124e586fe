/*
 * Puts the kernel's records in time order, where they lie.
 *
 * perf copies one ring after another, so a file is a series of stretches that are each in order
 * already. A heap merges the stretches, and nothing is kept for each record.
 */
#ifndef CAPTURE_PERFDATA_MERGE_H
#define CAPTURE_PERFDATA_MERGE_H

#include "base/notify.h"
#include "capture/perf/decode.h"

/* A file, or one of a folder's. */
struct merge_input {
	const char *name;
	struct cursor records;
	bool one_ring; /* it has no marks between rounds, and needs none */
};

struct merge_options {
	const struct merge_input *inputs;
	size_t input_count;
	const struct perf_decoder *decoder;
	/* `record` is valid during the call. */
	void (*visit)(void *context, const struct cursor *record);
	void *context;
	const struct notifier *notifier; /* for progress and damage, or NULL */
	const char *task;
};

/* Visits all the records before any damage, in each input. Returns whether there was none. */
bool merge_records(const struct merge_options *options);

#endif
