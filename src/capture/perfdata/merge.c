#include "capture/perfdata/merge.h"

#include <zstd.h>

#include "capture/perfdata/format.h"

#define BLOCK_SIZE ((size_t)1 << 20)
/* Past this much decompressed data or this many stretches, order gives way to memory. */
#define MAX_BLOCKS (sizeof(void *) == 4 ? 256 : 2048)
#define MAX_STRETCHES ((size_t)1 << 20)
#define PREFETCH_BYTES 2048
#define CACHE_LINE 64
#define PROGRESS_INTERVAL 65536 /* records */
/* Copies of a stack that never changes shrink some 2,000 times. What grows far more is a trap. */
#define UNPACKED_ALLOWED(packed) ((UINT64_C(64) << 20) + 8192 * (packed))
#define RECORDS_ALLOWED(packed) ((UINT64_C(4) << 20) + 100 * (packed))

/* Decompressed records. */
struct block {
	size_t users;
	size_t filled, scanned;
	uint8_t bytes[BLOCK_SIZE];
};

/* Adjacent records whose times do not fall. */
struct stretch {
	uint64_t time_ns; /* of the first */
	uint64_t number; /* the order in the file, which settles ties */
	const uint8_t *next, *end;
	struct block *block; /* NULL if they lie in the file */
};

struct stream {
	const struct merge_input *input;
	struct cursor rest;
	size_t prefetched; /* an offset in `rest` */
	bool ended;
	uint64_t latest_ns; /* of all that were scanned */
	uint64_t round_ns; /* `latest_ns` at the end of the last round */
	uint64_t settled_ns; /* no earlier record is still to come */
	struct stretch open; /* still growing, if it has an end */
	uint64_t open_latest_ns;
	ZSTD_DCtx *decompressor;
	struct block *block;
};

struct merge {
	const struct merge_options *options;
	VECTOR(struct stream) streams;
	VECTOR(struct stretch) heap;
	uint64_t stretch_count, visit_count;
	uint64_t total_bytes, scanned_bytes, pending_bytes;
	uint64_t unpacked_bytes, unpacked_records;
	size_t block_count;
	bool big_endian, damaged;
};

static void block_drop(struct merge *merge, struct block *block)
{
	if (block && !--block->users) {
		merge->block_count--;
		free(block);
	}
}

static bool is_earlier(const struct stretch *a, const struct stretch *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->number < b->number;
}

