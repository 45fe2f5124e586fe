#include "run/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

static struct error *cannot_write(int errnum, const char *path)
{
	return error_advise(error_from_errno(errnum, "cannot write %s", path),
			    "Choose another place with -o FILE.");
}

/* A link that another user left under the file's name must not lead our writes to a device. */
static bool is_stream(const char *path)
{
	struct stat link, status;
	if (lstat(path, &link) || stat(path, &status) || S_ISREG(status.st_mode))
		return false;
	return !S_ISLNK(link.st_mode) || link.st_uid == 0 || link.st_uid == geteuid();
}

struct error *destination_init(struct destination *destination, const char *path)
{
	*destination = (struct destination){ .path = path, .fd = -1, .stream_fd = -1 };
	if (is_stream(path)) {
		destination->stream_fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (destination->stream_fd < 0)
			return cannot_write(errno, path);
		return file_create_anonymous(&destination->fd);
	}
	AUTO(mem_free) char *draft_path = string_format("%s.XXXXXX", path);
	destination->fd = *path ? mkostemp(draft_path, O_CLOEXEC) : -1;
	if (destination->fd < 0)
		return cannot_write(*path ? errno : ENOENT, path);
	destination->draft_path = TAKE(draft_path);
	return NULL;
}

void destination_deinit(struct destination *destination)
{
	if (!destination->path)
		return;
	if (destination->draft_path && !destination->published)
		unlink(destination->draft_path);
	free(destination->draft_path);
	fd_close(&destination->fd);
	fd_close(&destination->stream_fd);
}

struct error *destination_publish(struct destination *destination)
{
	if (!destination->draft_path || destination->published)
		return NULL;
	const char *path = destination->path;
	AUTO(mem_free) char *old_path = string_format("%s.old", path);
	destination->kept_previous = rename(path, old_path) == 0;
	if (!destination->kept_previous && errno != ENOENT)
		return error_advise(error_from_errno(errno, "cannot keep %s as %s", path, old_path),
				    "Choose another place with -o FILE.");
	if (rename(destination->draft_path, path))
		return cannot_write(errno, path);
	destination->published = true;
	return NULL;
}

struct error *destination_complete(struct destination *destination)
{
	if (destination->stream_fd < 0)
		return destination_publish(destination);
	lseek(destination->fd, 0, SEEK_SET);
	AUTO(error_release) struct error *err = fd_copy(destination->fd, destination->stream_fd);
	return err ? cannot_write(err->errnum, destination->path) : NULL;
}
