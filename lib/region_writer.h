/* The watched program's side of the shared area. Thread-safe, and never waits. */
#ifndef LIB_REGION_WRITER_H
#define LIB_REGION_WRITER_H

#include <stdbool.h>

#include "event/region_area.h"

/* The area that the environment names, mapped for good; NULL if nobody is watching. */
struct region_area *region_area_attach(void);

uint64_t region_hash(const char *name);

/* The row of this name under this parent; 0 if the table is full. */
uint32_t region_area_intern(struct region_area *area, uint32_t parent, const char *name,
			    uint64_t hash);

/* Says that a thread is now in `row`. `dropping` is the thread's own, and starts false. */
void region_area_publish(struct region_area *area, uint32_t tid, uint32_t row, bool *dropping);

#endif
