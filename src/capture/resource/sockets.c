#include "capture/resource/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

/* With more, a list would take longer than it is worth. */
#define SOCKETS_MAX 50000

struct endpoints {
	uint8_t local[16], peer[16];
	uint16_t local_port, peer_port;
};

DEFINE_MAP(endpoint_map, struct endpoints, uint64_t);

void sockets_deinit(struct sockets *sockets)
{
	socket_map_deinit(&sockets->by_inode);
}

/* Copies the attribute that follows a message's fixed part. Returns how many bytes that was. */
static size_t read_attribute(const struct nlmsghdr *message, size_t fixed_size, int type, void *out,
			     size_t size)
{
	int left = (int)(message->nlmsg_len - NLMSG_SPACE(fixed_size));
	for (const struct rtattr *at =
		     (const void *)((const char *)message + NLMSG_SPACE(fixed_size));
	     RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		if (at->rta_type == type) {
			memcpy(out, RTA_DATA(at), MIN(size, RTA_PAYLOAD(at)));
			return MIN(size, RTA_PAYLOAD(at));
		}
	}
	return 0;
}

static void add_unix(struct sockets *sockets, const struct nlmsghdr *message)
{
	const struct unix_diag_msg *head = NLMSG_DATA(message);
	struct known_socket *known = socket_map_insert(&sockets->by_inode, head->udiag_ino, NULL);
	struct socket_facts *facts = &known->facts;
	facts->family = FAMILY_UNIX;
	facts->is_listening = head->udiag_state == SOCKET_LISTENING;
	facts->is_accepted = read_attribute(message, sizeof(*head), UNIX_DIAG_NAME, facts->path,
					    sizeof(facts->path) - 1) &&
			     head->udiag_type != SOCK_DGRAM && !facts->is_listening;
	uint32_t peer = 0;
	read_attribute(message, sizeof(*head), UNIX_DIAG_PEER, &peer, sizeof(peer));
	known->peer_inode = peer;
}

static void add_inet(struct sockets *sockets, const struct nlmsghdr *message, bool is_stream)
{
	const struct inet_diag_msg *head = NLMSG_DATA(message);
	if (!head->idiag_inode)
		return;
	struct known_socket *known = socket_map_insert(&sockets->by_inode, head->idiag_inode, NULL);
	known->facts = (struct socket_facts){ head->idiag_family, ntohs(head->id.idiag_sport),
					      ntohs(head->id.idiag_dport), is_stream,
					      head->idiag_state == SOCKET_LISTENING };
	memcpy(known->facts.local, head->id.idiag_src, sizeof(known->facts.local));
	memcpy(known->facts.peer, head->id.idiag_dst, sizeof(known->facts.peer));
	struct tcp_info info = { 0 };
	read_attribute(message, sizeof(*head), INET_DIAG_INFO, &info, sizeof(info));
	known->awaits_answer =
		head->idiag_state == SOCKET_CONNECTING ||
		(info.tcpi_data_segs_out && (!info.tcpi_bytes_received ||
					     info.tcpi_last_data_sent < info.tcpi_last_data_recv));
}

static void list_kind(struct sockets *sockets, int fd, uint8_t family, uint8_t protocol)
{
	enum { TIME_WAIT = 6 };
	struct {
		struct nlmsghdr head;
		union {
			struct inet_diag_req_v2 inet;
			struct unix_diag_req local;
		};
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		      .inet = { family, protocol, 1 << (INET_DIAG_INFO - 1),
				.idiag_states = ~(1U << TIME_WAIT) } };
	if (family == AF_UNIX)
		request.local =
			(struct unix_diag_req){ AF_UNIX, .udiag_states = ~0U,
						.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER };
	if (send(fd, &request, sizeof(request), 0) < 0)
		return;
	uint64_t reply[4096];
	for (ssize_t left; socket_map_count(&sockets->by_inode) < SOCKETS_MAX &&
			   (left = recv(fd, reply, sizeof(reply), MSG_DONTWAIT)) > 0;) {
		for (const struct nlmsghdr *at = (const void *)reply; NLMSG_OK(at, (size_t)left);
		     at = NLMSG_NEXT(at, left)) {
			if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return;
			if (family == AF_UNIX)
				add_unix(sockets, at);
			else
				add_inet(sockets, at, protocol == IPPROTO_TCP);
		}
	}
}

