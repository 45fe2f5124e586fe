#include "symbol/open.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/text.h"

#define LINKS_MAX 40 /* as in the kernel */

struct error *open_process_root(pid_t pid, int *root_fd)
{
	AUTO(mem_free) char *path = string_format("/proc/%d/root", (int)pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "opening %s", path);
	*root_fd = fd;
	return NULL;
}

bool root_is_ours(int root_fd)
{
	struct statx ours, theirs;
	unsigned int wanted = STATX_INO | STATX_MNT_ID;
	return root_fd < 0 ||
	       (!statx(AT_FDCWD, "/", 0, wanted, &ours) &&
		!statx(root_fd, "", AT_EMPTY_PATH, wanted, &theirs) &&
		ours.stx_mask & theirs.stx_mask & STATX_MNT_ID &&
		ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino);
}

/* The folders entered so far, so that ".." goes back the way that we came. */
DEFINE_VECTOR(trail, int);

static void trail_back_to(struct trail *trail, size_t depth)
{
	while (trail->count > depth)
		close(trail->items[--trail->count]);
}

static void trail_deinit(struct trail *trail)
{
	trail_back_to(trail, 0);
	vector_deinit(trail);
}

/* Goes down by one name, or leaves in `target` where a link leads. Returns 0 or an errno. */
static int trail_enter(struct trail *trail, int root_fd, const char *name, bool follow,
		       char target[PATH_MAX])
{
	target[0] = '\0';
	if (text_equal(name, "..") && trail->count)
		trail_back_to(trail, trail->count - 1);
	if (!name[0] || text_equal(name, ".") || text_equal(name, ".."))
		return 0;

	int fd = openat(trail->count ? *vector_last(trail) : root_fd, name,
			O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return errno;
	ssize_t length = follow ? readlinkat(fd, "", target, PATH_MAX - 1) : -1;
	if (length < 0) {
		vector_push(trail, fd);
		return 0;
	}
	close(fd);
	target[length] = '\0';
	if (target[0] == '/')
		trail_back_to(trail, 0);
	return 0;
}

int open_path_by_walking(int root_fd, const char *path, bool follow_last)
{
	AUTO(trail_deinit) struct trail trail = { 0 };
	AUTO(mem_free) char *text = string_copy(path);
	unsigned int links = 0;
	for (char *rest = text; rest;) {
		const char *name = strsep(&rest, "/");
		char target[PATH_MAX];
		int errnum = trail_enter(&trail, root_fd, name, rest || follow_last, target);
		if (errnum || (target[0] && ++links > LINKS_MAX))
			return -(errnum ? errnum : ELOOP);
		if (target[0]) {
			rest = string_format("%s%s%s", target, rest ? "/" : "", rest ? rest : "");
			free(text);
			text = rest;
		}
	}
	return trail.count ? trail.items[--trail.count] : -EISDIR;
}

/* An O_PATH descriptor, or minus an errno. */
static int open_path(int root_fd, const char *path, bool follow_last)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (follow_last ? 0 : O_NOFOLLOW),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = root_fd < 0 ? open(path, (int)how.flags) :
			       (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	/* Linux before 5.6, a seccomp filter, or a rename somewhere that raced with "..". */
	if (fd < 0 && root_fd >= 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return open_path_by_walking(root_fd, path, follow_last);
	return fd < 0 ? -errno : fd;
}

static struct error *open_regular(int root_fd, const char *path, const uid_t *owner, int *fd)
{
	AUTO(fd_close) int found = open_path(root_fd, path, !owner);
	struct stat status;
	if (found < 0 || fstat(found, &status))
		return error_from_errno(found < 0 ? -found : errno, "opening %s", path);
	if (!S_ISREG(status.st_mode))
		return error_create("%s is not a regular file", path);
	if (owner && status.st_uid != *owner && status.st_uid != 0)
		return error_create("%s belongs to user %u, but its process to user %u", path,
				    (unsigned int)status.st_uid, (unsigned int)*owner);
	if (owner && status.st_nlink > 1)
		return error_create("%s has other hard links", path);

	/* Through the descriptor, so that it is the file that we checked. A lease would block. */
	AUTO(mem_free) char *same = string_format("/proc/self/fd/%d", found);
	int opened = open(same, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (opened < 0)
		return error_from_errno(errno, "opening %s", path);
	*fd = opened;
	return NULL;
}

struct error *open_in_root(int root_fd, const char *path, int *fd)
{
	return open_regular(root_fd, path, NULL, fd);
}

struct error *open_owned_in_root(int root_fd, const char *path, uid_t owner, int *fd)
{
	return open_regular(root_fd, path, &owner, fd);
}
