#include "profile/writer.h"

#include <assert.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/thread.h"
#include "base/trust.h"
#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/pauses.h"

/* Few enough that a chunk's rows stay in the reader's cache while it fills in their columns. */
#define ROWS_PER_CHUNK 8192
#define BYTES_PER_CHUNK ((size_t)1 << 20)

struct frame_key {
	uint64_t offset;
	uint32_t object;
	uint32_t is_return;
};

struct child {
	uint32_t frame, stack;
};

DEFINE_MAP(frame_map, struct frame_key, uint32_t);
DEFINE_MAP(label_map, struct profile_label, uint32_t);
DEFINE_MAP(function_map, struct profile_function, uint32_t);

/* Rows on their way to the file. While the writer is `busy`, this belongs to its `thread`. */
struct output {
	struct rows rows[TABLE_COUNT];
	int fd;
	bool has_header;
	struct error *failure;
	ZSTD_CCtx *compressor;
	struct buffer payload, chunks;
};

struct profile_writer {
	struct output output;
	bool in_background, busy;
	pthread_t thread;

	struct recording recording;
	struct rows pending[TABLE_COUNT];
	uint32_t counts[TABLE_COUNT]; /* with the rows that every file has without storing them */

	struct string_table strings;
	struct function_map functions;
	struct frame_map frames;
	struct pauses pauses;
	struct label_map label_sets;
	VECTOR(struct profile_label) labels;
	/* Most stacks have one child, and an array keeps a new chain of them side by side. */
	VECTOR(struct child) first_children; /* for each stack */
	struct index_map other_children; /* by parent and frame */
	uint32_t label_object;
};

struct profile_writer *profile_writer_create(int fd)
{
	struct profile_writer *writer = NEW(struct profile_writer);
	writer->output.fd = fd;
	writer->output.compressor = ZSTD_createCCtx();
	assert(writer->output.compressor);
	writer->counts[TABLE_OBJECTS] = writer->counts[TABLE_FUNCTIONS] = 1;
	writer->counts[TABLE_FRAMES] = writer->counts[TABLE_THREADS] = 1;
	writer->counts[TABLE_LOCKS] = writer->counts[TABLE_STRINGS] = 1;
	writer->counts[TABLE_LABELS] = 1;
	vector_resize(&writer->labels, 1);
	writer->counts[TABLE_STACKS] = STACK_ROOTS;
	vector_resize(&writer->first_children, STACK_ROOTS);
	return writer;
}

void profile_writer_work_in_background(struct profile_writer *writer)
{
	writer->in_background = true;
}

static void await_output(struct profile_writer *writer)
{
	if (writer->busy)
		pthread_join(writer->thread, NULL);
	writer->busy = false;
}

void profile_writer_destroy(struct profile_writer *writer)
{
	if (!writer)
		return;
	await_output(writer);
	for (int kind = 0; kind < TABLE_COUNT; kind++) {
		rows_deinit(&writer->pending[kind]);
		rows_deinit(&writer->output.rows[kind]);
	}
	string_table_deinit(&writer->strings);
	function_map_deinit(&writer->functions);
	pauses_deinit(&writer->pauses);
	label_map_deinit(&writer->label_sets);
	vector_deinit(&writer->labels);
	frame_map_deinit(&writer->frames);
	vector_deinit(&writer->first_children);
	index_map_deinit(&writer->other_children);
	ZSTD_freeCCtx(writer->output.compressor);
	error_destroy(writer->output.failure);
	vector_deinit(&writer->output.payload);
	vector_deinit(&writer->output.chunks);
	free(writer);
}

static void encode_rows(struct output *output, enum table_kind kind)
{
	const struct table_schema *table = table_schema(kind);
	struct rows *rows = &output->rows[kind];
	if (!rows->count)
		return;
	output->payload.count = 0;
	if (table->columns)
		table_encode(table, rows, &output->payload);
	chunk_encode(output->compressor, kind, table->columns ? &output->payload : &rows->bytes,
		     &output->chunks);
	rows_clear(rows);
}

