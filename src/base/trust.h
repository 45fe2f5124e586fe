/* Names that the user gives us, in folders where other users may have put things. */
#ifndef BASE_TRUST_H
#define BASE_TRUST_H

#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

#define USER_UNKNOWN ((uid_t)-1)
#define PATH_LINKS_MAX 40 /* as in the kernel */

/* Root, ourselves, or whoever made us root with sudo. */
bool user_is_trusted(uid_t user);

/*
 * Opens the very file of an O_PATH descriptor, close-on-exec. Where /proc is not mounted, `path`
 * must still lead to it. -1 with errno set if it cannot.
 */
int fd_reopen(int fd, const char *path, int flags);

/* The magic number of its file system (linux/magic.h), or 0. */
uint32_t fd_file_system(int fd);

/* Whether it is a FIFO that another user made in a folder, where it would block us. */
bool fifo_is_strangers(int fd, const struct stat *status);

/*
 * A seal tells a file that root wrote from one that root copied, whose bytes may be a stranger's.
 * It lies in the time of modification, and fits only that very inode: no copy has it, and any write
 * breaks it. Sealing does nothing unless we are root. A file system with coarse times has no seals.
 */
void file_seal(int fd);
bool file_is_sealed(int fd);

/* What lies at a name that is to be written to. */
struct write_target {
	char *path; /* with the links at its end followed; NULL in a zeroed one */
	int fd; /* O_PATH, or -1 if there is nothing yet */
	struct stat status;
};

/* Fails with EPERM where the name is, or leads to, another user's symbolic link or FIFO. */
struct error *write_target_init(struct write_target *target, const char *path);
void write_target_deinit(struct write_target *target);

/* Opens a folder to write in, as write_target_init() finds it. */
struct error *write_target_open_folder(const char *path, int *fd);

#endif
