/* perf.data as a source of raw events: as a file, a pipe's stream or a folder. */
#ifndef CAPTURE_PERFDATA_PERFDATA_H
#define CAPTURE_PERFDATA_PERFDATA_H

#include "base/notify.h"
#include "capture/raw.h"

#define PERFDATA_MAGIC_SIZE 8
/* The file of a folder that holds the header. */
#define PERFDATA_FOLDER_FILE "data"

bool perfdata_has_magic(const void *bytes);

/* Where it was recorded. What the file does not say is "" or 0. */
struct perfdata_machine {
	const char *hostname, *kernel_release, *cpu_model;
	const char *command; /* perf's own, quoted for a shell */
	enum arch arch;
	uint32_t cpu_count;
	uint64_t epoch_offset_ns; /* what turns an event's time into one since 1970 */
	struct build_id kernel_build_id;
};

struct perfdata;

/*
 * Maps a regular file and reads its header. `folder_fd` is the folder of `perf record --threads`
 * that holds it, or -1. Both stay the caller's. `name` and `notifier` must outlive the reader.
 */
struct error *perfdata_open(int fd, int folder_fd, const char *name,
			    const struct notifier *notifier, struct perfdata **out);
void perfdata_destroy(struct perfdata *perfdata);
DEFINE_RELEASE(perfdata)

/* Both are valid for as long as the reader. */
const struct raw_source *perfdata_source(const struct perfdata *perfdata);
const struct perfdata_machine *perfdata_machine(const struct perfdata *perfdata);

/* Delivers every event, once. Damage costs what it touches, with a warning and a RAW_NOTE. */
void perfdata_deliver(struct perfdata *perfdata, const struct raw_sink *sink);

#endif
