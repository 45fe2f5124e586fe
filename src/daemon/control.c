/* A request is "VERB ARGUMENT". A reply is "+" and text, or "-" and what went wrong. */
#include "daemon/control.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"

#define REPLY_SIZE_MAX 16384
/* On a busy machine a client can wait long for a CPU between connecting and sending. */
#define REQUEST_TIMEOUT_S 10

const char *const control_verbs[] = { "start", "stop",	 "dump",     "reset",
				      "save",  "status", "shutdown", NULL };

/* By way of the descriptor, since a socket's path may be only 107 bytes long. */
static struct sockaddr_un address_in(const struct store *store)
{
	struct sockaddr_un address = { AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" STORE_SOCKET,
		 store->fd);
	return address;
}

struct error *control_send(const struct store *store, enum control_verb verb, const char *argument,
			   struct buffer *reply)
{
	struct sockaddr_un address = address_in(store);
	AUTO(fd_close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return error_from_errno(errno == ENOENT || errno == ECONNREFUSED ? ESRCH : errno,
					"reaching the daemon of %s", store->path);

	AUTO(mem_free) char *request = string_format("%s %s", control_verbs[verb], argument ?: "");
	char answer[REPLY_SIZE_MAX + 1] = "";
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(recv(fd, answer, REPLY_SIZE_MAX, 0)) <= 0)
		return error_create("the daemon of %s went away without an answer", store->path);
	if (answer[0] != '+')
		return error_create("%s", answer + 1);
	buffer_append_text(reply, answer + 1);
	return NULL;
}

struct error *control_listen(const struct store *store, int *out)
{
	struct sockaddr_un address = address_in(store);
	unlinkat(store->fd, STORE_SOCKET, 0);
	AUTO(fd_close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    fchmodat(store->fd, STORE_SOCKET, 0600, 0) || listen(fd, 16))
		return error_from_errno(errno, "listening on %s/" STORE_SOCKET, store->path);
	*out = TAKE_FD(fd);
	return NULL;
}

bool control_receive(int listening_fd, struct control_request *request)
{
	AUTO(fd_close) int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	socklen_t size = sizeof(peer);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    peer.uid != geteuid())
		return false;
	*request = (struct control_request){ 0 };
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ REQUEST_TIMEOUT_S },
		   sizeof(struct timeval));
	if (recv(fd, request->message, sizeof(request->message) - 1, 0) <= 0)
		return false;

	char *rest = request->message;
	const char *verb = strsep(&rest, " ");
	while (control_verbs[request->verb] && !text_equal(control_verbs[request->verb], verb))
		request->verb++;
	if (!control_verbs[request->verb])
		return false;
	request->argument = rest ?: "";
	request->fd = TAKE_FD(fd);
	return true;
}

void control_answer(struct control_request *request, const struct error *err, const char *text)
{
	AUTO(mem_free) char *reply =
		err ? string_format("-%s", err->message) : string_format("+%s", text);
	send(request->fd, reply, MIN(strlen(reply), REPLY_SIZE_MAX), MSG_NOSIGNAL | MSG_DONTWAIT);
	fd_close(&request->fd);
}
