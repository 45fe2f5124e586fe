/* The descriptors that a thread in poll(), select() or epoll_wait() is watching. */
#ifndef CAPTURE_RESOURCE_WATCHED_H
#define CAPTURE_RESOURCE_WATCHED_H

#include "base/vector.h"
#include "capture/cause.h"

struct watched {
	int fd;
	bool reads;
};

DEFINE_VECTOR(watched_list, struct watched);

/* Leaves the list empty where there are too many to look at. */
void watched_list_read(struct watched_list *list, uint32_t tid, const struct system_call *call);

#endif
