#include "load/archive.h"

#include <sys/stat.h>

#include "base/file.h"
#include "load/tar.h"

/* Each costs an inode, however little it holds. */
#define MEMBERS_MAX 200000

static struct error *unpack(struct tar_reader *reader, const struct tar_member *member,
			    const char *path, int folder_fd)
{
	AUTO(fd_close) int fd = -1;
	TRY(folder_create_file(folder_fd, path, 0600, &fd));
	TRY(tar_reader_copy(reader, fd));
	struct timespec modified = { (time_t)member->modified_s };
	futimens(fd, (struct timespec[]){ modified, modified });
	return NULL;
}

static struct error *read_members(int fd, const struct private_folder *files, int *recording_fd)
{
	AUTO(tar_reader_release) struct tar_reader *reader = tar_reader_create(fd);
	for (int count = 0; files || *recording_fd < 0; count++) {
		struct tar_member member;
		TRY(tar_reader_next(reader, &member));
		if (!member.name)
			break;
		if (count == MEMBERS_MAX)
			return error_create("it has more than the limit of %d files", MEMBERS_MAX);
		AUTO(mem_free) char *name = path_confine(member.name);
		if (*recording_fd < 0 && text_equal(name, ARCHIVE_RECORDING)) {
			AUTO(fd_close) int copy = -1;
			TRY(file_create_spool(&copy));
			TRY(tar_reader_copy(reader, copy));
			*recording_fd = TAKE_FD(copy);
		} else if (files && text_starts_with(name, ARCHIVE_ROOT)) {
			TRY(unpack(reader, &member, name + strlen(ARCHIVE_ROOT), files->fd));
		}
	}
	return *recording_fd < 0 ? error_create("it is an archive without " ARCHIVE_RECORDING) :
				   NULL;
}

struct error *archive_read(int fd, struct private_folder *files, const struct notifier *notifier,
			   int *recording_fd)
{
	if (files)
		TRY(private_folder_init(files));
	int found_fd = -1;
	struct error *err = read_members(fd, files, &found_fd);
	if (found_fd < 0)
		return err;
	if (err)
		notify_error(notifier, error_wrap(err, "some of the archive's files are missing"));
	*recording_fd = found_fd;
	return NULL;
}
