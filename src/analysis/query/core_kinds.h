/*
 * On a processor with two kinds of core, perf records an event once for each kind: as
 * "cpu_atom/cycles/" and "cpu_core/cycles/", say. Each has only the samples of its own cores.
 */
#ifndef ANALYSIS_QUERY_CORE_KINDS_H
#define ANALYSIS_QUERY_CORE_KINDS_H

#include <stdbool.h>

/* Whether the two names are of one event, on the same or on different kinds of core. */
bool core_kinds_same_event(const char *a, const char *b);
/* The name without its kind of core: "cycles:P" for "cpu_core/cycles/P". The caller frees it. */
char *core_kinds_common_name(const char *name);

#endif
