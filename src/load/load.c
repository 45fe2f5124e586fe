#include "load/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"
#include "capture/perfdata/perfdata.h"
#include "load/archive.h"
#include "load/import.h"
#include "load/series.h"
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
	TRY(file_create_spool(&copy));
	TRY(fd_copy(source, copy));
	*out = TAKE_FD(copy);
	return NULL;
}

struct error *load_check_owner(const struct load_options *options, const struct stat *status)
{
	if (options->force || status->st_uid == 0 || status->st_uid == geteuid())
		return NULL;
	return error_advise(error_create("it is owned by another user (uid %u)", status->st_uid),
			    "add -f to read it anyway");
}

/* `perf record --threads` makes a folder. Replaces it, in `fd`, with the file that heads it. */
static struct error *enter_folder(int *fd, struct stat *status, int *folder_fd)
{
	*folder_fd = TAKE_FD(*fd);
	*fd = openat(*folder_fd, PERFDATA_FOLDER_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (*fd < 0 && errno != ENOENT)
		return error_from_errno(errno, PERFDATA_FOLDER_FILE);
	if (*fd < 0 || fstat(*fd, status) != 0 || !S_ISREG(status->st_mode))
		return error_create("it is a folder, not a recording");
	return NULL;
}

static struct error *open_input(const struct load_options *options, const char *path, int *out,
				int *folder_fd)
{
	if (text_equal(path, "-")) {
		if (isatty(STDIN_FILENO))
			return error_advise(error_create("it is a terminal"),
					    "pipe a recording in, or name one with -i FILE");
		return spool(STDIN_FILENO, out);
	}
	/* It is looked at first: opening a FIFO waits, and opening a device may set it off. */
	AUTO(fd_close) int found = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	if (found < 0 || fstat(found, &status) != 0) {
		int errnum = errno;
		struct error *err = error_create("%s", strerror(errnum));
		if (errnum == ENOENT && !options->path)
			return error_advise(err, "record one with `hotwait PROGRAM`, or name one "
						 "with -i FILE");
		return err;
	}
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return error_create("it is a device, not a recording");
	if (!S_ISFIFO(status.st_mode) || fifo_is_strangers(found, &status))
		TRY(load_check_owner(options, &status));
	AUTO(fd_close) int fd = fd_reopen(found, path, O_RDONLY);
	if (fd < 0)
		return error_create("%s", strerror(errno));
	if (S_ISDIR(status.st_mode) && faccessat(fd, PERFDATA_FOLDER_FILE, F_OK, 0))
		return series_read(fd, options, out);
	if (S_ISDIR(status.st_mode))
		TRY(enter_folder(&fd, &status, folder_fd));
	if (S_ISFIFO(status.st_mode))
		return spool(fd, out);
	TRY(load_check_owner(options, &status));
	*out = TAKE_FD(fd);
	return NULL;
}

static const char *input_name(const struct load_options *options)
{
	const char *path = load_path(options);
	return text_equal(path, "-") ? "standard input" : path;
}

/* With `unread`, a perf.data goes there and is not imported. */
static struct error *open_recording(const struct load_options *options, struct perfdata **unread,
				    int *out)
{
	AUTO(fd_close) int fd = -1;
	AUTO(fd_close) int folder_fd = -1;
	TRY(open_input(options, load_path(options), &fd, &folder_fd));
	char magic[PROFILE_MAGIC_SIZE]; /* no other is longer */
	ssize_t size = pread(fd, magic, sizeof(magic), 0);
	if (size < 0)
		return error_from_errno(errno, "read");
	if (size == 0)
		return error_create("it is empty");
	if (size >= TAR_MAGIC_SIZE && tar_has_magic(magic))
		return archive_read(fd, options->files, options->notifier, out);
	if (size >= PERFDATA_MAGIC_SIZE && perfdata_has_magic(magic)) {
		if (unread)
			return perfdata_open(fd, folder_fd, input_name(options), options->notifier,
					     unread);
		AUTO(fd_close) int imported_fd = -1;
		TRY(file_create_spool(&imported_fd));
		TRY(import_perf_data(options, input_name(options), fd, folder_fd, imported_fd));
		*out = TAKE_FD(imported_fd);
		return NULL;
	}
	if (size < PROFILE_MAGIC_SIZE || !profile_has_magic(magic))
		return error_create(
			"it is not a hotwait recording, an archive or a perf.data file");
	*out = TAKE_FD(fd);
	return NULL;
}

static struct error *blame_input(const struct load_options *options, struct error *err)
{
	if (err->errnum == ENOSPC || err->errnum == EDQUOT)
		err = error_advise(error_wrap(err, "making a temporary file"),
				   "set TMPDIR to a folder with room");
	return error_wrap(err, "cannot read %s", input_name(options));
}

struct error *load_recording(const struct load_options *options, int *fd)
{
	struct error *err = open_recording(options, NULL, fd);
	return err ? blame_input(options, err) : NULL;
}

struct error *load_without_import(const struct load_options *options, struct perfdata **perfdata,
				  struct profile **profile)
{
	AUTO(fd_close) int fd = -1;
	struct error *err = open_recording(options, perfdata, &fd);
	if (!err && !*perfdata)
		err = profile_open(fd, profile);
	return err ? blame_input(options, err) : NULL;
}

static void name_by_symbols(struct profile *profile)
{
	vector_for_each(function, &profile->functions) {
		if (function->mangled) {
			function->name = function->mangled;
			function->parameters = 0;
		}
	}
}

void load_doubt_authors(const struct load_options *options, struct profile *profile)
{
	if (options->force || !file_is_sealed(profile_fd(profile)))
		vector_for_each(object, &profile->objects)
			object->author = 0;
}

struct error *profile_load(const struct load_options *options, struct profile **out)
{
	AUTO(fd_close) int fd = -1;
	struct error *err = open_recording(options, NULL, &fd) ?: profile_open(fd, out);
	if (err)
		return blame_input(options, err);
	load_doubt_authors(options, *out);
	if (options->no_demangle)
		name_by_symbols(*out);
	if (options->max_stack)
		profile_limit_depth(*out, options->max_stack);
	if ((*out)->damage)
		notify_warn(options->notifier, "%s is incomplete (%s); showing what comes before",
			    input_name(options), (*out)->damage);
	return NULL;
}
