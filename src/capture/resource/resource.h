/* Names what a thread waits on, and finds the process that it thereby waits for. */
#ifndef CAPTURE_RESOURCE_RESOURCE_H
#define CAPTURE_RESOURCE_RESOURCE_H

#include "capture/cause.h"
#include "capture/resource/other_end.h"
#include "capture/resource/sockets.h"

/* An open file of any kind. */
struct open_file {
	uint64_t inode;
	enum wait_reason reason; /* of a read or a write of it */
	const char *path; /* or the kernel's name for it, such as "[eventfd]"; "" for neither */
	const struct socket_facts *socket; /* or NULL */
};

/* A zeroed one is ready. The resource that it gives is valid until its next use. */
struct resource_finder {
	struct sockets sockets;
	struct other_ends other_ends;
	struct budget locks_budget;
	struct buffer name, link;
};

void resource_finder_deinit(struct resource_finder *finder);

/* Sets the name of the cause's resource, if `file` is of the kind that its reason speaks of. */
void resource_name(struct resource_finder *finder, const struct open_file *file,
		   enum call_kind kind, struct raw_cause *cause);

/* Sets its peer, from what /proc now says of the file. */
void resource_find_peer(struct resource_finder *finder, uint32_t pid, const struct open_file *file,
			enum call_kind kind, struct raw_cause *cause);

/* Both, through /proc, for a thread that is still in the call. */
void resource_inspect(struct resource_finder *finder, uint32_t pid, uint32_t tid,
		      const struct system_call *call, struct raw_cause *cause);

#endif
