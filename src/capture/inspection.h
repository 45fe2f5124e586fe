/* Looking at a blocked thread from outside, through /proc. It does not disturb the thread. */
#ifndef CAPTURE_INSPECTION_H
#define CAPTURE_INSPECTION_H

#include "capture/capture.h"
#include "capture/resource/resource.h"

/* The room for one inspection at a time. */
struct inspector {
	const struct raw_sink *sink; /* for the note that looking is denied */
	struct frame_reader *frames;
	struct registers registers;
	uint64_t pc;
	uint8_t *bytes;
	uint32_t capacity;
	struct resource_finder resources;
	bool denied; /* at least once */
};

void inspector_init(struct inspector *inspector, const struct capture_options *options,
		    const struct raw_sink *sink);
void inspector_deinit(struct inspector *inspector);

enum look { LOOK_BLOCKED, LOOK_RUNNING, LOOK_DENIED, LOOK_GONE };

/* For the first two, fills in `out`, which points into the inspector until its next use. */
enum look inspector_inspect(struct inspector *inspector, uint32_t pid, uint32_t tid, enum arch arch,
			    struct raw_inspection *out);

/* A RAW_OWNER for a thread that still waits for a lock, from the `owner_address` of its cause. */
struct raw_event inspector_read_owner(uint32_t pid, uint32_t tid, uint64_t owner_address);

/* The stack of a thread that is not running, whose `inspector->registers` the caller has set. */
struct raw_stack inspector_copy_stack(struct inspector *inspector, uint32_t pid, uint32_t tid);

#endif
