/* The watcher's side of the memory that libhotwait reports regions in (event/region_area.h). */
#ifndef CAPTURE_REGION_WATCH_H
#define CAPTURE_REGION_WATCH_H

#include "base/buffer.h"
#include "base/error.h"
#include "event/region_area.h"

struct region_watch {
	int fd;
	struct region_area *area; /* the programs may write anything here, at any time */
	char *environment[2]; /* for target_options: what leads a program to it */
};

/* `events` is what REGIONS_COUNTED counts. */
struct error *region_watch_init(struct region_watch *watch, enum region_mode mode,
				const char *events);
/* Also accepts a zeroed one. */
void region_watch_deinit(struct region_watch *watch);

/* Whether any program has begun a region yet. */
bool region_watch_is_used(const struct region_watch *watch);

/* Appends the names from the outermost region down to `row`, joined by "/". Returns how many. */
size_t region_watch_path(const struct region_watch *watch, uint32_t row, struct buffer *out);

#endif
