#include "event/vendor.h"

#include "config.h"

#if HAVE_LIBPFM

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

#include "base/memory.h"

#define PFM_FUNCTIONS(X)         \
	X(initialize)            \
	X(get_os_event_encoding) \
	X(get_pmu_info)          \
	X(get_event_info)        \
	X(get_event_attr_info)   \
	X(get_event_next)

/* libpfm4 keeps its state for the whole process, so this is written once and shared too. */
static struct {
#define DECLARE(name) typeof(pfm_##name) *name;
	PFM_FUNCTIONS(DECLARE)
	bool ready;
} pfm;

static void load(void)
{
#if LIBPFM_STATIC && !defined(BUILDING_LIBHOTWAIT)
#define BIND(name) pfm.name = pfm_##name;
#else
	void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return;
#define BIND(name)                               \
	pfm.name = dlsym(library, "pfm_" #name); \
	if (!pfm.name)                           \
		return;
#endif
	PFM_FUNCTIONS(BIND)
	pfm.ready = pfm.initialize() == PFM_SUCCESS;
}

static bool is_ready(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return pfm.ready;
}

bool vendor_event_encode(const char *name, struct perf_event_attr *attr)
{
	struct perf_event_attr encoded = { .size = sizeof(encoded) };
	pfm_perf_encode_arg_t request = { .attr = &encoded, .size = sizeof(request) };
	if (!is_ready() || pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
						     &request) != PFM_SUCCESS)
		return false;
	attr->type = encoded.type;
	attr->config = encoded.config;
	attr->config1 = encoded.config1;
	attr->config2 = encoded.config2;
	return true;
}

static void visit_event(int index, const char *prefix, vendor_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (pfm.get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;

	AUTO(mem_free) char *name = string_format("%s%s", prefix, event.name);
	bool has_masks = false;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		if (pfm.get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		AUTO(mem_free) char *masked = string_format("%s:%s", name, mask.name);
		visit(context, masked, mask.desc ?: "");
		has_masks = true;
	}
	if (!has_masks)
		visit(context, name, event.desc ?: "");
}

void vendor_event_visit(vendor_visitor *visit, void *context)
{
	if (!is_ready())
		return;
	bool has_core = false;
	/* The library that was loaded may know more processors than its header did. */
	for (int id = 0; id < 2 * PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (pfm.get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		/* A name alone means the first processor that has it. The default one is a mere
		 * subset. */
		bool is_first_core = pmu.type == PFM_PMU_TYPE_CORE && !pmu.is_dfl && !has_core;
		has_core |= is_first_core;
		AUTO(mem_free) char *prefix =
			is_first_core ? string_copy("") : string_format("%s::", pmu.name);
		for (int index = pmu.first_event; index >= 0; index = pfm.get_event_next(index))
			visit_event(index, prefix, visit, context);
	}
}

#else

bool vendor_event_encode(const char *name, struct perf_event_attr *attr)
{
	return false;
}

void vendor_event_visit(vendor_visitor *visit, void *context)
{
}

#endif
