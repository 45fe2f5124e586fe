/* The names in processor manuals, through libpfm4. Without it there are none. Thread-safe. */
#ifndef EVENT_VENDOR_H
#define EVENT_VENDOR_H

#include <linux/perf_event.h>
#include <stdbool.h>

/* Sets the type and the configuration of "EVENT:UMASK", "event.umask" or "pmu::EVENT". */
bool vendor_event_encode(const char *name, struct perf_event_attr *attr);

typedef void vendor_visitor(void *context, const char *name, const char *description);
/* Visits the events of this machine's processor: each unit mask, where an event has them. */
void vendor_event_visit(vendor_visitor *visit, void *context);

#endif