static struct endpoints endpoints_of(const struct socket_facts *facts, bool reversed)
{
	struct endpoints ends = { .local_port = reversed ? facts->peer_port : facts->local_port,
				  .peer_port = reversed ? facts->local_port : facts->peer_port };
	memcpy(reversed ? ends.peer : ends.local, facts->local, sizeof(ends.local));
	memcpy(reversed ? ends.local : ends.peer, facts->peer, sizeof(ends.peer));
	return ends;
}

/* Finds each socket's other end, and which of them a listener has accepted. */
static void join_ends(struct sockets *sockets)
{
	AUTO(endpoint_map_deinit) struct endpoint_map inodes = { 0 };
	map_for_each(socket_map, entry, &sockets->by_inode) {
		const struct socket_facts *facts = &entry->value.facts;
		struct endpoints listener = { .local_port = facts->local_port };
		if (facts->family != FAMILY_UNIX && facts->is_stream)
			*endpoint_map_insert(&inodes,
					     facts->is_listening ? listener :
								   endpoints_of(facts, false),
					     NULL) = entry->key;
	}
	map_for_each(socket_map, entry, &sockets->by_inode) {
		struct socket_facts *facts = &entry->value.facts;
		const struct known_socket *peer = sockets_find(sockets, entry->value.peer_inode);
		if (facts->family == FAMILY_UNIX && peer && !facts->path[0] && !facts->path[1])
			memcpy(facts->path, peer->facts.path, sizeof(facts->path));
		if (facts->family == FAMILY_UNIX || !facts->is_stream || facts->is_listening)
			continue;
		const uint64_t *other = endpoint_map_find(&inodes, endpoints_of(facts, true));
		entry->value.peer_inode = other ? *other : 0;
		facts->is_accepted = endpoint_map_find(
			&inodes, (struct endpoints){ .local_port = facts->local_port });
	}
}

bool sockets_refresh(struct sockets *sockets)
{
	if (!budget_begin(&sockets->budget))
		return false;
	socket_map_clear(&sockets->by_inode);
	AUTO(fd_close) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	static const uint8_t kinds[][2] = { { AF_INET, IPPROTO_TCP },
					    { AF_INET6, IPPROTO_TCP },
					    { AF_UNIX },
					    { AF_INET, IPPROTO_UDP },
					    { AF_INET6, IPPROTO_UDP } };
	for (size_t i = 0; i < ARRAY_SIZE(kinds) && fd >= 0; i++)
		list_kind(sockets, fd, kinds[i][0], kinds[i][1]);
	join_ends(sockets);
	budget_end(&sockets->budget);
	return true;
}

static void append_address(struct buffer *out, int family, const uint8_t *address, uint16_t port)
{
	static const uint8_t mapped_prefix[12] = { [10] = 0xff, 0xff };
	if (family == AF_INET6 && memcmp(address, mapped_prefix, sizeof(mapped_prefix)) == 0) {
		family = AF_INET;
		address += sizeof(mapped_prefix);
	}
	char text[INET6_ADDRSTRLEN] = "";
	inet_ntop(family, address, text, sizeof(text));
	buffer_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

bool socket_append_name(struct buffer *out, const struct socket_facts *socket)
{
	bool is_local = socket->is_listening || socket->is_accepted || !socket->peer_port;
	if (socket->family == FAMILY_UNIX && (socket->path[0] || socket->path[1])) {
		buffer_printf(out, "unix %s%s", socket->path[0] ? "" : "@",
			      socket->path + !socket->path[0]);
	} else if (socket->family == FAMILY_INET || socket->family == FAMILY_INET6) {
		buffer_append_text(out, socket->is_stream ? "tcp " : "udp ");
		append_address(out, socket->family, is_local ? socket->local : socket->peer,
			       is_local ? socket->local_port : socket->peer_port);
	} else {
		return false;
	}
	if (socket->is_accepted)
		buffer_append_text(out, " (clients)");
	else if (socket->is_listening || (is_local && socket->family != FAMILY_UNIX))
		buffer_append_text(out, " (listening)");
	return true;
}
