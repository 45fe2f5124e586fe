/* A recording, as far as its summary. */
#include "analysis/summary.h"
#include "fuzz.h"
#include "profile/chunk.h"

#define MAX_CHUNKS_SKIPPED 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fd_close) int fd = fuzz_file(data, size);
	AUTO(profile_release) struct profile *profile = NULL;
	struct summary *summary = NULL;
	if (!error_discard(profile_open(fd, &profile)))
		error_discard(summary_create(profile, &(struct query_filter){ 0 }, &summary));
	summary_destroy(summary);
	return 0;
}

/* Changes what one chunk holds, and packs it again: no other change gets past the checksum. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned int seed)
{
	AUTO(fd_close) int fd = fuzz_file(data, size);
	AUTO(chunk_deinit) struct chunk chunk = { .end = FILE_HEADER_SIZE };
	uint64_t start = 0;
	for (unsigned int i = 0; i <= seed % MAX_CHUNKS_SKIPPED; i++) {
		start = chunk.end;
		if (start >= size || error_discard(chunk_read(&chunk, fd, start, size)))
			return LLVMFuzzerMutate(data, size, limit);
	}
	struct buffer *payload = &chunk.payload;
	vector_reserve(payload, payload->count + 64);
	payload->count = LLVMFuzzerMutate(payload->items, payload->count, payload->count + 64);

	AUTO(vector_deinit) struct buffer file = { 0 };
	buffer_append(&file, data, start);
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	chunk_encode(compressor, chunk.kind, payload, &file);
	ZSTD_freeCCtx(compressor);
	buffer_append(&file, data + chunk.end, size - chunk.end);
	if (file.count > limit)
		return size;
	memcpy(data, file.items, file.count);
	return file.count;
}
