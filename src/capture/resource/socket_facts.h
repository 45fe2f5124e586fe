/* What names a socket. The BPF programs fill it in too, so it needs no C library. */
#ifndef CAPTURE_RESOURCE_SOCKET_FACTS_H
#define CAPTURE_RESOURCE_SOCKET_FACTS_H

#include <stdbool.h>
#include <stdint.h>

/* From <sys/socket.h> and <netinet/tcp.h>. */
enum { FAMILY_UNIX = 1, FAMILY_INET = 2, FAMILY_INET6 = 10 };
enum { SOCKET_CONNECTING = 2, SOCKET_LISTENING = 10 };

struct socket_facts {
	uint16_t family;
	uint16_t local_port, peer_port; /* in the host's byte order */
	bool is_stream, is_listening;
	bool is_accepted; /* so its peer's address is one of very many */
	uint8_t local[16], peer[16];
	char path[109]; /* of a unix socket or of its peer; an abstract one begins with a NUL */
};

#endif
