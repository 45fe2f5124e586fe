#include "load/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "load/archive.h"
#include "load/tar.h"

#define DEFAULT_PATH "hotwait.data"
#define PERF_PATH "perf.data"

const char *load_path(const struct load_options *options)
{
	if (options->path)
		return options->path;
	return access(DEFAULT_PATH, F_OK) != 0 && access(PERF_PATH, F_OK) == 0 ? PERF_PATH :
										 DEFAULT_PATH;
}

/* Copies what is left of a stream into a file that can be mapped. */
static struct error *spool(int source, int *out)
{
	AUTO(fd_close) int copy = -1;
	TRY(file_create_anonymous(&copy));
	char block[65536];
	for (ssize_t size; (size = read(source, block, sizeof(block))) != 0;) {
		if (size > 0)
			TRY(fd_write_all(copy, block, (size_t)size));
		else if (errno != EINTR)
			return error_from_errno(errno, "read");
	}
	*out = TAKE_FD(copy);
	return NULL;
}

/* A profile names files for us to open and parse, so a stranger's is read only on request. */
static struct error *check_owner(const struct stat *status)
{
	if (status->st_uid == 0 || status->st_uid == geteuid())
		return NULL;
	return error_advise(error_create("it is owned by another user (uid %u)", status->st_uid),
			    "Add -f to read it anyway.");
}

static struct error *open_input(const struct load_options *options, const char *path, int *out)
{
	if (text_equal(path, "-")) {
		if (isatty(STDIN_FILENO))
			return error_advise(error_create("it is a terminal"),
					    "Pipe a recording in, or name one with -i FILE.");
		return spool(STDIN_FILENO, out);
	}
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0) {
		int errnum = errno;
		struct error *err = error_create("%s", strerror(errnum));
		if (errnum == ENOENT && !options->path)
			return error_advise(err, "Record one with `hotwait PROGRAM`, or name one "
						 "with -i FILE.");
		return err;
	}
	if (S_ISDIR(status.st_mode))
		return error_create("it is a folder, not a recording");
	if (S_ISFIFO(status.st_mode))
		return spool(fd, out);
	if (!S_ISREG(status.st_mode))
		return error_create("it is a device, not a recording");
	if (!options->force)
		TRY(check_owner(&status));
	*out = TAKE_FD(fd);
	return NULL;
}

static struct error *load_file(const struct load_options *options, const char *path,
			       struct profile **out)
{
	AUTO(fd_close) int fd = -1;
	TRY(open_input(options, path, &fd));
	char magic[PROFILE_MAGIC_SIZE];
	ssize_t size = pread(fd, magic, sizeof(magic), 0);
	if (size < 0)
		return error_from_errno(errno, "read");
	if (size == 0)
		return error_create("it is empty");
	if (size >= TAR_MAGIC_SIZE && tar_has_magic(magic)) {
		AUTO(fd_close) int recording_fd = -1;
		TRY(archive_read(fd, options->files, options->notifier, &recording_fd));
		return profile_open(recording_fd, out);
	}
	if (size < PROFILE_MAGIC_SIZE || !profile_has_magic(magic))
		return error_create("it is not a hotwait recording");
	return profile_open(fd, out);
}

struct error *profile_load(const struct load_options *options, struct profile **out)
{
	const char *path = load_path(options);
	const char *name = text_equal(path, "-") ? "standard input" : path;
	struct error *err = load_file(options, path, out);
	if (err)
		return error_wrap(err, "cannot read %s", name);
	if ((*out)->damage)
		notify_warn(options->notifier, "%s is incomplete (%s); showing what comes before",
			    name, (*out)->damage);
	return NULL;
}
