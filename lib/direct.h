/* Reading a counter without a system call, by the protocol in linux/perf_event.h. */
#ifndef LIB_DIRECT_H
#define LIB_DIRECT_H

#include "event/event.h"
#include "event/reading.h"

/* Asks for direct access, where it has to be asked for. */
void direct_request(struct event *event);

/*
 * Only for the thread that the event counts. False where the event is not in a counter now, or has
 * ever had to share one, since the page's times would then be too old to scale by.
 */
bool direct_read(const volatile struct perf_event_mmap_page *page, struct counter_reading *out);

#endif
