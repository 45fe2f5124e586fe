/* What a perf.data file says of its events and its machine: in sections, or in a pipe's records. */
#ifndef CAPTURE_PERFDATA_HEADER_H
#define CAPTURE_PERFDATA_HEADER_H

#include <linux/perf_event.h>

#include "base/intern.h"
#include "base/notify.h"
#include "capture/perfdata/format.h"
#include "capture/perfdata/perfdata.h"

struct perfdata_event {
	struct perf_event_attr attr; /* in our byte order; only the fields that we use */
	bool defers_chains;
	const char *name; /* or NULL */
	const struct tracepoint_format *format; /* or NULL */
};

struct perfdata_tracepoint {
	const char *name; /* with its subsystem */
	struct tracepoint_format *format;
};

DEFINE_MAP(build_id_map, uint32_t, struct build_id);

/* A zeroed one is empty. Its texts lie in `strings`. */
struct perfdata_header {
	struct cursor records; /* over the whole file, from the first record to the last */
	bool unfinished; /* perf never wrote the header's last parts */
	bool is_folder; /* more records lie in data.0, data.1 and so on */
	bool is_stat;
	bool all_cpus; /* its options, or its list of threads, say so */
	struct perfdata_machine machine;
	VECTOR(struct perfdata_event) events;
	struct index_map event_by_id;
	VECTOR(struct perfdata_tracepoint) tracepoints;
	struct build_id_map build_ids; /* by the path's id in `strings` */
	struct string_table strings;
};

/* `name` is for warnings about damage that leaves the records readable. */
struct error *perfdata_header_read(struct perfdata_header *header, struct cursor file,
				   const char *name, const struct notifier *notifier);
void perfdata_header_deinit(struct perfdata_header *header);

/* Valid for as long as the reader. */
const struct perfdata_header *perfdata_header(const struct perfdata *perfdata);

/* Each returns false if the bytes are damaged. What they do not know, they pass over. */
bool perfdata_read_feature(struct perfdata_header *header, uint64_t feature, struct cursor *c);
bool perfdata_read_build_id(struct perfdata_header *header, struct perfdata_record *record);

#endif
