/* Performance monitoring units, as sysfs describes them (sysfs-bus-event_source-devices-*). */
#ifndef EVENT_PMU_H
#define EVENT_PMU_H

#include "base/text.h"
#include "event/event.h"

struct pmu {
	char *name;
	char *path;
	uint32_t type;
	struct cpu_list cpus; /* empty for all */
	bool is_core; /* the counters of one kind of processor core */
	bool is_uncore;
};

struct pmu_list {
	VECTOR_FIELDS(struct pmu); /* by name */
	size_t core_count; /* above 1 on a hybrid CPU */
};

/* Fills a zeroed list from `folder`, or from this machine's for NULL. */
void pmu_list_load(const char *folder, struct pmu_list *list);
void pmu_list_deinit(struct pmu_list *list);

/* Appends the names of its events, in order. */
void pmu_event_names(const struct pmu *pmu, struct text_list *names);

/* The terms that a named event stands for, which the caller frees; NULL if it has no such event. */
char *pmu_event_terms(const struct pmu *pmu, const char *name);
/* Sets `scale` and `unit`, where the named event has them. */
void pmu_event_unit(const struct pmu *pmu, const char *name, struct event *event);

/* Puts `value` into the bits of the configuration that the PMU's format gives for `term`. */
struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
			   struct perf_event_attr *attr);

#endif
