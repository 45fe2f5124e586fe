#include "event/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>

#include "base/file.h"

static bool read_cpus(struct pmu *pmu, const char *file)
{
	char text[4096];
	if (file_read_small(text, sizeof(text), "%s/%s", pmu->path, file) < 0)
		return false;
	if (!cpu_list_parse(text, &pmu->cpus))
		pmu->cpus.count = 0;
	return true;
}

void pmu_list_load(const char *folder, struct pmu_list *list)
{
	folder = folder ?: "/sys/bus/event_source/devices";
	AUTO(text_list_deinit) struct text_list names = { 0 };
	folder_list(AT_FDCWD, folder, &names);
	vector_for_each(name, &names) {
		char type[16];
		if (file_read_small(type, sizeof(type), "%s/%s/type", folder, *name) <= 0)
			continue;
		struct pmu pmu = { .name = string_copy(*name),
				   .path = string_format("%s/%s", folder, *name),
				   .type = (uint32_t)strtoul(type, NULL, 10) };
		pmu.is_core = read_cpus(&pmu, "cpus") || text_equal(pmu.name, "cpu");
		pmu.is_uncore = !pmu.is_core && read_cpus(&pmu, "cpumask");
		list->core_count += pmu.is_core;
		vector_push(list, pmu);
	}
}

void pmu_list_deinit(struct pmu_list *list)
{
	vector_for_each(pmu, list) {
		free(pmu->name);
		free(pmu->path);
		vector_deinit(&pmu->cpus);
	}
	vector_deinit(list);
}

void pmu_event_names(const struct pmu *pmu, struct text_list *names)
{
	AUTO(mem_free) char *path = string_format("%s/events", pmu->path);
	AUTO(text_list_deinit) struct text_list files = { 0 };
	folder_list(AT_FDCWD, path, &files);
	vector_for_each(file, &files) {
		if (!strchr(*file, '.')) /* NAME.scale and the like describe NAME */
			vector_push(names, TAKE(*file));
	}
}

char *pmu_event_terms(const struct pmu *pmu, const char *name)
{
	if (strpbrk(name, "./"))
		return NULL;
	AUTO(mem_free) char *lower = string_copy(name);
	for (char *c = lower; *c; c++)
		*c = (char)tolower((unsigned char)*c);

	char terms[512];
	if (file_read_small(terms, sizeof(terms), "%s/events/%s", pmu->path, name) > 0 ||
	    file_read_small(terms, sizeof(terms), "%s/events/%s", pmu->path, lower) > 0)
		return string_copy(terms);
	return NULL;
}

void pmu_event_unit(const struct pmu *pmu, const char *name, struct event *event)
{
	char text[128];
	if (file_read_small(text, sizeof(text), "%s/events/%s.scale", pmu->path, name) > 0) {
		/* The library's host program may have chosen a locale with a decimal comma. */
		locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
		if (plain) {
			event->scale = strtod_l(text, NULL, plain);
			freelocale(plain);
		}
	}
	if (file_read_small(text, sizeof(text), "%s/events/%s.unit", pmu->path, name) > 0) {
		free(event->unit);
		event->unit = string_copy(text);
	}
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	return text_equal(name, "config")  ? &attr->config :
	       text_equal(name, "config1") ? &attr->config1 :
	       text_equal(name, "config2") ? &attr->config2 :
					     NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *term)
{
	AUTO(mem_free) char *path = string_format("%s/format", pmu->path);
	AUTO(text_list_deinit) struct text_list names = { 0 };
	folder_list(AT_FDCWD, path, &names);
	pmu_event_names(pmu, &names);

	struct error *err = error_usage("%s has no event or term '%s'", pmu->name, term);
	const char *nearest = text_list_nearest(&names, term);
	return nearest ? error_advise(err, "did you mean %s?", nearest) :
			 error_advise(err, "its terms are in %s", path);
}

struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
			   struct perf_event_attr *attr)
{
	__u64 *word = config_word(attr, term);
	if (word) {
		*word = value;
		return NULL;
	}

	/* Such as "config:0-7,32-35": the value's low bits go to the first range. */
	char format[256];
	if (file_read_small(format, sizeof(format), "%s/format/%s", pmu->path, term) <= 0)
		return unknown_term(pmu, term);
	char *ranges = format;
	word = config_word(attr, strsep(&ranges, ":"));
	AUTO(vector_deinit) struct cpu_list bits = { 0 };
	if (!word || !ranges || !cpu_list_parse(ranges, &bits))
		return error_create("the format of %s/%s/ is not supported", pmu->name, term);
	if (bits.count < 64 && value >> bits.count)
		return error_usage("%s=%#" PRIx64 " does not fit in its %zu bits", term, value,
				   bits.count);

	vector_for_each(bit, &bits) {
		uint64_t mask = *bit < 64 ? UINT64_C(1) << *bit : 0;
		*word = value & 1 ? *word | mask : *word & ~mask;
		value >>= 1;
	}
	return NULL;
}