/* In one write, so that a reader seldom meets half of it. */
static void *write_output(void *context)
{
	struct output *output = context;
	struct buffer *chunks = &output->chunks;
	chunks->count = 0;
	if (!output->has_header)
		file_header_append(chunks);
	output->has_header = true;
	/* Samples may refer to any table, and the recording's row says that all the rest is there.
	 */
	for (int kind = TABLE_STRINGS; kind < TABLE_COUNT; kind++)
		if (kind != TABLE_SAMPLES && kind != TABLE_RECORDING)
			encode_rows(output, kind);
	encode_rows(output, TABLE_SAMPLES);
	encode_rows(output, TABLE_RECORDING);
	if (!output->failure)
		output->failure = fd_write_all(output->fd, chunks->items, chunks->count);
	file_seal(output->fd);
	return NULL;
}

static void write_pending(struct profile_writer *writer, bool in_background)
{
	await_output(writer);
	for (int kind = 0; kind < TABLE_COUNT; kind++) {
		struct rows emptied = writer->output.rows[kind];
		writer->output.rows[kind] = writer->pending[kind];
		writer->pending[kind] = emptied;
	}
	writer->busy =
		in_background && thread_start(&writer->thread, write_output, &writer->output);
	if (!writer->busy)
		write_output(&writer->output);
}

static void write_if_full(struct profile_writer *writer, const struct rows *rows)
{
	if (rows->count >= ROWS_PER_CHUNK || rows->bytes.count >= BYTES_PER_CHUNK)
		write_pending(writer, writer->in_background);
}

static void queue_row(struct profile_writer *writer, enum table_kind kind, uint32_t key,
		      const void *row)
{
	const struct table_schema *table = table_schema(kind);
	struct rows *rows = &writer->pending[kind];
	buffer_append(&rows->bytes, row, table->row_size);
	if (table->keyed)
		vector_push(&rows->keys, key);
	rows->count++;
}

static void put_row(struct profile_writer *writer, enum table_kind kind, uint32_t key,
		    const void *row)
{
	queue_row(writer, kind, key, row);
	write_if_full(writer, &writer->pending[kind]);
}

static uint32_t add_row(struct profile_writer *writer, enum table_kind kind, const void *row)
{
	put_row(writer, kind, writer->counts[kind], row);
	return writer->counts[kind]++;
}

struct error *profile_writer_flush(struct profile_writer *writer)
{
	struct recording recording = writer->recording;
	recording.wall_ns -=
		MIN(pauses_within(&writer->pauses, 0, recording.end_ns), recording.wall_ns);
	queue_row(writer, TABLE_RECORDING, 0, &recording);
	write_pending(writer, false);
	const struct error *failure = writer->output.failure;
	if (!failure)
		return NULL;
	struct error *err = error_create("%s", failure->message);
	err->errnum = failure->errnum;
	return err;
}

struct recording *profile_writer_recording(struct profile_writer *writer)
{
	return &writer->recording;
}

uint32_t profile_intern_string(struct profile_writer *writer, const char *text)
{
	AUTO(mem_free) char *cut = NULL;
	if (text && strnlen(text, PROFILE_STRING_MAX + 1) > PROFILE_STRING_MAX)
		text = cut = string_format("%.*s...", PROFILE_STRING_MAX - 3, text);
	uint32_t id = text ? string_intern(&writer->strings, text) : 0;
	if (id == writer->counts[TABLE_STRINGS]) {
		struct rows *rows = &writer->pending[TABLE_STRINGS];
		const char *kept = string_text(&writer->strings, id);
		buffer_append(&rows->bytes, kept, strlen(kept) + 1);
		rows->count++;
		writer->counts[TABLE_STRINGS]++;
		write_if_full(writer, rows);
	}
	return id;
}

const char *profile_writer_string(const struct profile_writer *writer, uint32_t id)
{
	return string_text(&writer->strings, id);
}

uint32_t profile_intern_function(struct profile_writer *writer,
				 const struct profile_function *function)
{
	uint32_t *index = function_map_insert(&writer->functions, *function, NULL);
	if (!*index)
		*index = add_row(writer, TABLE_FUNCTIONS, function);
	return *index;
}

uint32_t profile_intern_frame(struct profile_writer *writer, uint32_t object, uint64_t offset,
			      bool is_return, bool *added)
{
	struct frame_key key = { offset, object, is_return };
	uint32_t *index = frame_map_insert(&writer->frames, key, added);
	if (!*index)
		*index = add_row(writer, TABLE_FRAMES,
				 &(struct profile_frame){ offset, object, is_return });
	return *index;
}

