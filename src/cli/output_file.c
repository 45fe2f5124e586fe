#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "profile/profile.h"

static struct error *cannot_write(int errnum, const char *path)
{
	return error_advise(error_from_errno(errnum, "cannot write %s", path),
			    "Choose another place with -o FILE.");
}

static bool is_recording(const char *path)
{
	char start[PROFILE_MAGIC_SIZE];
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && !error_discard(fd_read_at(fd, 0, sizeof(start), start)) &&
	       (profile_has_magic(start) || memcmp(start, "PERFILE2", sizeof(start)) == 0);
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
	int fd = fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0);
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	return file->stream ? NULL : cannot_write(errno, file->path);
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

	file->path = string_copy(path);
	struct stat status;
	if (stat(path, &status))
		return open_draft(file, new_file_mode());
	if (!S_ISREG(status.st_mode)) {
		file->stream = fopen(path, "we");
		return file->stream ? NULL : cannot_write(errno, path);
	}
	if (is_recording(path))
		return error_advise(error_create("%s is a recording, and would be lost", path),
				    "Give -o another name; -i names the recording to read.");
	if (access(path, W_OK))
		return cannot_write(errno, path);

	/* A link stays a link. */
	char *target = realpath(path, NULL);
	if (target) {
		free(file->path);
		file->path = target;
	}
	return open_draft(file, status.st_mode & 0777);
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
