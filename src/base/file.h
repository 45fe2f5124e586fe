/* Whole reads and writes. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

/* These four leave naming the file to the caller. */
struct error *fd_write_all(int fd, const void *bytes, size_t size);
/* Fails where the file ends early. */
struct error *fd_read_at(int fd, uint64_t offset, size_t size, void *bytes);
/* Appends what is left of `fd` to `out`. Fails past `limit` bytes. */
struct error *fd_read_all(int fd, size_t limit, struct buffer *out);
/* Writes what is left of `from` to `to`. */
struct error *fd_copy(int from, int to);

struct error *file_read_all(const char *path, size_t limit, struct buffer *out);

/*
 * Reads a small file of /proc or /sys into `text`, terminated and without a final newline.
 * Returns its length, or -1 with errno set.
 */
PRINTF_LIKE(3, 4) ssize_t file_read_small(char *text, size_t size, const char *path_format, ...);

/* The number that such a file holds, or `fallback`. */
long long file_read_number(const char *path, long long fallback);

/* Appends, sorted, the names without a leading dot in a folder; none if it cannot be read. */
void folder_list(int at_fd, const char *path, struct text_list *names);

/* Descriptors that the list owns. */
DEFINE_VECTOR(fd_list, int);
void fd_list_deinit(struct fd_list *list);

/* A file in memory that has no name. */
struct error *file_create_anonymous(int *fd);
/* The same for what may grow large: on disk, in $TMPDIR or /var/tmp, wherever that is possible. */
struct error *file_create_spool(int *fd);

/*
 * The descriptor of our standard output or error, if `path` leads to that file as /dev/stdout does;
 * N for /dev/fd/N; else -1. Such a file must be written through the descriptor, and never replaced.
 */
int path_held_fd(const char *path);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* What follows the last slash. */
const char *path_base_name(const char *path);
/* `name` in the folder of `path`, unless it is absolute. The caller frees it. */
char *path_beside(const char *path, const char *name);

#endif
