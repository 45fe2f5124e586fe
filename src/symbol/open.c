#include "symbol/open.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"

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
struct trail {
	VECTOR_FIELDS(int);
	uid_t guide; /* who chose the way: root, whoever else made a link on it, or USER_UNKNOWN */
};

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
	struct stat link;
	uid_t maker = fstat(fd, &link) ? USER_UNKNOWN : link.st_uid;
	if (!user_is_trusted(maker) && maker != trail->guide)
		trail->guide = trail->guide ? USER_UNKNOWN : maker;
	close(fd);
	target[length] = '\0';
	if (target[0] == '/')
		trail_back_to(trail, 0);
	return 0;
}

/* Leaves the file at the end of the trail. Returns 0 or an errno. */
static int trail_walk(struct trail *trail, int root_fd, const char *path, bool follow_last)
{
	AUTO(mem_free) char *text = string_copy(path);
	unsigned int links = 0;
	for (char *rest = text; rest;) {
		const char *name = strsep(&rest, "/");
		char target[PATH_MAX];
		int errnum = trail_enter(trail, root_fd, name, rest || follow_last, target);
		if (errnum || (target[0] && ++links > PATH_LINKS_MAX))
			return errnum ?: ELOOP;
		if (target[0]) {
			rest = string_format("%s%s%s", target, rest ? "/" : "", rest ? rest : "");
			free(text);
			text = rest;
		}
	}
	return trail->count ? 0 : EISDIR;
}

int open_path_by_walking(int root_fd, const char *path, bool follow_last)
{
	AUTO(trail_deinit) struct trail trail = { 0 };
	int errnum = trail_walk(&trail, root_fd, path, follow_last);
	return errnum ? -errnum : trail.items[--trail.count];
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

/* These pass for regular files, but depend on who reads them, and reading some has effects. */
static bool is_made_by_kernel(int fd)
{
	uint32_t kind = fd_file_system(fd);
	return kind == PROC_SUPER_MAGIC || kind == SYSFS_MAGIC || kind == DEBUGFS_MAGIC ||
	       kind == TRACEFS_MAGIC || kind == SECURITYFS_MAGIC;
}

/* `found` is an O_PATH descriptor, or minus an errno. */
static struct error *open_regular(int found, const char *path, const uid_t *owner, int *fd)
{
	struct stat status;
	if (found < 0 || fstat(found, &status))
		return error_from_errno(found < 0 ? -found : errno, "opening %s", path);
	if (!S_ISREG(status.st_mode) || is_made_by_kernel(found))
		return error_create("%s is not a regular file", path);
	if (owner && status.st_uid != *owner && status.st_uid != 0)
		return error_create("%s belongs to user %u, but its process to user %u", path,
				    (unsigned int)status.st_uid, (unsigned int)*owner);
	if (owner && status.st_nlink > 1)
		return error_create("%s has other hard links", path);

	/* Through the descriptor, so that it is the file that we checked. A lease would block. */
	int opened = fd_reopen(found, path, O_RDONLY | O_NONBLOCK);
	if (opened < 0)
		return error_from_errno(errno, "opening %s", path);
	*fd = opened;
	return NULL;
}

struct error *open_in_root(int root_fd, const char *path, int *fd)
{
	AUTO(fd_close) int found = open_path(root_fd, path, true);
	return open_regular(found, path, NULL, fd);
}

struct error *open_owned_in_root(int root_fd, const char *path, uid_t owner, int *fd)
{
	AUTO(fd_close) int found = open_path(root_fd, path, false);
	return open_regular(found, path, &owner, fd);
}

/* Groups count for nothing, since we cannot know which the user was in. */
static bool trail_is_open_to(const struct trail *trail, uid_t user)
{
	for (size_t i = 0; user != 0 && i < trail->count; i++) {
		struct stat status;
		mode_t needed = i + 1 < trail->count ? S_IXOTH : S_IROTH;
		if (fstat(trail->items[i], &status) ||
		    (status.st_uid != user && !(status.st_mode & needed)))
			return false;
	}
	return true;
}

struct error *open_on_behalf(uid_t user, const char *path, int *fd)
{
	if (geteuid() != 0)
		return open_in_root(-1, path, fd);
	AUTO(mem_free) char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	AUTO(mem_free) char *whole = string_format("%s/%s", here ?: "", path);
	AUTO(fd_close) int root_fd = open("/", O_PATH | O_CLOEXEC);
	AUTO(trail_deinit) struct trail trail = { .guide = user_is_trusted(user) ? 0 : user };
	int errnum = trail_walk(&trail, root_fd, whole, true);
	if (!errnum && !trail_is_open_to(&trail, trail.guide))
		errnum = EACCES;
	return open_regular(errnum ? -errnum : *vector_last(&trail), path, NULL, fd);
}

uid_t file_author(int fd, const char *path)
{
	struct stat status, named;
	if (fstat(fd, &status) || stat(path, &named) || !is_same_file(&status, &named))
		return USER_UNKNOWN;
	bool is_shared = status.st_mode & S_IWOTH || (status.st_mode & S_IWGRP && status.st_gid);
	return is_shared && status.st_uid == 0 ? USER_UNKNOWN : status.st_uid;
}
