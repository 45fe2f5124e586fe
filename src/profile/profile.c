#include "profile/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/file.h"
#include "profile/format1.h"
#include "profile/sharing.h"

/* Real tables take some 10 to 30 times their stored size. A file that asks for more is a trap. */
#define TABLE_BYTES_ALLOWED(file_bytes) ((UINT64_C(128) << 20) + 500 * (file_bytes))

/* A real sample takes a byte or more. These cost no memory, but each query reads them all. */
#define SAMPLES_ALLOWED(file_bytes) ((UINT64_C(4) << 20) + 100 * (file_bytes))

static void count_tables(const struct profile *profile, size_t *counts)
{
	counts[TABLE_STRINGS] = string_count(&profile->strings);
	counts[TABLE_EVENTS] = profile->events.count;
	counts[TABLE_OBJECTS] = profile->objects.count;
	counts[TABLE_FUNCTIONS] = profile->functions.count;
	counts[TABLE_FRAMES] = profile->frames.count;
	counts[TABLE_STACKS] = profile->stacks.count;
	counts[TABLE_THREADS] = profile->threads.count;
	counts[TABLE_LOCKS] = profile->locks.count;
	counts[TABLE_LABELS] = profile->labels.count;
}

static struct error *take_strings(struct profile *profile, struct cursor *in)
{
	while (cursor_left(in)) {
		uint32_t next = string_count(&profile->strings);
		const char *text = cursor_string(in);
		if (text && strlen(text) > PROFILE_STRING_MAX)
			return error_create("a string is longer than the limit of %d bytes",
					    PROFILE_STRING_MAX);
		if (string_intern(&profile->strings, text) != next)
			return error_create("a string is empty, unterminated or repeated");
	}
	return NULL;
}

static struct error *take_code(struct profile *profile, struct cursor *in)
{
	while (cursor_left(in)) {
		uint64_t object = cursor_uleb(in), offset = cursor_uleb(in);
		uint64_t address = cursor_uleb(in), size = cursor_uleb(in);
		const uint8_t *bytes = cursor_take(in, size);
		if (!bytes || object >= profile->objects.count)
			return error_create("an entry is malformed");
		vector_push(&profile->code, { (uint32_t)object, (uint32_t)size, offset, address,
					      mem_copy(bytes, size) });
	}
	return NULL;
}

static struct error *take_locations(struct profile *profile, const struct rows *rows)
{
	const struct profile_location *locations = (const void *)rows->bytes.items;
	for (size_t i = 0; i < rows->count; i++) {
		uint32_t key = rows->keys.items[i];
		if (key >= profile->frames.count)
			return error_create("a row is for a frame that does not exist");
		struct profile_frame *frame = &profile->frames.items[key];
		if (i == 0 || key != rows->keys.items[i - 1]) {
			frame->first_location = (uint32_t)profile->locations.count;
			frame->location_count = 0;
		}
		if (frame->location_count == PROFILE_INLINE_MAX)
			return error_create("more than %d inlined calls", PROFILE_INLINE_MAX);
		frame->location_count++;
		vector_push(&profile->locations, locations[i]);
	}
	return NULL;
}

static struct error *take_stacks(struct profile *profile, const struct rows *rows)
{
	const struct profile_stack *stacks = (const void *)rows->bytes.items;
	for (size_t i = 0; i < rows->count; i++) {
		if (stacks[i].parent >= profile->stacks.count)
			return error_create("a stack comes before its parent");
		struct profile_stack parent = profile->stacks.items[stacks[i].parent];
		if (parent.depth == STACK_DEPTH_MAX)
			return error_create("a stack has more than %d frames", STACK_DEPTH_MAX);
		vector_push(&profile->stacks, { stacks[i].parent, stacks[i].frame,
						(uint16_t)(parent.depth + 1), parent.end });
	}
	return NULL;
}

static struct error *take_labels(struct profile *profile, const struct rows *rows)
{
	const struct profile_label *labels = (const void *)rows->bytes.items;
	for (size_t i = 0; i < rows->count; i++) {
		if (labels[i].rest >= profile->labels.count)
			return error_create("a label comes before the rest of its set");
		struct profile_label *label = vector_push(&profile->labels, labels[i]);
		label->key = label->type == LABEL_TYPE_FIELD ?
				     LABEL_FIELD :
				     label_key_named(profile_string(profile, label->name));
	}
	return NULL;
}

