/* What a wait was on, from the record of its file and, while it goes on, from /proc. */
#ifndef CAPTURE_BPF_WAIT_RESOURCE_H
#define CAPTURE_BPF_WAIT_RESOURCE_H

#include "capture/bpf/protocol.h"
#include "capture/resource/resource.h"

DEFINE_MAP(file_record_map, uint32_t, struct file_record);

/* A zeroed one is ready. */
struct wait_resources {
	struct file_record_map files; /* by tid: those whose wait is yet to come */
	struct resource_finder finder;
	struct buffer path;
	struct file_record file; /* of the wait in hand; its mode is 0 if it has none */
};

void wait_resources_deinit(struct wait_resources *resources);

void wait_resources_add_file(struct wait_resources *resources, const struct file_record *record);
/* Makes the file of this wait the one in hand. Returns what a read or a write of it waits for. */
enum wait_reason wait_resources_take_file(struct wait_resources *resources,
					  const struct record_head *wait);

/* Sets the resource of the wait in hand. `waker_pid` is 0 unless a watched thread ended it. */
void wait_resources_describe(struct wait_resources *resources, const struct stack_record *record,
			     const struct system_call *call, uint32_t waker_pid,
			     struct raw_wait *wait);

#endif
