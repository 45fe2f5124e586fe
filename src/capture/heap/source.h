/*
 * The source of RAW_HEAP events. It stands between a capture method and its sink, and puts the
 * shim's records among the method's events by their times, so that each stack meets its mappings.
 */
#ifndef CAPTURE_HEAP_SOURCE_H
#define CAPTURE_HEAP_SOURCE_H

#include "capture/capture.h"

/* At most this long should pass between two calls of heap_source_collect(). */
#define HEAP_COLLECT_INTERVAL_NS 5000000

struct heap_source;

/* `options` and `sink` must outlive it. `settings` are what the target's environment has so far. */
struct error *heap_source_create(const struct capture_options *options, const struct raw_sink *sink,
				 char *const *settings, struct heap_source **out);
void heap_source_destroy(struct heap_source *heap);
DEFINE_RELEASE(heap_source)

/* Where the method should deliver. Valid as long as the source. */
const struct raw_sink *heap_source_sink(struct heap_source *heap);
/*
 * `settings` with our own, or NULL if the shim has no place in `command`. Only the shim takes
 * itself out of LD_PRELOAD, so a program without it would pass on a path that outlives the
 * recorder.
 */
char *const *heap_source_environment(const struct heap_source *heap, const char *command);

/* Once the method is known, and before any event. `method` must outlive the source. */
void heap_source_start(struct heap_source *heap, const struct raw_source *method);
/* As capture_watch(). */
void heap_source_watch(struct heap_source *heap, pid_t child);
/* Delivers the records from before `time_ns`, at which a step or a sync of the method began.
 * After a sync, a method that polls has found every thread that they could come from. */
void heap_source_collect(struct heap_source *heap, uint64_t time_ns, bool is_synced);
/* Delivers the rest, and ends every process. */
void heap_source_stop(struct heap_source *heap);

#endif
