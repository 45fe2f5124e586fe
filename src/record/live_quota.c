#include "record/live_quota.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct limit {
	long long quota_us, period_us;
};

void live_quotas_deinit(struct live_quotas *quotas)
{
	string_table_deinit(&quotas->folders);
	vector_deinit(&quotas->description);
}

static bool read_limit(const char *folder, struct limit *out)
{
	char text[64];
	*out = (struct limit){ 0 };
	if (file_read_small(text, sizeof(text), "%s/cpu.max", folder) > 0) {
		char *period;
		out->quota_us = strtoll(text, &period, 10);
		out->period_us = strtoll(period, NULL, 10);
	} else if (file_read_small(text, sizeof(text), "%s/cpu.cfs_quota_us", folder) > 0) {
		out->quota_us = strtoll(text, NULL, 10);
		if (out->quota_us > 0 &&
		    file_read_small(text, sizeof(text), "%s/cpu.cfs_period_us", folder) > 0)
			out->period_us = strtoll(text, NULL, 10);
	}
	return out->quota_us > 0 && out->period_us > 0;
}

/* Lines are "ID:CONTROLLERS:PATH". Version 2 names no controllers, and comes last. */
static char *cpu_folder(uint32_t pid)
{
	char text[4096];
	AUTO(text_list_deinit) struct text_list lines = { 0 };
	if (file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/cgroup", pid) > 0)
		text_list_split(&lines, text, "\n");
	vector_for_each(line, &lines) {
		const char *first = strchr(*line, ':'),
			   *path = first ? strchr(first + 1, ':') : NULL;
		AUTO(mem_free) char *controllers =
			path ? string_format(",%.*s,", (int)(path - first - 1), first + 1) : NULL;
		if (path && (path == first + 1 || strstr(controllers, ",cpu,")))
			return string_format(CGROUP_ROOT "%s%s", path == first + 1 ? "" : "/cpu",
					     text_equal(path, ":/") ? "" : path + 1);
	}
	return NULL;
}

/* Any ancestor may have the tightest quota. In a container, only the topmost folder may exist. */
uint32_t live_quotas_find(struct live_quotas *quotas, uint32_t pid)
{
	AUTO(mem_free) char *folder = cpu_folder(pid);
	uint32_t tightest = 0;
	double least_cpus = 0;
	for (; folder && strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = '\0') {
		struct limit limit;
		if (!read_limit(folder, &limit))
			continue;
		double cpus = (double)limit.quota_us / (double)limit.period_us;
		if (!tightest || cpus < least_cpus) {
			tightest = string_intern(&quotas->folders, folder);
			least_cpus = cpus;
		}
	}
	return tightest;
}

bool live_quotas_read(struct live_quotas *quotas, uint32_t quota, struct cpu_quota *out)
{
	const char *folder = string_text(&quotas->folders, quota);
	char text[1024];
	struct limit limit;
	if (!read_limit(folder, &limit) ||
	    file_read_small(text, sizeof(text), "%s/cpu.stat", folder) <= 0)
		return false;
	const char *in_us = strstr(text, "throttled_usec "),
		   *line = in_us ?: strstr(text, "throttled_time ");
	if (!line)
		return false;
	out->throttled_ns = strtoull(strchr(line, ' '), NULL, 10) * (in_us ? NS_PER_US : 1);
	quotas->description.count = 0;
	buffer_printf(&quotas->description, "quota of %.3g CPUs (%g ms in each %g ms) in %s",
		      (double)limit.quota_us / (double)limit.period_us,
		      (double)limit.quota_us / 1000, (double)limit.period_us / 1000, folder);
	out->description = buffer_text(&quotas->description);
	return true;
}
