#include "base/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"

bool user_is_trusted(uid_t user)
{
	const char *sudoer = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
	return user == 0 || user == geteuid() || (sudoer && user == strtoul(sudoer, NULL, 10));
}

int fd_reopen(int fd, const char *path, int flags)
{
	flags |= O_CLOEXEC | O_NOCTTY;
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	AUTO(fd_close) int opened = open(link, flags);
	if (opened >= 0 || errno != ENOENT)
		return TAKE_FD(opened);

	struct stat wanted, found;
	if (fstat(fd, &wanted) || stat(path, &found))
		return -1;
	errno = ESTALE;
	if (!is_same_file(&wanted, &found) || (opened = open(path, flags)) < 0)
		return -1;
	errno = ESTALE;
	return fstat(opened, &found) || !is_same_file(&wanted, &found) ? -1 : TAKE_FD(opened);
}

uint32_t fd_file_system(int fd)
{
	struct statfs status;
	return fstatfs(fd, &status) ? 0 : (uint32_t)status.f_type;
}

bool fifo_is_strangers(int fd, const struct stat *status)
{
	return S_ISFIFO(status->st_mode) && !user_is_trusted(status->st_uid) &&
	       fd_file_system(fd) != PIPEFS_MAGIC;
}

/* The nanoseconds past a whole millisecond that seal a file of root's. False for another's. */
static bool find_seal(int fd, struct statx *status, uint32_t *seal)
{
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) ||
	    status->stx_uid != 0 || !S_ISREG(status->stx_mode))
		return false;
	const uint64_t identity[] = { status->stx_ino, (uint64_t)status->stx_btime.tv_sec,
				      status->stx_btime.tv_nsec, status->stx_size };
	*seal = (uint32_t)(hash_bytes(identity, sizeof(identity)) % NS_PER_MS);
	return true;
}

void file_seal(int fd)
{
	struct statx status;
	uint32_t seal;
	if (geteuid() != 0 || !find_seal(fd, &status, &seal))
		return;
	uint32_t whole_ms_ns = status.stx_mtime.tv_nsec - status.stx_mtime.tv_nsec % NS_PER_MS;
	struct timespec modified = { (time_t)status.stx_mtime.tv_sec,
				     (long)whole_ms_ns + (long)seal };
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, modified });
}

bool file_is_sealed(int fd)
{
	struct statx status;
	uint32_t seal;
	return find_seal(fd, &status, &seal) && status.stx_mtime.tv_nsec % NS_PER_MS == seal;
}

/* Sets `fd` and `status` from `path`. Returns 0 or an errno. */
static int look_at(struct write_target *target, int flags)
{
	/* A slash at the end would make the kernel follow a link. */
	for (size_t end = strlen(target->path); end > 1 && target->path[--end] == '/';)
		target->path[end] = '\0';
	fd_close(&target->fd);
	target->fd = open(target->path, O_PATH | O_CLOEXEC | flags);
	if (target->fd < 0)
		return errno == ENOENT ? 0 : errno;
	return fstat(target->fd, &target->status) ? errno : 0;
}

static int follow_link(struct write_target *target)
{
	char text[PATH_MAX] = "";
	if (readlinkat(target->fd, "", text, sizeof(text) - 1) < 0)
		return errno;
	/* /dev/stdout leads to a link that only the kernel can follow, to a pipe or a terminal. */
	if (fd_file_system(target->fd) == PROC_SUPER_MAGIC) {
		int errnum = look_at(target, 0);
		if (errnum || !S_ISREG(target->status.st_mode))
			return errnum;
	}
	AUTO(mem_free) char *link = target->path;
	target->path = path_beside(link, text);
	return look_at(target, O_NOFOLLOW);
}

static struct error *refuse(const struct write_target *target, const char *kind)
{
	struct error *err = error_create("%s is a %s of another user (uid %u)", target->path, kind,
					 target->status.st_uid);
	err->errnum = EPERM;
	return error_advise(err, "remove it, or choose another name");
}

struct error *write_target_init(struct write_target *target, const char *path)
{
	*target = (struct write_target){ string_copy(path), -1 };
	int errnum = look_at(target, O_NOFOLLOW);
	for (int links = 0; !errnum && target->fd >= 0 && S_ISLNK(target->status.st_mode);
	     links++) {
		if (!user_is_trusted(target->status.st_uid))
			return refuse(target, "symbolic link");
		errnum = links < PATH_LINKS_MAX ? follow_link(target) : ELOOP;
	}
	if (errnum)
		return error_from_errno(errnum, "cannot write %s", path);
	return target->fd >= 0 && fifo_is_strangers(target->fd, &target->status) ?
		       refuse(target, "FIFO") :
		       NULL;
}

void write_target_deinit(struct write_target *target)
{
	if (target->path)
		fd_close(&target->fd);
	free(TAKE(target->path));
}

struct error *write_target_open_folder(const char *path, int *fd)
{
	AUTO(write_target_deinit) struct write_target target = { 0 };
	TRY(write_target_init(&target, path));
	int opened =
		target.fd < 0 ? -1 : openat(target.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (opened < 0)
		return error_from_errno(target.fd < 0 ? ENOENT : errno, "opening %s", path);
	*fd = opened;
	return NULL;
}
