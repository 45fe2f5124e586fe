#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"
#include "profile/profile.h"

static struct error *cannot_write(int errnum, const char *path)
{
	return error_advise(error_from_errno(errnum, "cannot write %s", path),
			    "Choose another place with -o FILE.");
}

static bool is_recording(const struct write_target *target)
{
	char start[PROFILE_MAGIC_SIZE];
	AUTO(fd_close) int fd = fd_reopen(target->fd, O_RDONLY | O_NONBLOCK);
	return fd >= 0 && !error_discard(fd_read_at(fd, 0, sizeof(start), start)) &&
	       (profile_has_magic(start) || memcmp(start, "PERFILE2", sizeof(start)) == 0);
}

/* Takes `fd`, which may be -1 with errno set. */
static struct error *open_stream(struct output_file *file, int fd)
{
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return file->stream ? NULL : cannot_write(errno, file->path);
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
		return cannot_write(err->errnum, file->path);
	/* Some file systems have no modes; the file then stays as they made it. */
	fchmod(file->draft.fd, mode);
	return open_stream(file, fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0));
}

struct error *output_file_open(struct output_file *file, const char *path)
{
	*file = (struct output_file){ 0 };
	if (!path || text_equal(path, "-")) {
		file->stream = stdout;
		return NULL;
	}
	if (!*path)
		return error_usage("-o needs the name of a file");

	AUTO(write_target_deinit) struct write_target target = { 0 };
	TRY(write_target_init(&target, path));
	/* A link stays a link, unless it leads nowhere. */
	file->path = string_copy(target.fd < 0 ? path : target.path);
	if (target.fd < 0)
		return open_draft(file, new_file_mode());
	if (!S_ISREG(target.status.st_mode))
		return open_stream(file, fd_reopen(target.fd, O_WRONLY));
	if (is_recording(&target))
		return error_advise(error_create("%s is a recording, and would be lost", path),
				    "Give -o another name; -i names the recording to read.");
	if (access(target.path, W_OK))
		return cannot_write(errno, path);
	/* Another user does not get to choose who may read what we write. */
	return open_draft(file, user_is_trusted(target.status.st_uid) ?
					target.status.st_mode & 0777 :
					new_file_mode());
}

struct error *output_file_append(struct output_file *file, const char *path)
{
	*file = (struct output_file){ .path = string_copy(path) };
	AUTO(write_target_deinit) struct write_target target = { 0 };
	TRY(write_target_init(&target, path));
	int flags = O_WRONLY | O_APPEND;
	return open_stream(file, target.fd >= 0 ? fd_reopen(target.fd, flags) :
						  open(target.path,
						       flags | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

struct error *output_file_commit(struct output_file *file)
{
	bool failed = fflush(file->stream) || ferror(file->stream);
	if (!file->path)
		return failed ? error_from_errno(errno, "writing to standard output") : NULL;
	if (failed || fclose(TAKE(file->stream)))
		return cannot_write(errno, file->path);
	return file->draft.path ? draft_publish(&file->draft, NULL) : NULL;
}

void output_file_close(struct output_file *file)
{
	if (file->path)
		stream_close(&file->stream);
	draft_deinit(&file->draft);
	free(file->path);
}