uint32_t profile_intern_label_row(struct profile_writer *writer, struct profile_label row)
{
	row.key = 0;
	uint32_t *index = label_map_insert(&writer->label_sets, row, NULL);
	if (!*index)
		*index = add_row(writer, TABLE_LABELS, vector_push(&writer->labels, row));
	return *index;
}

uint32_t profile_label_set_add(struct profile_writer *writer, uint32_t set,
			       const struct label *label, uint32_t process)
{
	const struct label_info *info = label_info(label->key);
	struct profile_label row = { label->number, set, .process = process, .type = info->type };
	row.name = profile_intern_string(writer, label->key == LABEL_FIELD ? label->field_name :
									     info->name);
	row.text = profile_intern_string(writer, label->text);
	return profile_intern_label_row(writer, row);
}

struct carrying {
	struct profile_writer *to;
	const struct profile_writer *from;
	const struct index_map *threads;
};

static uint32_t carry_index(void *context, enum table_kind kind, uint32_t index)
{
	const struct carrying *carrying = context;
	if (kind == TABLE_STRINGS)
		return profile_intern_string(carrying->to,
					     profile_writer_string(carrying->from, index));
	const uint32_t *thread = index_map_find(carrying->threads, index);
	return thread ? *thread : 0;
}

void profile_carry_recording(struct profile_writer *to, const struct profile_writer *from)
{
	to->recording = from->recording;
	row_renumber(TABLE_RECORDING, &to->recording, carry_index, &(struct carrying){ to, from });
}

void profile_carry_object(struct profile_writer *to, const struct profile_writer *from,
			  struct profile_object *object)
{
	row_renumber(TABLE_OBJECTS, object, carry_index, &(struct carrying){ to, from });
}

void profile_carry_labels(struct profile_writer *to, const struct profile_writer *from,
			  const struct index_map *threads, uint32_t *set)
{
	AUTO(vector_deinit) struct id_list rows = { 0 };
	for (; *set; *set = from->labels.items[*set].rest)
		vector_push(&rows, *set);
	while (rows.count) {
		struct profile_label row = from->labels.items[rows.items[--rows.count]];
		row_renumber(TABLE_LABELS, &row, carry_index,
			     &(struct carrying){ to, from, threads });
		row.rest = *set;
		*set = profile_intern_label_row(to, row);
	}
}

uint32_t profile_intern_label(struct profile_writer *writer, const char *label)
{
	if (!writer->label_object) {
		uint32_t name = profile_intern_string(writer, "[unseen]");
		writer->label_object = profile_add_object(
			writer, &(struct profile_object){
					.path = name, .name = name, .kind = OBJECT_LABEL });
	}
	struct profile_function function = { .name = profile_intern_string(writer, label),
					     .object = writer->label_object };
	bool added;
	uint32_t frame =
		profile_intern_frame(writer, function.object, function.name, false, &added);
	if (added) {
		struct profile_location location = { profile_intern_function(writer, &function) };
		profile_name_frame(writer, frame, &location, 1);
	}
	return frame;
}

uint32_t profile_intern_stack(struct profile_writer *writer, uint32_t parent, uint32_t frame)
{
	struct child *first = &writer->first_children.items[parent];
	uint32_t *index = &first->stack;
	if (!first->stack)
		first->frame = frame;
	else if (first->frame != frame)
		index = index_map_insert(&writer->other_children, key_pair(parent, frame), NULL);
	if (*index)
		return *index;
	uint32_t stack = *index =
		add_row(writer, TABLE_STACKS, &(struct profile_stack){ parent, frame });
	vector_push(&writer->first_children, { 0 });
	return stack;
}

void profile_name_frame(struct profile_writer *writer, uint32_t frame,
			const struct profile_location *locations, size_t count)
{
	/* A frame's meaning is a run of rows with its key, so two runs must not touch. */
	struct rows *rows = &writer->pending[TABLE_LOCATIONS];
	for (; rows->count && *vector_last(&rows->keys) == frame; rows->count--) {
		rows->keys.count--;
		rows->bytes.count -= sizeof(*locations);
	}
	for (size_t i = 0; i < MIN(count, PROFILE_INLINE_MAX); i++)
		queue_row(writer, TABLE_LOCATIONS, frame, &locations[i]);
	write_if_full(writer, rows);
}

uint32_t profile_add_event(struct profile_writer *writer, const struct profile_event *event)
{
	return add_row(writer, TABLE_EVENTS, event);
}

