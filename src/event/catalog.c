#include "event/catalog.h"

#include "event/generic.h"
#include "event/pmu.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[EVENT_KIND_COUNT] = {
		"hardware", "software", "cache", "pmu", "vendor", "tracepoint",
	};
	return names[kind];
}

static void add(struct catalog *catalog, enum event_kind kind, const char *name,
		const char *description)
{
	vector_push(catalog,
		    (struct catalog_entry){ string_copy(name), string_copy(description), kind });
}

static void add_generic_events(struct catalog *catalog)
{
	struct generic_event event;
	for (size_t i = 0; generic_event_at(i, &event); i++) {
		enum event_kind kind = event.type == PERF_TYPE_HARDWARE ? EVENT_HARDWARE :
				       event.type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE :
									  EVENT_CACHE;
		add(catalog, kind, event.name, event.description);
	}
}

static void add_pmu_events(struct catalog *catalog, const struct pmu *pmu)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	pmu_event_names(pmu, &names);
	vector_for_each(name, &names) {
		AUTO(mem_free) char *full = string_format("%s/%s/", pmu->name, *name);
		AUTO(mem_free) char *terms = pmu_event_terms(pmu, *name);
		add(catalog, EVENT_PMU, full, terms ?: "");
	}
}

static void add_vendor_event(void *catalog, const char *name, const char *description)
{
	add(catalog, EVENT_VENDOR, name, description);
}

static void add_tracepoints(struct catalog *catalog)
{
	AUTO(fd_close) int tracefs = -1;
	catalog->tracefs_refusal = tracefs_open(&tracefs);
	if (catalog->tracefs_refusal)
		return;
	AUTO(text_list_deinit) struct text_list names = { 0 };
	tracepoint_match(tracefs, "*:*", &names);
	vector_for_each(name, &names)
		add(catalog, EVENT_TRACEPOINT, *name, "");
}

void catalog_load(const char *pmu_folder, struct catalog *catalog)
{
	add_generic_events(catalog);
	AUTO(pmu_list_deinit) struct pmu_list pmus = { 0 };
	pmu_list_load(pmu_folder, &pmus);
	vector_for_each(pmu, &pmus)
		add_pmu_events(catalog, pmu);
	vendor_event_visit(add_vendor_event, catalog);
	add_tracepoints(catalog);
}

void catalog_deinit(struct catalog *catalog)
{
	vector_for_each(entry, catalog) {
		free(entry->name);
		free(entry->description);
	}
	vector_deinit(catalog);
	error_destroy(TAKE(catalog->tracefs_refusal));
}

/* The name without its PMU or subsystem, which people often leave out. The caller frees it. */
static char *short_name(const struct catalog_entry *entry)
{
	const char *name = entry->name;
	if (entry->kind == EVENT_PMU || entry->kind == EVENT_TRACEPOINT)
		name += strcspn(name, "/:") + 1;
	return string_copy_n(name, strcspn(name, "/"));
}

struct error *catalog_unknown_event(const char *pmu_folder, const char *name)
{
	AUTO(catalog_deinit) struct catalog catalog = { 0 };
	catalog_load(pmu_folder, &catalog);

	const char *nearest = NULL;
	/* Among thousands of names, any short word is near one. */
	size_t length = strlen(name), best = MIN(text_typo_limit(name), length / 2) + 1;
	vector_for_each(entry, &catalog) {
		if (length >= strlen(entry->name) + best)
			continue;
		AUTO(mem_free) char *brief = short_name(entry);
		size_t whole = text_distance(name, entry->name), part = text_distance(name, brief);
		if (MIN(whole, part) < best) {
			best = MIN(whole, part);
			nearest = entry->name;
		}
	}

	struct error *err = error_usage("unknown event '%s'", name);
	return nearest ? error_advise(err, "did you mean %s?", nearest) :
			 error_advise(err, "`hotwait list` shows the events of this machine");
}
