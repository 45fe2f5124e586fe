/* perf.data to a recording, through the same recorder as a live capture. */
#ifndef LOAD_IMPORT_H
#define LOAD_IMPORT_H

#include "load/load.h"

/*
 * Appends the recording to `out_fd`. `folder_fd` is the folder that holds `fd`, for a recording in
 * that form, or -1. `name` is for warnings.
 */
struct error *import_perf_data(const struct load_options *options, const char *name, int fd,
			       int folder_fd, int out_fd);

#endif