/* They stay in the file: only counts, and where to find them again, are kept. */
static void take_samples(struct profile *profile, const struct chunk *chunk,
			 const struct rows *rows)
{
	struct sample_chunk where = { profile->file->read_to, chunk->checksum, UINT64_MAX, 0,
				      (uint32_t)rows->count };
	const struct sample *samples = (const void *)rows->bytes.items;
	for (size_t i = 0; i < rows->count; i++) {
		const struct sample *sample = &samples[i];
		if (sample->state == STATE_RUNNING &&
		    !(sample->flags & (SAMPLE_FILLER | SAMPLE_HEAP)))
			profile->events.items[sample->event].samples++;
		where.earliest_ns = MIN(where.earliest_ns, sample->time_ns);
		where.latest_ns = MAX(where.latest_ns, sample_end_ns(sample));
	}
	profile->sample_count += rows->count;
	vector_push(&profile->file->sample_chunks, where);
}

/* Stores each row at its key, or else after the last. */
#define STORE_ROWS(vector, rows)                                                            \
	({                                                                                  \
		const typeof(*(vector)->items) *from_ = (const void *)(rows)->bytes.items;  \
		for (size_t i_ = 0; i_ < (rows)->count; i_++) {                             \
			if ((rows)->keys.count && (rows)->keys.items[i_] < (vector)->count) \
				(vector)->items[(rows)->keys.items[i_]] = from_[i_];        \
			else                                                                \
				vector_push(vector, from_[i_]);                             \
		}                                                                           \
		(struct error *)NULL;                                                       \
	})

static struct error *take_rows(struct profile *profile, enum table_kind kind,
			       const struct rows *rows)
{
	switch (kind) {
	case TABLE_NOTES:
		return STORE_ROWS(&profile->notes, rows);
	case TABLE_EVENTS:
		return STORE_ROWS(&profile->events, rows);
	case TABLE_OBJECTS:
		return STORE_ROWS(&profile->objects, rows);
	case TABLE_FUNCTIONS:
		return STORE_ROWS(&profile->functions, rows);
	case TABLE_FRAMES:
		return STORE_ROWS(&profile->frames, rows);
	case TABLE_THREADS:
		return STORE_ROWS(&profile->threads, rows);
	case TABLE_RENAMES:
		return STORE_ROWS(&profile->renames, rows);
	case TABLE_INTERVALS:
		return STORE_ROWS(&profile->intervals, rows);
	case TABLE_LOCKS:
		return STORE_ROWS(&profile->locks, rows);
	case TABLE_MAPPINGS:
		return STORE_ROWS(&profile->mappings, rows);
	case TABLE_MEMORY:
		return STORE_ROWS(&profile->memory, rows);
	case TABLE_CALLS:
		return STORE_ROWS(&profile->calls, rows);
	case TABLE_LABELS:
		return take_labels(profile, rows);
	case TABLE_LOCATIONS:
		return take_locations(profile, rows);
	case TABLE_STACKS:
		return take_stacks(profile, rows);
	default:
		if (rows->count)
			memcpy(&profile->recording, rows->bytes.items, sizeof(profile->recording));
		return NULL;
	}
}

static struct error *check_rows(const struct profile *profile, enum table_kind kind,
				const struct rows *rows)
{
	size_t counts[TABLE_COUNT] = { 0 };
	count_tables(profile, counts);
	/* A key is that of a row to replace, or of the next new one. */
	for (size_t i = 0; kind != TABLE_LOCATIONS && i < rows->keys.count; i++) {
		if (!rows->keys.items[i] || rows->keys.items[i] > counts[kind])
			return error_create("a row is out of order");
		counts[kind] += rows->keys.items[i] == counts[kind];
	}
	if (counts[TABLE_THREADS] - 1 > PROFILE_THREADS_MAX)
		return error_create("more than the limit of %d threads", PROFILE_THREADS_MAX);
	return table_check_indexes(table_schema(kind), rows, counts);
}

static struct error *spend_memory(struct profile_file *file, uint64_t bytes)
{
	if (file->table_bytes + bytes > TABLE_BYTES_ALLOWED(file->read_to))
		return error_create("it unpacks to far more than a recording of this size does");
	file->table_bytes += bytes;
	return NULL;
}

