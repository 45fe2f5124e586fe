/* This machine, now, as the recorder's host. */
#ifndef RECORD_LIVE_H
#define RECORD_LIVE_H

#include "profile/writer.h"
#include "record/host.h"

void live_host_init(struct host *host);
/* Also accepts a zeroed one. */
void live_host_deinit(struct host *host);

/* Fills in the recording's machine, and its start in calendar time given that on our clock. */
void live_describe_machine(struct profile_writer *writer, uint64_t start_ns);

#endif
