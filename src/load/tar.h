/* Regular files in a zstd-compressed POSIX tar, written and read as a stream. */
#ifndef LOAD_TAR_H
#define LOAD_TAR_H

#include <stdint.h>

#include "base/error.h"

#define TAR_MAGIC_SIZE 4
/* Whether a file that starts with these bytes is compressed with zstd, and so may be one. */
bool tar_has_magic(const void *start);

struct tar_writer;

/* `stream` stays the caller's, who also checks it for failed writes. */
struct tar_writer *tar_writer_create(FILE *stream);
void tar_writer_destroy(struct tar_writer *writer);
DEFINE_RELEASE(tar_writer)

/* Adds the whole of a regular file, with its time and permissions. */
struct error *tar_writer_add(struct tar_writer *writer, const char *name, int fd);
void tar_writer_finish(struct tar_writer *writer);

struct tar_member {
	const char *name; /* as stored, so not to be trusted; NULL at the end */
	uint64_t size;
	uint64_t modified_s;
};

struct tar_reader;

/* `fd` stays the caller's, and must be seekable. */
struct tar_reader *tar_reader_create(int fd);
void tar_reader_destroy(struct tar_reader *reader);
DEFINE_RELEASE(tar_reader)

/* The next regular file, valid until the next call. Links and all else are passed over. */
struct error *tar_reader_next(struct tar_reader *reader, struct tar_member *member);
/* Writes out the contents of that file. */
struct error *tar_reader_copy(struct tar_reader *reader, int fd);

#endif
