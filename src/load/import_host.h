/*
 * Finds the binaries and the kernel symbols that a perf.data file refers to. It may come from any
 * machine, at any time, so a file is used only if something shows that it is the one that ran.
 */
#ifndef LOAD_IMPORT_HOST_H
#define LOAD_IMPORT_HOST_H

#include <pthread.h>

#include "capture/perfdata/perfdata.h"
#include "load/load.h"
#include "record/host.h"

/* What perf's mapping of the kernel says. */
struct recorded_kernel {
	struct build_id build_id;
	char reference[32]; /* a symbol, such as _text */
	uint64_t reference_address, end_address;
};

struct import_host {
	struct host host;
	const struct perfdata_machine *machine;
	const struct load_options *options;
	bool same_machine, same_kernel_release;
	uint64_t written_ns; /* when the file last changed, since 1970 */
	char *cache; /* perf's build-id cache, or NULL */
	struct debuginfod *debuginfod;
	pthread_mutex_t lock; /* for `kernel`, which the recorder's other thread reads */
	struct recorded_kernel kernel;
	struct kernel_names *kernel_names; /* if the recorded kernel is the running one, in place */
	bool tried_kernel_names;
};

/* `fd` is the perf.data file. The other two must outlive the host, which must not move. */
void import_host_init(struct import_host *host, const struct perfdata_machine *machine, int fd,
		      const struct load_options *options);
void import_host_deinit(struct import_host *host);

void import_host_see_kernel_map(struct import_host *host, const struct raw_map *map);

#endif
