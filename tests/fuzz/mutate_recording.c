/* Changes what one chunk holds, and packs it again: no other change gets past the checksum. */
#include "fuzz.h"
#include "profile/chunk.h"

#define GROWTH_MAX 64

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

/* Reads one of the sound chunks, each as likely as another, and returns where it starts; or 0. */
static uint64_t pick_chunk(struct chunk *chunk, int fd, size_t size, uint64_t *state)
{
	uint64_t picked = 0, count = 0;
	for (uint64_t at = FILE_HEADER_SIZE;
	     at < size && !error_discard(chunk_read(chunk, fd, at, size)); at = chunk->end)
		if (fuzz_random(state) % ++count == 0)
			picked = at;
	return picked && !error_discard(chunk_read(chunk, fd, picked, size)) ? picked : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned int seed)
{
	static ZSTD_CCtx *compressor;
	static struct chunk chunk;
	compressor = compressor ?: ZSTD_createCCtx();

	uint64_t state = seed;
	AUTO(fd_close) int fd = fuzz_file(data, size);
	uint64_t start = fuzz_random(&state) % 32 ? pick_chunk(&chunk, fd, size, &state) : 0;
	if (!start)
		return LLVMFuzzerMutate(data, size, limit);
	if (fuzz_random(&state) % 2)
		data[FUZZ_OUTPUT_OFFSET] = (uint8_t)fuzz_random(&state);
	if (fuzz_random(&state) % 8 == 0)
		data[FUZZ_FILTER_OFFSET] = (uint8_t)fuzz_random(&state);
	struct buffer *payload = &chunk.payload;
	vector_reserve(payload, payload->count + GROWTH_MAX);
	payload->count =
		LLVMFuzzerMutate(payload->items, payload->count, payload->count + GROWTH_MAX);

	AUTO(vector_deinit) struct buffer file = { 0 };
	buffer_append(&file, data, start);
	chunk_encode(compressor, chunk.kind, payload, &file);
	buffer_append(&file, data + chunk.end, size - chunk.end);
	if (file.count > limit)
		return size;
	memcpy(data, file.items, file.count);
	return file.count;
}
