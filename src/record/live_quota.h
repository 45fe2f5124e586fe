/* The CPU quotas of live processes' cgroups, of version 1 or 2. See struct host. */
#ifndef RECORD_LIVE_QUOTA_H
#define RECORD_LIVE_QUOTA_H

#include "base/intern.h"
#include "record/host.h"

/* A zeroed one is ready. A quota's number is the id of its cgroup's folder. */
struct live_quotas {
	struct string_table folders;
	struct buffer description;
};

void live_quotas_deinit(struct live_quotas *quotas);

uint32_t live_quotas_find(struct live_quotas *quotas, uint32_t pid);
bool live_quotas_read(struct live_quotas *quotas, uint32_t quota, struct cpu_quota *out);

#endif
