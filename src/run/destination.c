#include "run/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/trust.h"

static struct error *advise(struct error *err)
{
	return err ? error_advise(err, "choose another place with -o FILE") : NULL;
}

struct error *destination_error(int errnum, const char *path)
{
	return advise(error_from_errno(errnum, "cannot write %s", path));
}

/* Takes `fd`, which may be -1 with errno set. */
static struct error *copy_to_stream(struct destination *destination, int fd)
{
	destination->stream_fd = fd;
	if (fd < 0)
		return destination_error(errno, destination->path);
	if (isatty(fd))
		return advise(error_usage("a recording is binary, and this is a terminal"));
	return file_create_anonymous(&destination->fd);
}

struct error *destination_refuse_shared(const char *path, const char *owner)
{
	int fd = text_equal(path, "-") ? STDOUT_FILENO : path_held_fd(path);
	if ((fd != STDOUT_FILENO && fd != STDERR_FILENO) || text_equal(path, "/dev/null"))
		return NULL;
	return error_usage("-o %s: standard %s belongs to %s; name a file", path,
			   fd == STDOUT_FILENO ? "output" : "error", owner);
}

struct error *destination_init(struct destination *destination, const char *path)
{
	*destination = (struct destination){ .path = path, .fd = -1, .stream_fd = -1 };
	int held_fd = text_equal(path, "-") ? STDOUT_FILENO : path_held_fd(path);
	if (held_fd >= 0)
		return copy_to_stream(destination, fcntl(held_fd, F_DUPFD_CLOEXEC, 0));
	/* Another user's link or FIFO is set aside like any old file, and never opened. */
	AUTO(write_target_deinit) struct write_target target = { 0 };
	if (!error_discard(write_target_init(&target, path)) && target.fd >= 0 &&
	    !S_ISREG(target.status.st_mode))
		return copy_to_stream(destination, fd_reopen(target.fd, target.path, O_WRONLY));
	TRY(advise(draft_init(&destination->draft, path)));
	destination->fd = destination->draft.fd;
	return NULL;
}

void destination_deinit(struct destination *destination)
{
	if (destination->path && destination->stream_fd >= 0) {
		fd_close(&destination->fd);
		fd_close(&destination->stream_fd);
	}
	draft_deinit(&destination->draft);
}

struct error *destination_publish(struct destination *destination)
{
	if (!destination->draft.path || destination->published)
		return NULL;
	TRY(advise(draft_publish(&destination->draft, &destination->kept_previous)));
	destination->published = true;
	return NULL;
}

struct error *destination_complete(struct destination *destination)
{
	if (destination->stream_fd < 0)
		return destination_publish(destination);
	lseek(destination->fd, 0, SEEK_SET);
	AUTO(error_release) struct error *err = fd_copy(destination->fd, destination->stream_fd);
	return err ? destination_error(err->errnum, destination->path) : NULL;
}
