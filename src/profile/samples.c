/* Streams a profile's samples, a chunk at a time. */
#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/file.h"
#include "profile/format1.h"

struct sample_decoder {
	size_t next_chunk;
	struct chunk chunk;
	struct rows rows;
};

void sample_reader_init(struct sample_reader *reader, const struct profile *profile)
{
	*reader =
		(struct sample_reader){ .profile = profile, .decoder = NEW(struct sample_decoder) };
}

void sample_reader_deinit(struct sample_reader *reader)
{
	if (!reader->decoder)
		return;
	chunk_deinit(&reader->decoder->chunk);
	rows_deinit(&reader->decoder->rows);
	free(TAKE(reader->decoder));
}

/* Fails only if the file was changed since it was opened, which the checksum then tells. */
static struct error *decode(struct sample_decoder *decoder, const struct profile *profile,
			    struct sample_chunk where)
{
	TRY(chunk_read(&decoder->chunk, profile->file->fd, where.offset, profile->file_size));
	if (decoder->chunk.checksum != where.checksum)
		return error_create("the file has changed");
	struct cursor in = cursor_over(decoder->chunk.payload.items, decoder->chunk.payload.count);
	TRY(table_decode(table_schema(TABLE_SAMPLES), &in, &decoder->rows));
	return format1_label_samples(profile, &decoder->chunk.payload, &decoder->rows);
}

bool sample_reader_refill(struct sample_reader *reader)
{
	struct sample_decoder *decoder = reader->decoder;
	struct profile_file *file = reader->profile->file;
	while (decoder->next_chunk < file->sample_chunks.count) {
		struct sample_chunk where = file->sample_chunks.items[decoder->next_chunk++];
		if (!time_range_touches(reader->wanted, where.earliest_ns, where.latest_ns))
			continue;
		bool lost = error_discard(decode(decoder, reader->profile, where));
		if (lost)
			file->changed = true;
		if (lost || !decoder->rows.count)
			continue;
		struct sample *samples = (void *)decoder->rows.bytes.items;
		const struct id_list *cut = &reader->profile->cut_stacks;
		for (size_t i = 0; cut->count && i < decoder->rows.count; i++)
			samples[i].stack = cut->items[samples[i].stack];
		reader->next = samples;
		reader->end = reader->next + decoder->rows.count;
		return true;
	}
	return false;
}

bool profile_was_changed(const struct profile *profile)
{
	return profile->file->changed;
}
