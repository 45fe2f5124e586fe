/*
 * The sockets of our own network namespace, by inode, from sock_diag(7). Unlike a copy of the
 * target's descriptor, that cannot keep a connection open or change its cgroup.
 */
#ifndef CAPTURE_RESOURCE_SOCKETS_H
#define CAPTURE_RESOURCE_SOCKETS_H

#include "base/budget.h"
#include "base/buffer.h"
#include "base/map.h"
#include "capture/resource/socket_facts.h"

struct known_socket {
	struct socket_facts facts;
	uint64_t peer_inode; /* where the other end is on this machine; or 0 */
	bool awaits_answer; /* it is connecting, or has sent since it last received */
};

DEFINE_MAP(socket_map, uint64_t, struct known_socket);

/* A zeroed one is empty. */
struct sockets {
	struct socket_map by_inode;
	struct budget budget;
};

void sockets_deinit(struct sockets *sockets);

/* Lists them anew, unless that has been costing too much. Says whether it did. */
bool sockets_refresh(struct sockets *sockets);

/* As of the last list. */
static inline const struct known_socket *sockets_find(const struct sockets *sockets, uint64_t inode)
{
	return socket_map_find(&sockets->by_inode, inode);
}

/* "tcp 127.0.0.1:5432", "tcp 127.0.0.1:80 (clients)", "unix /run/x". False for a nameless pair. */
bool socket_append_name(struct buffer *out, const struct socket_facts *socket);

#endif
