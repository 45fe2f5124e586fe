/* What keeps the shim from a program's heap. */
#ifndef CAPTURE_HEAP_OBSTACLE_H
#define CAPTURE_HEAP_OBSTACLE_H

#include "capture/raw.h"

enum heap_obstacle {
	OBSTACLE_NONE,
	OBSTACLE_ATTACHED,
	OBSTACLE_STATIC,
	OBSTACLE_FOREIGN,
	OBSTACLE_NOT_PRELOADED,
	/* With these the shim may be there, and see a part. */
	OBSTACLE_GO,
	OBSTACLE_OWN_ALLOCATOR,
	OBSTACLE_SANDBOX,
	OBSTACLE_COUNT
};

struct heap_obstacle_info {
	const char *label; /* of the row that holds the process's memory */
	const char *reason; /* completes "its heap is not seen, because ..." */
};

const struct heap_obstacle_info *heap_obstacle_info(enum heap_obstacle obstacle);

/* What the program's file shows. OBSTACLE_NONE if it cannot be read. */
enum heap_obstacle heap_obstacle_of_process(uint32_t pid, const struct raw_map *program);
/* The same for a command that is yet to be run. */
enum heap_obstacle heap_obstacle_of_command(const char *name);

#endif