uint32_t profile_add_object(struct profile_writer *writer, const struct profile_object *object)
{
	return add_row(writer, TABLE_OBJECTS, object);
}

void profile_update_object(struct profile_writer *writer, uint32_t index,
			   const struct profile_object *object)
{
	put_row(writer, TABLE_OBJECTS, index, object);
}

uint32_t profile_add_thread(struct profile_writer *writer, const struct profile_thread *thread)
{
	if (writer->counts[TABLE_THREADS] > PROFILE_THREADS_MAX) {
		await_output(writer);
		if (!writer->output.failure)
			writer->output.failure = error_create("more than the limit of %d threads",
							      PROFILE_THREADS_MAX);
	}
	struct profile_thread row = *thread;
	if (!row.process)
		row.process = writer->counts[TABLE_THREADS];
	return add_row(writer, TABLE_THREADS, &row);
}

void profile_update_thread(struct profile_writer *writer, uint32_t index,
			   const struct profile_thread *thread)
{
	put_row(writer, TABLE_THREADS, index, thread);
}

uint32_t profile_add_lock(struct profile_writer *writer, const struct profile_lock *lock)
{
	return add_row(writer, TABLE_LOCKS, lock);
}

void profile_update_lock(struct profile_writer *writer, uint32_t index,
			 const struct profile_lock *lock)
{
	put_row(writer, TABLE_LOCKS, index, lock);
}

void profile_add_note(struct profile_writer *writer, const char *id, const char *text)
{
	struct profile_note note;
	note.id = profile_intern_string(writer, id);
	note.text = profile_intern_string(writer, text);
	add_row(writer, TABLE_NOTES, &note);
}

void profile_add_rename(struct profile_writer *writer, const struct profile_rename *rename)
{
	add_row(writer, TABLE_RENAMES, rename);
}

void profile_add_interval(struct profile_writer *writer, const struct profile_interval *interval)
{
	struct profile_interval kept = *interval;
	if (pauses_cut_interval(&writer->pauses, &kept))
		add_row(writer, TABLE_INTERVALS, &kept);
}

void profile_add_mapping(struct profile_writer *writer, const struct profile_mapping *mapping)
{
	add_row(writer, TABLE_MAPPINGS, mapping);
}

void profile_add_memory(struct profile_writer *writer, const struct profile_memory *memory)
{
	add_row(writer, TABLE_MEMORY, memory);
}

void profile_add_call(struct profile_writer *writer, const struct profile_call *call)
{
	if (!pauses_within(&writer->pauses, call->start_ns, call->start_ns + 1))
		add_row(writer, TABLE_CALLS, call);
}

void profile_add_code(struct profile_writer *writer, const struct profile_code *code)
{
	struct rows *rows = &writer->pending[TABLE_CODE];
	uint32_t size = MIN(code->size, CHUNK_SIZE_MAX / 2);
	buffer_append_uleb(&rows->bytes, code->object);
	buffer_append_uleb(&rows->bytes, code->offset);
	buffer_append_uleb(&rows->bytes, code->address);
	buffer_append_uleb(&rows->bytes, size);
	buffer_append(&rows->bytes, code->bytes, size);
	rows->count++;
	write_if_full(writer, rows);
}

static void store_sample(struct profile_writer *writer, const struct sample *sample)
{
	struct rows *rows = &writer->pending[TABLE_SAMPLES];
	vector_reserve(&rows->bytes, rows->bytes.count + sizeof(*sample));
	memcpy(rows->bytes.items + rows->bytes.count, sample, sizeof(*sample));
	rows->bytes.count += sizeof(*sample);
	rows->count++;
	write_if_full(writer, rows);
}

void profile_add_sample(struct profile_writer *writer, const struct sample *sample)
{
	if (!writer->pauses.ranges.count) {
		store_sample(writer, sample);
		return;
	}
	pauses_cut_sample(&writer->pauses, sample);
	vector_for_each(piece, &writer->pauses.pieces)
		store_sample(writer, piece);
}

void profile_writer_pause(struct profile_writer *writer, uint64_t time_ns, bool paused)
{
	pauses_set(&writer->pauses, time_ns, paused);
}

void profile_writer_hold(struct profile_writer *writer, uint64_t from_ns, uint64_t to_ns)
{
	pauses_hold(&writer->pauses, from_ns, to_ns);
}
