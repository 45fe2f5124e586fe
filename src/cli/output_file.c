#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"
#include "profile/profile.h"
#include "run/destination.h"

static bool is_recording(const struct write_target *target)
{
	char start[PROFILE_MAGIC_SIZE];
	AUTO(fd_close) int fd = fd_reopen(target->fd, target->path, O_RDONLY | O_NONBLOCK);
	return fd >= 0 && !error_discard(fd_read_at(fd, 0, sizeof(start), start)) &&
	       (profile_has_magic(start) || memcmp(start, "PERFILE2", sizeof(start)) == 0);
}

/* Takes `fd`, which may be -1 with errno set. */
static struct error *open_stream(struct output_file *file, int fd)
{
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return file->stream ? NULL : destination_error(errno, file->path);
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return 0666 & ~mask;
}

static struct error *open_draft(struct output_file *file, mode_t mode)
{
	AUTO(error_release) struct error *err = draft_init(&file->draft, file->path);
	if (err)
		return destination_error(err->errnum, file->path);
	/* Some file systems have no modes; the file then stays as they made it. */
	fchmod(file->draft.fd, mode);
	return open_stream(file, fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0));
}

/* A regular file that is there, or none. */
static struct error *open_regular(struct output_file *file, const struct write_target *target,
				  bool appending)
{
	int flags = O_WRONLY | O_APPEND;
	if (target->fd < 0 && appending)
		return open_stream(file,
				   open(target->path, flags | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	if (target->fd < 0)
		return open_draft(file, new_file_mode());
	if (is_recording(target))
		return error_advise(
			error_create("%s is a recording, and would be lost", file->path),
			"give -o another name; -i names the recording to read");
	if (appending)
		return open_stream(file, fd_reopen(target->fd, target->path, flags));
	if (access(target->path, W_OK))
		return destination_error(errno, file->path);
	/* Another user does not get to choose who may read what we write. */
	bool keeps_mode = user_is_trusted(target->status.st_uid);
	return open_draft(file, keeps_mode ? target->status.st_mode & 0777 : new_file_mode());
}

static struct error *open_path(struct output_file *file, const char *path, bool appending)
{
	*file = (struct output_file){ 0 };
	if (!path || text_equal(path, "-")) {
		file->stream = stdout;
		return NULL;
	}
	if (!*path)
		return error_usage("-o needs the name of a file");
	int held_fd = path_held_fd(path);
	if (held_fd >= 0) {
		file->path = string_copy(path);
		return open_stream(file, fcntl(held_fd, F_DUPFD_CLOEXEC, 0));
	}

	AUTO(write_target_deinit) struct write_target target = { 0 };
	TRY(write_target_init(&target, path));
	/* A link stays a link, unless it leads nowhere. */
	file->path = string_copy(target.fd < 0 ? path : target.path);
	if (target.fd >= 0 && !S_ISREG(target.status.st_mode))
		return open_stream(file, fd_reopen(target.fd, target.path, O_WRONLY));
	return open_regular(file, &target, appending);
}

struct error *output_file_open(struct output_file *file, const char *path)
{
	return open_path(file, path, false);
}

struct error *output_file_append(struct output_file *file, const char *path)
{
	return open_path(file, path, true);
}

struct error *output_file_publish(struct output_file *file)
{
	if (file->draft.path)
		TRY(draft_publish(&file->draft, NULL));
	draft_deinit(&file->draft);
	return NULL;
}

struct error *output_file_commit(struct output_file *file)
{
	bool failed = fflush(file->stream) || ferror(file->stream);
	if (!file->path)
		return failed ? error_from_errno(errno, "writing to standard output") : NULL;
	if (failed || fclose(TAKE(file->stream)))
		return destination_error(errno, file->path);
	return output_file_publish(file);
}

void output_file_close(struct output_file *file)
{
	if (file->path)
		stream_close(&file->stream);
	draft_deinit(&file->draft);
	free(file->path);
}
