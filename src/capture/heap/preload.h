/* The shim and its area as files in memory, and the settings that put the shim into a program. */
#ifndef CAPTURE_HEAP_PRELOAD_H
#define CAPTURE_HEAP_PRELOAD_H

#include <linux/futex.h>

#include "base/error.h"
#include "base/file.h"
#include "capture/heap/area.h"

/* The shim's path in /proc/PID/maps starts with this. */
#define HEAP_SHIM_PATH "/memfd:hotwait-shim"

/* Zero it first. It must not move, and one thread must both set it up and end it. */
struct heap_preload {
	struct fd_list fds;
	struct heap_area *area;
	struct text_list environment; /* ends with NULL */
	struct robust_list_head robust_list, *former_robust_list;
	struct robust_list robust_entry;
};

/* `settings` are added to the environment too. They end with NULL. */
struct error *heap_preload_init(struct heap_preload *preload, char *const *settings);
/* The shims that are still running go quiet. */
void heap_preload_deinit(struct heap_preload *preload);

#endif
