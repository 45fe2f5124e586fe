#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"
#include "run/files/destination.h"

enum purpose { FOR_REPLACING, FOR_APPENDING, FOR_ARCHIVE };

/* `fd` is what is at `path` now. Nothing that we write is meant to take the place of these. */
static struct error *refuse_precious(int fd, const char *path, enum purpose purpose)
{
	static const char *const kinds[CONTENT_UNREADABLE + 1] = {
		[CONTENT_RECORDING] = "a recording",
		[CONTENT_ARCHIVE] = "an archive",
		[CONTENT_BINARY] = "a binary",
	};
	struct stat status;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	enum content content = content_of(fd, path);
	if (!kinds[content] || (content == CONTENT_ARCHIVE && purpose == FOR_ARCHIVE))
		return NULL;
	return error_advise(error_create("%s is %s, and would be lost", path, kinds[content]),
			    "give the output another name; -i names the recording to read");
}

struct error *output_file_check_stdout(void)
{
	return refuse_precious(STDOUT_FILENO, "standard output", FOR_APPENDING);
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
				  enum purpose purpose)
{
	bool appending = purpose == FOR_APPENDING;
	mode_t mode = purpose == FOR_ARCHIVE ? 0600 : new_file_mode();
	int flags = O_WRONLY | O_APPEND;
	if (target->fd < 0 && appending)
		return open_stream(file,
				   open(target->path, flags | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	if (target->fd < 0)
		return open_draft(file, mode);
	TRY(refuse_precious(target->fd, target->path, purpose));
	if (appending)
		return open_stream(file, fd_reopen(target->fd, target->path, flags));
	if (access(target->path, W_OK))
		return destination_error(errno, file->path);
	/* Another user does not get to choose who may read what we write. */
	bool keeps_mode = purpose != FOR_ARCHIVE && user_is_trusted(target->status.st_uid);
	return open_draft(file, keeps_mode ? target->status.st_mode & 0777 : mode);
}

static struct error *open_path(struct output_file *file, const char *path, enum purpose purpose)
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
		TRY(refuse_precious(held_fd, path, FOR_APPENDING));
		file->path = string_copy(path);
		return open_stream(file, fcntl(held_fd, F_DUPFD_CLOEXEC, 0));
	}

	AUTO(write_target_deinit) struct write_target target = { 0 };
	TRY(write_target_init(&target, path));
	/* A link stays a link, unless it leads nowhere. */
	file->path = string_copy(target.fd < 0 ? path : target.path);
	if (target.fd >= 0 && !S_ISREG(target.status.st_mode))
		return open_stream(file, fd_reopen(target.fd, target.path, O_WRONLY));
	return open_regular(file, &target, purpose);
}

struct error *output_file_open(struct output_file *file, const char *path)
{
	return open_path(file, path, FOR_REPLACING);
}

struct error *output_file_open_archive(struct output_file *file, const char *path)
{
	TRY(open_path(file, path, FOR_ARCHIVE));
	destination_make_private(fileno(file->stream));
	return NULL;
}

struct error *output_file_append(struct output_file *file, const char *path)
{
	return open_path(file, path, FOR_APPENDING);
}

struct error *output_file_publish(struct output_file *file)
{
	if (!file->draft.path)
		return NULL;
	/* A recording may have taken the name meanwhile. */
	AUTO(fd_close) int fd = open(file->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	TRY(refuse_precious(fd, file->path, FOR_ARCHIVE));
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
