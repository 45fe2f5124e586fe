/* Looking at a blocked thread from outside, through /proc. It does not disturb the thread. */
#ifndef CAPTURE_SIGHTING_H
#define CAPTURE_SIGHTING_H

#include "capture/capture.h"
#include "capture/cause.h"

/* The room for one sighting at a time. */
struct lookout {
	const struct raw_sink *sink; /* for the note that looking is denied */
	struct registers registers;
	uint64_t pc;
	uint8_t *bytes;
	uint32_t capacity;
	bool denied; /* at least once */
};

void lookout_init(struct lookout *lookout, const struct capture_options *options,
		  const struct raw_sink *sink);
void lookout_deinit(struct lookout *lookout);

enum look { LOOK_BLOCKED, LOOK_RUNNING, LOOK_DENIED, LOOK_GONE };

/* For the first two, fills in `out`, which points into the lookout until its next use. */
enum look lookout_look(struct lookout *lookout, uint32_t pid, uint32_t tid, enum arch arch,
		       struct raw_sighting *out);

/* A RAW_OWNER for a thread that still waits for a lock, from the `owner_address` of its cause. */
struct raw_event lookout_read_owner(uint32_t pid, uint32_t tid, uint64_t owner_address);

/* The stack of a thread that is not running, whose `lookout->registers` the caller has set. */
struct raw_stack lookout_copy_stack(struct lookout *lookout, uint32_t tid);

#endif
