#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/text.h"

char *path_confine(const char *path)
{
	AUTO(text_list_deinit) struct text_list parts = { 0 };
	text_list_split(&parts, path, "/");
	struct buffer out = { 0 };
	vector_for_each(part, &parts) {
		if (text_equal(*part, "..")) {
			const char *slash = strrchr(buffer_text(&out), '/');
			out.count = slash ? (size_t)(slash - buffer_text(&out)) : 0;
		} else if (!text_equal(*part, ".")) {
			buffer_printf(&out, "%s%s", out.count ? "/" : "", *part);
		}
	}
	return buffer_take_text(&out);
}

struct error *folder_create_file(int folder_fd, const char *path, mode_t mode, int *fd)
{
	AUTO(mem_free) char *confined = path_confine(path);
	AUTO(fd_close) int inner_fd = -1;
	char *name = confined;
	for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
		*slash = '\0';
		if (mkdirat(folder_fd, name, 0777) && errno != EEXIST)
			return error_from_errno(errno, "creating the folder of %s", path);
		folder_fd = openat(folder_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (folder_fd < 0)
			return error_from_errno(errno, "entering the folder of %s", path);
		fd_close(&inner_fd);
		inner_fd = folder_fd;
	}
	/* A new file: what was there may be a hard link to the very file that this is made from. */
	unlinkat(folder_fd, name, 0);
	int created = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (created < 0)
		return error_from_errno(errno, "creating %s", path);
	*fd = created;
	return NULL;
}

struct error *folder_create_all(const char *path, mode_t mode)
{
	for (size_t end = 0; path[end];) {
		end += strspn(path + end, "/");
		end += strcspn(path + end, "/");
		AUTO(mem_free) char *start = string_copy_n(path, end);
		if (access(start, F_OK) && mkdir(start, mode) && errno != EEXIST)
			return error_from_errno(errno, "creating %s", start);
	}
	return NULL;
}

struct error *private_folder_init(struct private_folder *folder)
{
	const char *parent = getenv("TMPDIR");
	AUTO(mem_free) char *path =
		string_format("%s/hotwait-XXXXXX", parent && *parent ? parent : "/tmp");
	int fd = mkdtemp(path) ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	if (fd < 0)
		return error_advise(error_from_errno(errno, "creating %s", path),
				    "set TMPDIR to a folder with room");
	*folder = (struct private_folder){ TAKE(path), fd };
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

void private_folder_deinit(struct private_folder *folder)
{
	if (!folder->path)
		return;
	close(folder->fd);
	nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(TAKE(folder->path));
}
