/* The file's outer shape: a header, then compressed, checksummed chunks. Private to this folder. */
#ifndef PROFILE_CHUNK_H
#define PROFILE_CHUNK_H

#include <zstd.h>

#include "base/buffer.h"
#include "base/error.h"

#define FILE_MAGIC "\x89HOTWAIT"
#define FILE_HEADER_SIZE 16
/* What this release writes, and the oldest reader that can read that. */
#define FORMAT_VERSION 2
#define FORMAT_OLDEST_READER 2

#define CHUNK_HEADER_SIZE 20
#define CHUNK_SIZE_MAX (UINT32_C(64) << 20)

void file_header_append(struct buffer *out);
/* Gives the format version of the file's writer. */
struct error *file_header_check(int fd, uint64_t file_size, uint32_t *version);

/* Appends a whole chunk to `out`. */
void chunk_encode(ZSTD_CCtx *compressor, uint32_t kind, const struct buffer *payload,
		  struct buffer *out);

/* The chunk that was last read, and the means to read the next. A zeroed one is ready. */
struct chunk {
	uint32_t kind;
	uint64_t end; /* a file offset */
	uint64_t checksum;
	struct buffer payload;
	struct buffer stored;
	ZSTD_DCtx *decompressor;
};

struct error *chunk_read(struct chunk *chunk, int fd, uint64_t offset, uint64_t file_size);
void chunk_deinit(struct chunk *chunk);

#endif
