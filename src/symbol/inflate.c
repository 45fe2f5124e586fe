#include "symbol/inflate.h"

#include <inttypes.h>
#include <limits.h>
#include <lzma.h>
#include <pthread.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* Deflate cannot do better than 1032 to 1, and no real section comes near that with any method. */
#define RATIO_MAX 1032
#define XZ_MEMORY_MAX (256 << 20)
/* MiniDebugInfo is a table of symbols, and is unpacked whole. */
#define XZ_SIZE_MAX (256 << 20)

struct inflater {
	pthread_mutex_t lock;
	uint32_t format;
	ZSTD_inBuffer stored;
	uint64_t size;
	uint8_t *data;
	size_t filled;
	z_stream zlib;
	ZSTD_DStream *zstd;
};

struct inflater *inflater_create(uint32_t format, const uint8_t *stored, size_t stored_size,
				 uint64_t size)
{
	struct inflater *inflater = NEW(struct inflater);
	pthread_mutex_init(&inflater->lock, NULL);
	inflater->format = format;
	inflater->stored = (ZSTD_inBuffer){ .src = stored, .size = stored_size };
	inflater->size = size;
	return inflater;
}

static void end_streams(struct inflater *inflater)
{
	inflateEnd(&inflater->zlib);
	ZSTD_freeDStream(TAKE(inflater->zstd));
}

void inflater_destroy(struct inflater *inflater)
{
	if (!inflater)
		return;
	end_streams(inflater);
	pthread_mutex_destroy(&inflater->lock);
	free(inflater->data);
	free(inflater);
}

static uint64_t size_limit(size_t stored_size)
{
	return MIN((uint64_t)stored_size * RATIO_MAX, SIZE_MAX / 2);
}

static struct error *start(struct inflater *inflater)
{
	if (inflater->format != INFLATE_ZLIB && inflater->format != INFLATE_ZSTD)
		return error_create("unknown compression %" PRIu32, inflater->format);
	if (inflater->size > size_limit(inflater->stored.size))
		return error_create("%zu compressed bytes cannot hold %" PRIu64,
				    inflater->stored.size, inflater->size);

	/* Pages that are never filled are never touched. The spare byte ends a last string. */
	inflater->data = calloc((size_t)inflater->size + 1, 1);
	if (!inflater->data)
		return error_create("no memory for its %" PRIu64 " bytes", inflater->size);
	if (inflater->format == INFLATE_ZSTD)
		inflater->zstd = ZSTD_createDStream();
	else
		inflateInit(&inflater->zlib);
	return NULL;
}

/* Each step says whether the stream is good and moved on. */
static bool step_zlib(struct inflater *inflater, size_t wanted)
{
	z_stream *stream = &inflater->zlib;
	const uint8_t *stored = inflater->stored.src;
	stream->next_in = stored + inflater->stored.pos;
	stream->avail_in = (uInt)MIN(inflater->stored.size - inflater->stored.pos, UINT_MAX);
	stream->next_out = inflater->data + inflater->filled;
	stream->avail_out = (uInt)MIN(wanted - inflater->filled, UINT_MAX);
	int status = inflate(stream, Z_NO_FLUSH);
	inflater->stored.pos = (size_t)(stream->next_in - stored);
	inflater->filled = (size_t)(stream->next_out - inflater->data);
	return status == Z_OK || (status == Z_STREAM_END && inflater->filled == wanted);
}

static bool step_zstd(struct inflater *inflater, size_t wanted)
{
	ZSTD_outBuffer out = { inflater->data, wanted, inflater->filled };
	size_t before = inflater->stored.pos + inflater->filled;
	if (!inflater->zstd ||
	    ZSTD_isError(ZSTD_decompressStream(inflater->zstd, &out, &inflater->stored)))
		return false;
	inflater->filled = out.pos;
	return inflater->stored.pos + inflater->filled > before;
}

static struct error *fill(struct inflater *inflater, uint64_t wanted)
{
	if (!inflater->data)
		TRY(start(inflater));
	size_t end = (size_t)MIN(wanted, inflater->size);
	while (inflater->filled < end) {
		if (!(inflater->format == INFLATE_ZSTD ? step_zstd : step_zlib)(inflater, end)) {
			end_streams(inflater);
			return error_create("the compressed data is damaged at its byte %zu",
					    inflater->stored.pos);
		}
	}
	if (inflater->filled == inflater->size)
		end_streams(inflater);
	return NULL;
}

struct error *inflater_fill(struct inflater *inflater, uint64_t wanted, const uint8_t **data,
			    size_t *size)
{
	pthread_mutex_lock(&inflater->lock);
	struct error *err = fill(inflater, wanted);
	pthread_mutex_unlock(&inflater->lock);
	if (err)
		return err;
	*data = inflater->data;
	*size = (size_t)inflater->size;
	return NULL;
}

struct error *inflate_xz(const uint8_t *stored, size_t stored_size, struct buffer *out)
{
	AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
	stream.next_in = stored;
	stream.avail_in = stored_size;
	uint64_t limit = MIN(size_limit(stored_size), XZ_SIZE_MAX);
	while (status == LZMA_OK && stream.total_out < limit) {
		vector_reserve(out, out->count + 1);
		stream.next_out = out->items + out->count;
		stream.avail_out =
			(size_t)MIN(out->capacity - out->count, limit - stream.total_out);
		status = lzma_code(&stream, LZMA_FINISH);
		out->count = (size_t)(stream.next_out - out->items);
	}
	if (status == LZMA_OK)
		return error_create("it unpacks to more than the limit of %" PRIu64 " bytes",
				    limit);
	if (status == LZMA_MEMLIMIT_ERROR)
		return error_create("unpacking it takes more than the limit of %d MiB",
				    XZ_MEMORY_MAX >> 20);
	if (status != LZMA_STREAM_END)
		return error_create("the compressed data is damaged at its byte %" PRIu64,
				    stream.total_in);
	return NULL;
}
