/*
 * Stands between a capture method and its sink, and says which regions each thread is in.
 *
 * A program may change regions millions of times between two samples. So a RAW_REGION is delivered
 * only just ahead of an event of its thread, with that event's time, and only if it is news.
 * Each region that ends is also a RAW_CALL.
 */
#ifndef CAPTURE_REGION_TAGGER_H
#define CAPTURE_REGION_TAGGER_H

#include "base/error.h"
#include "capture/raw.h"

struct region_tagger;

/* `sink` must outlive the tagger. Where memory cannot be shared, events just pass through. */
struct region_tagger *region_tagger_create(const struct raw_sink *sink);
void region_tagger_destroy(struct region_tagger *tagger);

/* Where the method should deliver. Both are valid for as long as the tagger. */
const struct raw_sink *region_tagger_sink(struct region_tagger *tagger);
/* For target_options. */
char *const *region_tagger_environment(const struct region_tagger *tagger);

/*
 * Makes room in the programs' ring, and returns when that should be done again. Until a program
 * has begun a region, that is UINT64_MAX: look again at leisure.
 */
uint64_t region_tagger_collect(struct region_tagger *tagger);
/* After the last event: counts the regions that are still open. */
void region_tagger_finish(struct region_tagger *tagger);

#endif
