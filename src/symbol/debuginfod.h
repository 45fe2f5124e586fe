/* Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod if it is installed. */
#ifndef SYMBOL_DEBUGINFOD_H
#define SYMBOL_DEBUGINFOD_H

#include "base/build_id.h"
#include "base/notify.h"

/* One for all the binaries of a recording, so that a silent server is waited for only once. */
struct debuginfod;

/* NULL if no server is set. Loads nothing until the first fetch. `notifier` must outlive it. */
struct debuginfod *debuginfod_create(const struct notifier *notifier);
void debuginfod_destroy(struct debuginfod *debuginfod);
DEFINE_RELEASE(debuginfod)

enum debuginfod_kind { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_EXECUTABLE };

/*
 * The path of the file in the local cache, which the caller frees, or NULL. `name` is for progress
 * and warnings. Accepts a NULL `debuginfod`. One thread at a time.
 */
char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind,
		       const struct build_id *id, const char *name);

#endif
