#include "load/series.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "profile/merge.h"

void series_list(int at_fd, const char *path, struct text_list *names)
{
	AUTO(text_list_deinit) struct text_list all = { 0 };
	folder_list(at_fd, path, &all);
	vector_for_each(name, &all)
		if (text_ends_with(*name, SERIES_SUFFIX))
			vector_push(names, TAKE(*name));
}

/* Leaves `*out` alone for a file that is outside the range, or was deleted since it was listed. */
static struct error *open_part(int folder_fd, const char *path, const struct load_options *options,
			       struct profile **out, bool *is_being_written)
{
	AUTO(fd_close) int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return errno == ENOENT ? NULL : error_from_errno(errno, "opening it");
	TRY(load_check_owner(options, &status));
	if (!status.st_size || (uint64_t)status.st_mtime + 1 < options->since_ns / NS_PER_S)
		return NULL;
	*is_being_written = flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	return profile_open(fd, out);
}

struct error *series_read(int folder_fd, const struct load_options *options, int *recording_fd)
{
	const char *inner = faccessat(folder_fd, SERIES_CURRENT, F_OK, 0) ? "." : SERIES_CURRENT;
	AUTO(text_list_deinit) struct text_list names = { 0 };
	series_list(folder_fd, inner, &names);

	AUTO(fd_close) int fd = -1;
	TRY(file_create_spool(&fd));
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	profile_writer_work_in_background(writer);
	AUTO(merger_release) struct merger *merger = merger_create(writer);
	size_t merged = 0;
	bool is_whole = true;
	for (size_t i = 0; i < names.count; i++) {
		AUTO(mem_free) char *path = string_format("%s/%s", inner, names.items[i]);
		AUTO(profile_release) struct profile *part = NULL;
		bool is_being_written = false;
		struct error *err = open_part(folder_fd, path, options, &part, &is_being_written);
		is_whole &= !err;
		if (err)
			notify_error(options->notifier, error_wrap(err, "leaving out %s", path));
		if (part && options->until_ns &&
		    part->recording.epoch_start_ns >= options->until_ns)
			break;
		if (part && part->damage && !is_being_written)
			notify_warn(options->notifier, "%s is incomplete (%s)", path, part->damage);
		if (part && part->events.count) {
			load_doubt_authors(options, part);
			merger_add(merger, part);
			merged++;
		}
		if (part && profile_was_changed(part))
			notify_warn(options->notifier, "%s changed while it was being read", path);
		if (part && !is_being_written)
			is_whole &= !part->damage && !profile_was_changed(part) &&
				    (part->recording.flags & RECORDING_FINISHED);
		if (names.count > 20)
			notify_progress(options->notifier, "Joining recordings", i, names.count);
	}
	notify_progress(options->notifier, "Joining recordings", names.count, names.count);
	if (!merged)
		return error_create("it is a folder without recordings%s",
				    options->since_ns || options->until_ns ? " from that time" :
									     "");
	if (!is_whole)
		profile_add_note(
			writer, "incomplete-file",
			"Some of the folder's recordings are cut off or damaged, so samples are missing.");
	TRY(profile_writer_flush(writer));
	*recording_fd = TAKE_FD(fd);
	return NULL;
}