static struct error *take_chunk(struct profile *profile, const struct chunk *chunk,
				struct rows *rows)
{
	struct cursor in = cursor_over(chunk->payload.items, chunk->payload.count);
	const struct table_schema *table = table_schema(chunk->kind);
	if (!table->columns) {
		/* Their shortest entries grow about eightfold in memory. */
		TRY(spend_memory(profile->file, 8 * (uint64_t)in.size));
		return chunk->kind == TABLE_CODE ? take_code(profile, &in) :
						   take_strings(profile, &in);
	}
	TRY(table_decode(table, &in, rows));
	TRY(check_rows(profile, chunk->kind, rows));
	if (profile->sample_count > SAMPLES_ALLOWED(profile->file->read_to))
		return error_create("it has far more samples than a recording of this size does");
	if (chunk->kind == TABLE_SAMPLES) {
		if (profile->file->version == 1)
			TRY(format1_note_samples(profile, &chunk->payload));
		take_samples(profile, chunk, rows);
		return NULL;
	}
	TRY(spend_memory(profile->file, rows->bytes.count));
	return take_rows(profile, chunk->kind, rows);
}

static struct error *read_chunks(struct profile *profile)
{
	struct profile_file *file = profile->file;
	AUTO(chunk_deinit) struct chunk chunk = { 0 };
	AUTO(rows_deinit) struct rows rows = { 0 };
	for (; file->read_to < profile->file_size; file->read_to = chunk.end) {
		struct error *err = chunk_read(&chunk, file->fd, file->read_to, profile->file_size);
		if (err)
			return error_wrap(err, "the chunk at byte %" PRIu64, file->read_to);
		if (chunk.kind == TABLE_NONE || chunk.kind >= TABLE_COUNT)
			continue;
		err = take_chunk(profile, &chunk, &rows);
		if (err)
			return error_wrap(err, "the %s at byte %" PRIu64,
					  table_schema(chunk.kind)->name, file->read_to);
	}
	return NULL;
}

bool profile_refresh(struct profile *profile)
{
	/* Converting format 1 adds strings, after which no more of the file's own can be read. */
	if (profile->file->version == 1 && profile->file_size)
		return false;
	struct stat status;
	if (fstat(profile->file->fd, &status) || (uint64_t)status.st_size <= profile->file_size)
		return false;
	profile->file_size = (uint64_t)status.st_size;

	uint64_t before = profile->file->read_to;
	struct error *err = read_chunks(profile);
	free(profile->damage);
	profile->damage = err ? TAKE(err->message) : NULL;
	profile->damage_errnum = err ? err->errnum : 0;
	error_destroy(err);
	format1_make_labels(profile);
	vector_for_each(thread, &profile->threads)
		if (!(thread->flags & THREAD_EXITED))
			thread->end_ns = MAX(thread->start_ns, profile->recording.end_ns);
	return profile->file->read_to > before;
}

int profile_fd(const struct profile *profile)
{
	return profile->file->fd;
}

/* The rows that every recording has without storing them. */
static void add_fixed_rows(struct profile *profile)
{
	vector_resize(&profile->objects, 1);
	vector_resize(&profile->functions, 1);
	vector_resize(&profile->frames, 1);
	vector_resize(&profile->threads, 1);
	vector_resize(&profile->locks, 1);
	vector_resize(&profile->labels, 1);
	for (uint8_t end = 0; end < STACK_ROOTS; end++)
		vector_push(&profile->stacks,
			    { .parent = end, .end = end < STACK_END_COUNT ? end : STACK_BAD_RULE });
}

struct error *profile_open(int fd, struct profile **out)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno(errno, "finding its size");
	uint32_t version = 0;
	TRY(file_header_check(fd, (uint64_t)status.st_size, &version));
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (own_fd < 0)
		return error_from_errno(errno, "keeping it open");

	struct profile *profile = NEW(struct profile);
	profile->file = NEW(struct profile_file);
	profile->file->fd = own_fd;
	profile->file->version = version;
	profile->file->read_to = FILE_HEADER_SIZE;
	add_fixed_rows(profile);
	profile_refresh(profile);
	*out = profile;
	return NULL;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	vector_for_each(code, &profile->code)
		free((void *)code->bytes);
	void *const tables[] = {
		&profile->notes,      &profile->events, &profile->objects, &profile->functions,
		&profile->locations,  &profile->frames, &profile->stacks,  &profile->threads,
		&profile->renames,    &profile->locks,	&profile->code,	   &profile->intervals,
		&profile->labels,     &profile->memory, &profile->calls,   &profile->mappings,
		&profile->cut_stacks,
	};
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		vector_deinit(tables[i]);
	string_table_deinit(&profile->strings);
	vector_deinit(&profile->file->sample_chunks);
	index_map_deinit(&profile->file->format1_labels);
	close(profile->file->fd);
	free(profile->file);
	free(profile->damage);
	withheld_names_destroy(profile->withheld);
	free(profile);
}
