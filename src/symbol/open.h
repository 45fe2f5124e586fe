/* Opening files whose names and contents another user controls, perhaps as root. */
#ifndef SYMBOL_OPEN_H
#define SYMBOL_OPEN_H

#include "base/trust.h"

/* Opens /proc/PID/root, for open_in_root(). It stays good after the process has gone. */
struct error *open_process_root(pid_t pid, int *root_fd);

/* Whether the folder is our own root, on the same mount. */
bool root_is_ours(int root_fd);

/*
 * Opens `path` for reading as a process whose root is `root_fd` would, or as we would for -1.
 * No symbolic link and no ".." leads out of that root. Anything but a regular file is refused
 * without being opened, so a FIFO cannot block us and a device sees nothing. So are the files
 * of /proc and /sys.
 */
struct error *open_in_root(int root_fd, const char *path, int *fd);

/*
 * The same, for a file in a shared folder such as /tmp that speaks for a process of `owner`. It
 * must belong to that user or to root, and be neither a symbolic link nor one of several hard
 * links.
 */
struct error *open_owned_in_root(int root_fd, const char *path, uid_t owner, int *fd);

/*
 * Opens a path that `user` chose, who may be USER_UNKNOWN. Where we are root, it fails with EACCES
 * unless that user could read the file, as could any other whose link lies on the way.
 */
struct error *open_on_behalf(uid_t user, const char *path, int *fd);

/*
 * Who answers for what a file says: its owner. USER_UNKNOWN if it is root's but others may write
 * to it, or if it is not what `path` names here: a container's root, or a cache's, is not its
 * author.
 */
uid_t file_author(int fd, const char *path);

/* What stands in for openat2() where that is missing: an O_PATH descriptor, or minus an errno. */
int open_path_by_walking(int root_fd, const char *path, bool follow_last);

#endif
