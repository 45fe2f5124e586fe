#include "profile/chunk.h"

#include <assert.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "base/file.h"
#include "profile/profile.h"

#define COMPRESSION_LEVEL 3
/* The kind and the two sizes, which seed the checksum. */
#define SIZES_END 12

bool profile_has_magic(const void *start)
{
	return memcmp(start, FILE_MAGIC, PROFILE_MAGIC_SIZE) == 0;
}

void file_header_append(struct buffer *out)
{
	buffer_append(out, FILE_MAGIC, PROFILE_MAGIC_SIZE);
	buffer_append_le(out, FORMAT_OLDEST_READER, 4);
	buffer_append_le(out, FORMAT_VERSION, 4);
}

struct error *file_header_check(int fd, uint64_t file_size, uint32_t *version)
{
	if (!file_size)
		return error_create("the file is empty");
	uint8_t header[FILE_HEADER_SIZE] = { 0 };
	TRY(fd_read_at(fd, 0, MIN(file_size, sizeof(header)), header));
	struct cursor in = cursor_over(header, sizeof(header));
	if (!profile_has_magic(cursor_take(&in, PROFILE_MAGIC_SIZE)))
		return error_create("not a hotwait recording");
	if (file_size < sizeof(header))
		return error_create("cut off at byte %" PRIu64 ", within the header", file_size);
	uint32_t oldest_reader = cursor_u32(&in);
	if (oldest_reader > FORMAT_VERSION)
		return error_advise(error_create("it needs a reader of format %" PRIu32
						 ", and this one reads up to %d",
						 oldest_reader, FORMAT_VERSION),
				    "open it with a later hotwait");
	*version = cursor_u32(&in);
	return NULL;
}

static uint64_t checksum(const uint8_t *header, const uint8_t *stored, size_t size)
{
	return XXH64(stored, size, XXH64(header, SIZES_END, 0));
}

void chunk_encode(ZSTD_CCtx *compressor, uint32_t kind, const struct buffer *payload,
		  struct buffer *out)
{
	size_t start = out->count, bound = ZSTD_compressBound(payload->count);
	vector_reserve(out, start + CHUNK_HEADER_SIZE + bound);
	uint8_t *stored = out->items + start + CHUNK_HEADER_SIZE;
	size_t size = ZSTD_compressCCtx(compressor, stored, bound, payload->items, payload->count,
					COMPRESSION_LEVEL);
	assert(!ZSTD_isError(size));

	buffer_append_le(out, kind, 4);
	buffer_append_le(out, size, 4);
	buffer_append_le(out, payload->count, 4);
	buffer_append_le(out, checksum(out->items + start, stored, size), 8);
	out->count += size;
}

struct error *chunk_read(struct chunk *chunk, int fd, uint64_t offset, uint64_t file_size)
{
	uint8_t header[CHUNK_HEADER_SIZE];
	if (file_size - offset < sizeof(header))
		return error_create("cut off");
	TRY(fd_read_at(fd, offset, sizeof(header), header));
	struct cursor in = cursor_over(header, sizeof(header));
	chunk->kind = cursor_u32(&in);
	uint32_t stored_size = cursor_u32(&in), size = cursor_u32(&in);
	chunk->checksum = cursor_u64(&in);
	chunk->end = offset + sizeof(header) + stored_size;
	if (chunk->end > file_size)
		return error_create("cut off");
	if (size > CHUNK_SIZE_MAX || stored_size > CHUNK_SIZE_MAX)
		return error_create("larger than the limit of %" PRIu32 " MiB",
				    CHUNK_SIZE_MAX >> 20);

	vector_reserve(&chunk->stored, stored_size);
	TRY(fd_read_at(fd, offset + sizeof(header), stored_size, chunk->stored.items));
	if (chunk->checksum != checksum(header, chunk->stored.items, stored_size))
		return error_create("wrong checksum");

	if (!chunk->decompressor)
		chunk->decompressor = ZSTD_createDCtx();
	vector_reserve(&chunk->payload, size);
	chunk->payload.count = size;
	if (!chunk->decompressor ||
	    ZSTD_decompressDCtx(chunk->decompressor, chunk->payload.items, size,
				chunk->stored.items, stored_size) != size)
		return error_create("it does not decompress");
	return NULL;
}

void chunk_deinit(struct chunk *chunk)
{
	vector_deinit(&chunk->payload);
	vector_deinit(&chunk->stored);
	ZSTD_freeDCtx(chunk->decompressor);
}
