/* Turns the records of the BPF programs into raw events, and remembers which threads live. */
#ifndef CAPTURE_BPF_TRANSLATE_H
#define CAPTURE_BPF_TRANSLATE_H

#include "base/map.h"
#include "capture/bpf/wait_resource.h"
#include "capture/capture.h"
#include "capture/perf/dither.h"

struct live_thread {
	uint32_t pid;
	bool named; /* by -p or -t */
	uint64_t heard_ns; /* the last time that it started or told of its totals */
	uint64_t told_until_ns; /* the end of its last wait, or piece of one */
	uint64_t unfinished_began_ns;
	struct raw_cause unfinished_cause;
};

DEFINE_MAP(live_threads, uint32_t, struct live_thread);

/* Zero it and set the first four fields. What they point to must outlive it. */
struct translator {
	const struct capture_options *options;
	const struct watch_settings *settings;
	const struct raw_sink *sink;
	struct dither *dither;
	struct live_threads threads; /* by tid */
	struct index_map thread_counts; /* by pid */
	struct wait_resources resources;
	size_t named_count;
	bool maps_lost; /* the side band has lost records */
};

void translator_deinit(struct translator *translator);

/* The record is one that our own programs wrote, and so it is trusted. */
void translator_deliver(struct translator *translator, const struct record_head *record,
			size_t size);

/* A sink for what perf's side-band events tell, which passes on what the records lack. */
struct raw_sink translator_side_band_sink(struct translator *translator);

/* Reads the mappings of every process again, if some may have been missed. */
void translator_mend_maps(struct translator *translator);

/* Whether some thread has not been heard of since `time_ns`. */
bool translator_misses_threads(const struct translator *translator, uint64_t time_ns);
/* Ends those of them that are gone, whose exits must have been lost. */
void translator_end_missing_threads(struct translator *translator, uint64_t time_ns);

#endif
