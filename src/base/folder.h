/* Writing trees of files whose names come from outside. */
#ifndef BASE_FOLDER_H
#define BASE_FOLDER_H

#include <sys/types.h>

#include "base/error.h"

/* `path` made relative, with each "." and ".." worked out or dropped. The caller frees it. */
char *path_confine(const char *path);

/*
 * Creates or empties the file path_confine(`path`) under a folder, with the folders on the way.
 * It follows no symbolic link, so nothing is written anywhere else.
 */
struct error *folder_create_file(int folder_fd, const char *path, mode_t mode, int *fd);

/* Creates a folder, and those above it, where they are missing. */
struct error *folder_create_all(const char *path, mode_t mode);

/* A new folder under $TMPDIR that only we can enter. A zeroed one is none. */
struct private_folder {
	char *path;
	int fd;
};

struct error *private_folder_init(struct private_folder *folder);
/* Removes it, with all that it holds. */
void private_folder_deinit(struct private_folder *folder);

#endif