static void heap_push(struct merge *merge, struct stretch stretch)
{
	size_t at = merge->heap.count;
	vector_push(&merge->heap, stretch);
	for (struct stretch *items = merge->heap.items;
	     at && is_earlier(&stretch, &items[(at - 1) / 2]); at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	merge->heap.items[at] = stretch;
}

static void heap_settle_top(struct merge *merge)
{
	struct stretch *items = merge->heap.items;
	size_t count = merge->heap.count;
	for (size_t at = 0, child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(&items[child + 1], &items[child]);
		if (!is_earlier(&items[child], &items[at]))
			break;
		struct stretch later = items[at];
		items[at] = items[child];
		items[child] = later;
	}
}

static uint64_t time_of(const struct merge *merge, const struct cursor *record)
{
	uint64_t time_ns = perf_record_time(merge->options->decoder, record);
	return time_ns == UINT64_MAX ? 0 : time_ns;
}

/* The file may have been overwritten since the scan, so even this record may not be whole. */
static void find_first_record(const struct merge *merge, const struct stretch *stretch,
			      struct cursor *out)
{
	size_t left = stretch->end - stretch->next;
	struct cursor header = { stretch->next, left, .big_endian = merge->big_endian };
	cursor_take(&header, RECORD_HEADER_SIZE - 2);
	uint16_t size = cursor_u16(&header);
	*out = (struct cursor){ stretch->next, size >= RECORD_HEADER_SIZE ? MIN(size, left) : left,
				.big_endian = merge->big_endian };
}

static void visit_up_to(struct merge *merge, uint64_t time_ns)
{
	const struct merge_options *options = merge->options;
	while (merge->heap.count && merge->heap.items->time_ns <= time_ns) {
		struct stretch *top = merge->heap.items;
		struct cursor record;
		find_first_record(merge, top, &record);
		options->visit(options->context, &record);
		top->next += record.size;
		merge->pending_bytes -= top->block ? 0 : record.size;
		if (top->next < top->end) {
			find_first_record(merge, top, &record);
			top->time_ns = time_of(merge, &record);
		} else {
			block_drop(merge, top->block);
			*top = merge->heap.items[--merge->heap.count];
		}
		heap_settle_top(merge);
		if (++merge->visit_count % PROGRESS_INTERVAL == 0)
			notify_progress(options->notifier, options->task,
					merge->scanned_bytes - merge->pending_bytes,
					merge->total_bytes + 1);
	}
}

static void close_stretch(struct merge *merge, struct stream *stream)
{
	if (stream->open.end)
		heap_push(merge, stream->open);
	stream->open.end = NULL;
}

static void add_record(struct merge *merge, struct stream *stream, const struct cursor *record,
		       struct block *block)
{
	uint64_t time_ns = time_of(merge, record);
	if (stream->open.end != record->data || time_ns < stream->open_latest_ns) {
		close_stretch(merge, stream);
		if (merge->heap.count >= MAX_STRETCHES)
			visit_up_to(merge, UINT64_MAX);
		stream->open = (struct stretch){ time_ns, merge->stretch_count++, record->data,
						 NULL, block };
		if (block)
			block->users++;
	}
	stream->open.end = record->data + record->size;
	stream->open_latest_ns = time_ns;
	stream->latest_ns = MAX(stream->latest_ns, time_ns);
	merge->pending_bytes += block ? 0 : record->size;
}

/* A record may be split between compressed ones: the new block begins with what there is of it. */
static void renew_block(struct merge *merge, struct stream *stream)
{
	close_stretch(merge, stream);
	if (merge->block_count >= MAX_BLOCKS)
		visit_up_to(merge, UINT64_MAX);
	struct block *old = stream->block, *block = mem_resize(NULL, 1, sizeof(*block));
	block->users = 1;
	block->scanned = 0;
	block->filled = old ? old->filled - old->scanned : 0;
	if (old)
		memcpy(block->bytes, old->bytes + old->scanned, block->filled);
	block_drop(merge, old);
	merge->block_count++;
	stream->block = block;
}

static bool scan_block(struct merge *merge, struct stream *stream)
{
	struct block *block = stream->block;
	struct cursor c = { block->bytes, block->filled, block->scanned, merge->big_endian };
	struct perfdata_record record;
	for (; perfdata_take_record(&c, &record); merge->unpacked_records++)
		if (record.type < RECORD_FIRST_OF_PERF)
			add_record(merge, stream, &record.whole, block);
	block->scanned = c.pos;
	return cursor_left(&c) <= UINT16_MAX;
}

static bool unpacks_too_far(const struct merge *merge)
{
	return merge->unpacked_bytes > UNPACKED_ALLOWED(merge->scanned_bytes) ||
	       merge->unpacked_records > RECORDS_ALLOWED(merge->scanned_bytes);
}

/* All of a file's compressed records are one zstd stream. */
static bool decompress(struct merge *merge, struct stream *stream, struct perfdata_record *record)
{
	struct cursor *c = &record->body;
	uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(c) : cursor_left(c);
	ZSTD_inBuffer in = { cursor_take(c, size), size, 0 };
	if (!stream->decompressor)
		stream->decompressor = ZSTD_createDCtx();
	if (c->failed || !stream->decompressor)
		return false;
	do {
		if (!stream->block || stream->block->filled == BLOCK_SIZE)
			renew_block(merge, stream);
		ZSTD_outBuffer out = { stream->block->bytes, BLOCK_SIZE, stream->block->filled };
		if (ZSTD_isError(ZSTD_decompressStream(stream->decompressor, &out, &in)))
			return false;
		merge->unpacked_bytes += out.pos - stream->block->filled;
		stream->block->filled = out.pos;
		if (!scan_block(merge, stream) || unpacks_too_far(merge))
			return false;
	} while (in.pos < in.size || stream->block->filled == BLOCK_SIZE);
	return true;
}

/* `problem` is NULL at a proper end. */
static void end_stream(struct merge *merge, struct stream *stream, size_t offset,
		       const char *problem)
{
	if (!problem && stream->block && stream->block->scanned < stream->block->filled)
		problem = "the compressed records end halfway through one";
	if (problem)
		notify_warn(merge->options->notifier, "%s: at byte %zu %s; using what comes before",
			    stream->input->name, offset, problem);
	merge->damaged |= problem != NULL;
	stream->ended = true;
}

/* Each record says where the next begins, so the processor cannot look ahead by itself. */
static void prefetch_to(struct stream *stream, size_t offset)
{
	size_t end = MIN(offset, stream->rest.size);
	for (; stream->prefetched < end; stream->prefetched += CACHE_LINE)
		__builtin_prefetch(stream->rest.data + stream->prefetched);
}

/* Once perf has been round all the rings again, nothing from before the last round can follow. */
static void scan_round(struct merge *merge, struct stream *stream)
{
	struct cursor *c = &stream->rest;
	size_t start = c->pos;
	struct perfdata_record record = { 0 };
	while (!stream->ended && record.type != RECORD_FINISHED_ROUND &&
	       !(stream->input->one_ring && c->pos - start >= BLOCK_SIZE / 4)) {
		size_t offset = c->pos;
		prefetch_to(stream, offset + PREFETCH_BYTES);
		bool whole = perfdata_take_record(c, &record);
		merge->scanned_bytes += c->pos - offset;
		if (!whole)
			end_stream(merge, stream, offset,
				   cursor_left(c) ? "there is no whole record" : NULL);
		else if (record.type < RECORD_FIRST_OF_PERF)
			add_record(merge, stream, &record.whole, NULL);
		else if ((record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2) &&
			 !decompress(merge, stream, &record))
			end_stream(merge, stream, offset,
				   unpacks_too_far(merge) ?
					   "it unpacks to far more than a file of this size does" :
					   "a compressed record is damaged");
	}
	close_stretch(merge, stream);
	stream->settled_ns = stream->round_ns;
	stream->round_ns = stream->latest_ns;
}

static struct stream *furthest_behind(const struct merge *merge)
{
	struct stream *found = NULL;
	vector_for_each(stream, &merge->streams)
		if (!stream->ended && (!found || stream->settled_ns < found->settled_ns))
			found = stream;
	return found;
}

bool merge_records(const struct merge_options *options)
{
	struct merge merge = { .options = options,
			       .big_endian = options->inputs->records.big_endian };
	for (size_t i = 0; i < options->input_count; i++) {
		vector_push(&merge.streams, { &options->inputs[i], options->inputs[i].records });
		merge.total_bytes += cursor_left(&options->inputs[i].records);
	}
	for (struct stream *stream; (stream = furthest_behind(&merge));) {
		/* Records without a time describe the start, and go first, in the file's order. */
		visit_up_to(&merge, stream->settled_ns);
		scan_round(&merge, stream);
	}
	visit_up_to(&merge, UINT64_MAX);
	if (merge.visit_count >= PROGRESS_INTERVAL)
		notify_progress(options->notifier, options->task, 1, 1);

	vector_for_each(stream, &merge.streams) {
		ZSTD_freeDCtx(stream->decompressor);
		block_drop(&merge, stream->block);
	}
	vector_deinit(&merge.streams);
	vector_deinit(&merge.heap);
	return !merge.damaged;
}
