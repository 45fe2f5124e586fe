#include "run/session/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#include "base/file.h"

#define REQUEST_SIZE_MAX 64
#define FIRST_FREE_FD 3

/* Opened for writing too, a FIFO needs nobody at its other end, and outlasts each sender. */
static struct error *open_fifo(const char *path, int *out)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
		return error_usage("%s is not a FIFO", path);
	*out = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*out < 0)
		return error_advise(error_from_errno(errno, "%s", path), "make it with mkfifo");
	return NULL;
}

static struct error *copy_descriptor(const char *text, int *out)
{
	char *end;
	long fd = strtol(text, &end, 10);
	if (*end || end == text || fd < 0 || fd > INT_MAX)
		return error_usage("'%s' is not a descriptor's number", text);
	/* What we inherited survived an exec. One that would not is a file of our own. */
	if (fcntl((int)fd, F_GETFD) != 0)
		return error_usage("descriptor %ld is not open", fd);
	*out = fcntl((int)fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
	return *out < 0 ? error_from_errno(errno, "descriptor %ld", fd) : NULL;
}

static struct error *open_ends(struct control_channel *channel, const char *text)
{
	bool is_fifo = text_starts_with(text, "fifo:");
	AUTO(text_list_deinit) struct text_list ends = { 0 };
	if (is_fifo || text_starts_with(text, "fd:"))
		text_list_split(&ends, strchr(text, ':') + 1, ",");
	if (ends.count < 1 || ends.count > 2)
		return error_usage("'%s' is neither fifo:CTL[,ACK] nor fd:N[,M]", text);
	for (size_t i = 0; i < ends.count; i++)
		TRY((is_fifo ? open_fifo : copy_descriptor)(ends.items[i], i ? &channel->answer_fd :
									       &channel->fd));
	return NULL;
}

struct error *control_channel_init(struct control_channel *channel, const char *text,
				   const struct notifier *notifier)
{
	*channel = (struct control_channel){ .notifier = notifier };
	struct error *err = text ? open_ends(channel, text) : NULL;
	return err ? error_wrap(err, "--control") : NULL;
}

static void close_end(int *fd)
{
	if (*fd > 0)
		close(*fd);
	*fd = 0;
}

void control_channel_deinit(struct control_channel *channel)
{
	close_end(&channel->fd);
	close_end(&channel->answer_fd);
}

static bool is_ready(int fd, short events)
{
	return fd > 0 && poll(&(struct pollfd){ fd, events }, 1, 0) > 0;
}

/* A request ends at a newline or a NUL, or where the sender has written no more. */
static void read_request(struct control_channel *channel, char request[REQUEST_SIZE_MAX])
{
	size_t length = 0;
	while (length + 1 < REQUEST_SIZE_MAX && is_ready(channel->fd, POLLIN)) {
		char byte = 0;
		ssize_t got = read(channel->fd, &byte, 1);
		channel->has_ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
		if (!byte || byte == '\n')
			break;
		request[length++] = byte;
	}
	request[length] = '\0';
}

enum control_request control_channel_take(struct control_channel *channel)
{
	static const char *const names[] = { "", "enable", "disable", "ping", "stop" };
	char line[REQUEST_SIZE_MAX];
	read_request(channel, line);
	const char *request = text_trim(line);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(request, names[i]))
			return i;
	notify_warn(channel->notifier,
		    "--control: '%s' was not done; there are enable, disable, ping and stop",
		    request);
	return CONTROL_PING;
}

void control_channel_answer(const struct control_channel *channel)
{
	/* Senders expect five bytes, the NUL among them. One that never reads must not block us. */
	static const char answer[] = "ack\n";
	if (is_ready(channel->answer_fd, POLLOUT))
		error_discard(fd_write_all(channel->answer_fd, answer, sizeof(answer)));
}
