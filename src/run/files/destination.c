#include "run/files/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/name_claim.h"
#include "base/trust.h"

/* How many numbered names are tried, where the usual one cannot be used. */
#define NUMBERED_NAMES_MAX 10000

static struct error *advise(struct error *err)
{
	return err ? error_advise(err, "choose another place with -o FILE") : NULL;
}

struct error *destination_error(int errnum, const char *path)
{
	return advise(error_from_errno(errnum, "cannot write %s", path));
}

void destination_make_private(int fd)
{
	struct stat status;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		fchmod(fd, status.st_mode & 0700);
}

/* Takes `fd`, which may be -1 with errno set. */
static struct error *copy_to_stream(struct destination *destination, int fd)
{
	destination->stream_fd = fd;
	if (fd < 0)
		return destination_error(errno, destination->path);
	if (isatty(fd))
		return advise(error_usage("a recording is binary, and this is a terminal"));
	destination_make_private(fd);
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

/* What has a name now. A link is not followed, since it is the link that would be renamed. */
struct occupant {
	bool exists;
	struct stat status;
	enum content content;
	bool is_being_written;
};

static struct occupant occupant_of(const char *path)
{
	struct occupant occupant = { 0 };
	AUTO(fd_close) int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	occupant.exists = fd >= 0 && fstat(fd, &occupant.status) == 0;
	if (!occupant.exists)
		return occupant;
	bool is_regular = S_ISREG(occupant.status.st_mode);
	occupant.content = is_regular ? content_of(fd, path) : CONTENT_OTHER;
	/* As `sudo hotwait` leaves it. */
	if (occupant.content == CONTENT_UNREADABLE && (occupant.status.st_mode & 0777) == 0600 &&
	    strstr(path_base_name(path), ".data"))
		occupant.content = CONTENT_RECORDING;
	AUTO(fd_close) int reader = is_regular ? fd_reopen(fd, path, O_RDONLY | O_NONBLOCK) : -1;
	occupant.is_being_written = occupant.content == CONTENT_RECORDING && reader >= 0 &&
				    flock(reader, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	return occupant;
}

/* The claim covers the time before a file has its name; its own lock also holds across machines. */
static bool claim(const struct destination *destination, const char *path)
{
	return !occupant_of(path).is_being_written && name_claim(destination->claim_fd, path);
}

static struct error *claim_path(struct destination *destination, bool may_choose)
{
	destination->claim_fd = name_claim_open(destination->path);
	for (unsigned int number = 2; !claim(destination, destination->path); number++) {
		if (!may_choose || number > NUMBERED_NAMES_MAX)
			return advise(error_create("another run is still recording to %s",
						   destination->path));
		free(destination->path);
		destination->path = string_format("hotwait.%u.data", number);
	}
	if (may_choose && !text_equal(destination->path, DESTINATION_DEFAULT))
		notify_warn(destination->notifier,
			    "another run is still recording to " DESTINATION_DEFAULT
			    ", so this one goes to %s",
			    destination->path);
	return NULL;
}

/*
 * An earlier recording is kept whatever the command's words are; any other file may be its input.
 */
static struct error *protect_inputs(const struct destination *destination)
{
	AUTO(write_target_deinit) struct write_target target = { 0 };
	if (error_discard(write_target_init(&target, destination->path)) || target.fd < 0)
		return NULL;
	enum content content = content_of(target.fd, target.path);
	if (content == CONTENT_BINARY)
		return advise(error_usage("%s is a binary, not a recording", destination->path));
	if (content == CONTENT_RECORDING || content == CONTENT_NONE)
		return NULL;
	return inputs_protect(&destination->inputs, destination->path);
}

static struct error *create_draft(struct destination *destination)
{
	TRY(advise(draft_init(&destination->draft, destination->path)));
	flock(destination->draft.fd, LOCK_EX | LOCK_NB);
	destination->fd = destination->draft.fd;
	return NULL;
}

struct error *destination_init(struct destination *destination, const char *named,
			       const struct inputs *inputs, const struct notifier *notifier)
{
	const char *path = named ?: DESTINATION_DEFAULT;
	*destination = (struct destination){ string_copy(path), *inputs,  notifier,
					     .claim_fd = -1,	.fd = -1, .stream_fd = -1 };
	int held_fd = text_equal(path, "-") ? STDOUT_FILENO : path_held_fd(path);
	if (held_fd >= 0)
		return copy_to_stream(destination, fcntl(held_fd, F_DUPFD_CLOEXEC, 0));
	/* Another user's link or FIFO is set aside like any old file, and never opened. */
	AUTO(write_target_deinit) struct write_target target = { 0 };
	if (!error_discard(write_target_init(&target, path)) && target.fd >= 0 &&
	    !S_ISREG(target.status.st_mode))
		return copy_to_stream(destination, fd_reopen(target.fd, target.path, O_WRONLY));
	TRY(claim_path(destination, !named));
	TRY(protect_inputs(destination));
	return create_draft(destination);
}

void destination_deinit(struct destination *destination)
{
	if (!destination->path)
		return;
	if (destination->stream_fd >= 0) {
		fd_close(&destination->fd);
		fd_close(&destination->stream_fd);
	}
	draft_deinit(&destination->draft);
	fd_close(&destination->claim_fd);
	free(destination->old_path);
	free(destination->path);
}

/* Only a recording takes the place of a recording, and nothing takes that of another file. */
static bool may_move(const struct destination *destination, const struct occupant *previous,
		     const char *old_path)
{
	struct occupant old = occupant_of(old_path);
	bool is_strangers_trap = old.exists && !user_is_trusted(old.status.st_uid) &&
				 (S_ISLNK(old.status.st_mode) || S_ISFIFO(old.status.st_mode));
	bool is_superseded = old.content == CONTENT_RECORDING &&
			     previous->content == CONTENT_RECORDING &&
			     !inputs_include(&destination->inputs, &old.status);
	return (old.content == CONTENT_NONE || is_strangers_trap || is_superseded) &&
	       claim(destination, old_path);
}

/* Sets `old_path`, unless there is nothing to keep. */
static struct error *choose_old_path(struct destination *destination)
{
	const char *path = destination->path;
	struct occupant previous = occupant_of(path);
	if (previous.is_being_written)
		return advise(error_create("another run is still recording to %s", path));
	if (previous.content == CONTENT_NONE)
		return NULL;
	AUTO(mem_free) char *old_path = string_format("%s.old", path);
	unsigned int number = 1;
	while (!may_move(destination, &previous, old_path)) {
		if (++number > NUMBERED_NAMES_MAX)
			return advise(error_create("there is no free name to keep %s under", path));
		free(old_path);
		old_path = string_format("%s.old.%u", path, number);
	}
	if (number > 1)
		notify_warn(destination->notifier,
			    "%s.old is not to be replaced, so the previous %s is kept as %s", path,
			    path, old_path);
	else if (S_ISREG(previous.status.st_mode) && previous.content != CONTENT_RECORDING)
		notify_warn(destination->notifier, "%s was no recording, and is kept as %s", path,
			    old_path);
	destination->old_path = TAKE(old_path);
	return NULL;
}

static struct error *take_name(struct destination *destination)
{
	if (!destination->draft.path || destination->published)
		return NULL;
	TRY(choose_old_path(destination));
	TRY(advise(draft_publish(&destination->draft, destination->old_path)));
	destination->published = true;
	return NULL;
}

struct error *destination_publish(struct destination *destination)
{
	destination->under_way = true;
	/* A command may read a file that none of its words names. */
	struct occupant previous = occupant_of(destination->path);
	bool may_be_read =
		previous.content == CONTENT_RECORDING ?
			inputs_include(&destination->inputs, &previous.status) :
			previous.content != CONTENT_NONE && S_ISREG(previous.status.st_mode);
	return destination->inputs.command && destination->inputs.command[0] && may_be_read ?
		       NULL :
		       take_name(destination);
}

/* `make clean` or `git clean` under the recorder removes the file, which then cannot be linked. */
static struct error *restore(struct destination *destination)
{
	struct stat ours, named;
	if (!destination->published || fstat(destination->fd, &ours) ||
	    (stat(destination->path, &named) == 0 && is_same_file(&ours, &named)))
		return NULL;
	AUTO(draft_deinit) struct draft lost = destination->draft;
	destination->draft = (struct draft){ 0 };
	destination->published = false;
	free(TAKE(destination->old_path));
	TRY(create_draft(destination));
	lseek(lost.fd, 0, SEEK_SET);
	AUTO(error_release) struct error *err = fd_copy(lost.fd, destination->fd);
	return err ? destination_error(err->errnum, destination->path) : NULL;
}

struct error *destination_complete(struct destination *destination, struct error *outcome)
{
	if (outcome && destination->under_way)
		error_discard(take_name(destination));
	if (outcome)
		return outcome;
	if (destination->stream_fd < 0)
		return restore(destination) ?: take_name(destination);
	lseek(destination->fd, 0, SEEK_SET);
	AUTO(error_release) struct error *err = fd_copy(destination->fd, destination->stream_fd);
	return err ? destination_error(err->errnum, destination->path) : NULL;
}
