/* Every event that has a name on this machine. */
#ifndef EVENT_CATALOG_H
#define EVENT_CATALOG_H

#include "base/error.h"
#include "base/vector.h"

enum event_kind {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_VENDOR,
	EVENT_TRACEPOINT,
	EVENT_KIND_COUNT
};

const char *event_kind_name(enum event_kind kind);

struct catalog_entry {
	char *name; /* as -e takes it */
	char *description;
	enum event_kind kind;
};

struct catalog {
	VECTOR_FIELDS(struct catalog_entry); /* by kind */
	struct error *tracefs_refusal; /* why it holds no tracepoints, or NULL */
};

/* Fills a zeroed catalog. `pmu_folder` is as in struct event_list. Nothing is opened. */
void catalog_load(const char *pmu_folder, struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

/* The error for a name that is not there, with the nearest one that is. */
RETURNS_ERROR struct error *catalog_unknown_event(const char *pmu_folder, const char *name);

#endif
