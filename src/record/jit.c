/*
 * A frame's offset in the profile is its address with a layer number above it, so that versions of
 * code that held the same address stay apart. Known code takes the upper layers in turn. Unknown
 * code starts in layer 0, where the offset is the plain address.
 */
#include "record/jit.h"

#include "base/clock.h"
#include "record/jit_file.h"

#define LAYER_SHIFT 48
#define UNKNOWN_LAYERS 256
#define KNOWN_LAYERS (65536 - UNKNOWN_LAYERS)
#define STORED_CODE_MAX (1 << 20)
/* Code is dead for a while before its place is reused. */
#define IDLE_MIN_NS (100 * NS_PER_MS)
/* Bytes that were read longer than this after a sample say nothing about it. */
#define LATE_NS (200 * NS_PER_MS)

#define FINGERPRINT_SIZE 16
/* At each flush, this many frames that wait for a perf map have their code looked at again. */
#define RECHECKS_MAX 2048

/* The bytes at an address; all zeros if they could not be read. */
struct fingerprint {
	uint8_t bytes[FINGERPRINT_SIZE];
};

/* An address that was sampled, and what it held. */
struct site {
	uint64_t sampled_ns;
	struct fingerprint fingerprint;
	uint64_t read_ns;
	uint32_t layer;
};

/* A frame without a name, and the times between which it was sampled. */
struct waiting_frame {
	uint64_t address, first_ns, last_ns;
	uint32_t layer;
	uint32_t hits;
	uint64_t named_as; /* for now: the ids of its code and of that code's rival, each plus 1 */
	bool replaced; /* its code has gone, so a perf map that is written later cannot name it */
	bool is_return;
};

/* A frame in a mapped file. */
struct file_frame {
	uint64_t address, time_ns;
	const struct object *object;
	uint64_t to_offset, to_linked; /* what to subtract from a run-time address */
	uint32_t frame;
};

DEFINE_MAP(site_map, uint64_t, struct site);
DEFINE_MAP(waiting_map, uint32_t, struct waiting_frame);

struct jit_process {
	struct jit_file file;
	uint32_t object; /* in the profile; 0 until a frame lies in it */
	uid_t object_author; /* as its row has it */
	struct index_map stored; /* the pairs of code id and layer whose bytes are in the profile */
	struct index_map layers; /* by code id, and that of its rival plus 1 */
	uint32_t layer_count, flushes;
	struct site_map sites;
	struct waiting_map waiting; /* by frame */
	VECTOR(struct file_frame) file_frames; /* that the file has not named */
	size_t file_frames_tried;
	uint32_t listed; /* the next code id for jits_next_listed() */
};

static void jit_process_destroy(struct jit_process *jit)
{
	if (!jit)
		return;
	jit_file_deinit(&jit->file);
	index_map_deinit(&jit->stored);
	index_map_deinit(&jit->layers);
	site_map_deinit(&jit->sites);
	waiting_map_deinit(&jit->waiting);
	vector_deinit(&jit->file_frames);
	free(jit);
}

void jits_deinit(struct jits *jits)
{
	vector_for_each(jit, &jits->processes)
		jit_process_destroy(*jit);
	vector_deinit(&jits->processes);
}

static struct jit_process *numbered(const struct jits *jits, uint32_t number)
{
	return number ? jits->processes.items[number - 1] : NULL;
}

static struct jit_process *jit_of(struct jits *jits, struct process *process)
{
	if (!process->jit.own) {
		struct jit_process *jit = *vector_push(&jits->processes, NEW(struct jit_process));
		jit_file_init(&jit->file, jits->options, process);
		process->jit.own = (uint32_t)jits->processes.count;
	}
	return numbered(jits, process->jit.own);
}

void jits_add_mapping(struct jits *jits, struct process *process, struct mapping *mapping,
		      const char *path)
{
	if (mapping->object->binary || mapping->object->kind == OBJECT_VDSO)
		return;
	/* Now, while the process is still there to be looked at. */
	struct jit_process *jit = jit_of(jits, process);
	jit->file.expected = true;
	if (jit_file_is_dump(path) && jit_file_use_dump(&jit->file, path)) {
		index_map_clear(&jit->stored);
		index_map_clear(&jit->layers);
	}
	if (mapping->object->kind != OBJECT_JIT) {
		/* It may lie where code has already been listed. */
		jit->listed = 0;
		return;
	}
	const struct host *host = jits->options->host;
	uint8_t bytes[UNWIND_TRAMPOLINE_SIZE];
	mapping->holds_trampolines = host->read_memory &&
				     host->read_memory(host->context, process->pid, mapping->start,
						       sizeof(bytes), bytes) == sizeof(bytes) &&
				     unwind_code_is_trampolines(bytes);
}

bool jits_generates(const struct jits *jits, const struct process *process)
{
	const struct jit_process *jit = numbered(jits, process->jit.own);
	return jit && jit->file.expected;
}

const struct jit_code *jits_find(const struct jits *jits, const struct process *process,
				 uint64_t pc)
{
	const struct jit_table *table = numbered(jits, process->jit.own)->file.table;
	return table ? jit_table_find(table, pc, jits->event_ns) : NULL;
}

const struct jit_code *jits_next_listed(struct jits *jits, const struct process *process)
{
	if (!jits_generates(jits, process))
		return NULL;
	struct jit_process *jit = numbered(jits, process->jit.own);
	jit_file_catch_up(&jit->file, jits->event_ns, false);
	const struct jit_code *code =
		jit->file.table ? jit_table_code(jit->file.table, jit->listed) : NULL;
	jit->listed += !!code;
	return code;
}

void jits_fork(const struct jits *jits, const struct process *parent, struct process *child)
{
	child->jit.parent = jits_generates(jits, parent) ? parent->jit.own : parent->jit.parent;
	child->jit.forked_ns = jits->event_ns;
}

static uint64_t offset_of(uint32_t layer, uint64_t address)
{
	return address + ((uint64_t)layer << LAYER_SHIFT);
}

static struct profile_object object_row(const struct jit_process *jit)
{
	struct profile_writer *writer = jit->file.options->writer;
	uint32_t name = profile_intern_string(writer, "[JIT]");
	return (struct profile_object){ .path = name,
					.name = name,
					.kind = OBJECT_JIT,
					.arch = profile_writer_recording(writer)->arch,
					.author = jit->file.author + 1 };
}

static uint32_t intern_frame(struct jit_process *jit, uint64_t offset, bool is_return, bool *added)
{
	struct profile_writer *writer = jit->file.options->writer;
	if (!jit->object || jit->object_author != jit->file.author) {
		struct profile_object row = object_row(jit);
		if (jit->object)
			profile_update_object(writer, jit->object, &row);
		else
			jit->object = profile_add_object(writer, &row);
		jit->object_author = jit->file.author;
	}
	return profile_intern_frame(writer, jit->object, offset, is_return, added);
}

static void store_code(struct jit_process *jit, const struct jit_code *code, uint32_t layer)
{
	bool added;
	index_map_insert(&jit->stored, key_pair(code->id, layer), &added);
	if (!added || code->size > STORED_CODE_MAX)
		return;
	AUTO(mem_free) uint8_t *bytes = mem_alloc((size_t)code->size, 1);
	if (jit_file_read_code(&jit->file, code, bytes))
		profile_add_code(jit->file.options->writer,
				 &(struct profile_code){ jit->object, (uint32_t)code->size,
							 offset_of(layer, code->address),
							 code->address, bytes });
}

/* `rival` is other code that may have been there instead, or NULL. */
static void name_frame(struct jit_process *jit, uint32_t frame, const struct jit_code *code,
		       const struct jit_code *rival, uint32_t layer, uint64_t address)
{
	struct profile_writer *writer = jit->file.options->writer;
	struct source_level level = jit_table_describe(jit->file.table, code, address);
	AUTO(mem_free) char *either =
		rival ? string_format("%s (or %s)", level.name, rival->function.name) : NULL;
	if (either)
		level = source_level_named(either);
	struct profile_function function = {
		.name = profile_intern_string(writer, level.name),
		.object = jit->object,
		.file = profile_intern_string(writer, level.declared_file),
		.line = level.declared_line,
		.offset = offset_of(layer, code->address),
		.address = code->address,
		.size = code->size,
	};
	struct profile_location location = { profile_intern_function(writer, &function),
					     profile_intern_string(writer, level.file),
					     level.line };
	profile_name_frame(writer, frame, &location, 1);
	store_code(jit, code, layer);
}

/* 0 if the file does not know the code, or might not know its latest version. */
static uint32_t intern_known(struct jit_process *jit, uint64_t pc, bool is_return, uint64_t time_ns)
{
	jit_file_catch_up(&jit->file, time_ns, false);
	const struct jit_table *table = jit->file.table;
	const struct jit_code *code = table && !jit_table_lags(table) ?
					      jit_table_find(table, pc - is_return, time_ns) :
					      NULL;
	if (!code)
		return 0;
	const struct jit_code *rival =
		jit_table_find_rival(table, code, pc - is_return, time_ns, time_ns);
	bool added;
	uint32_t *layer = index_map_insert(&jit->layers,
					   key_pair(code->id, rival ? rival->id + 1 : 0), &added);
	if (added)
		*layer = UNKNOWN_LAYERS + jit->layer_count++ % KNOWN_LAYERS;
	uint32_t frame = intern_frame(jit, offset_of(*layer, pc), is_return, &added);
	if (added)
		name_frame(jit, frame, code, rival, *layer, pc - is_return);
	return frame;
}

static struct fingerprint fingerprint_at(const struct jit_process *jit, uint64_t address)
{
	const struct host *host = jit->file.options->host;
	struct fingerprint seen = { 0 };
	if (host->read_memory &&
	    host->read_memory(host->context, jit->file.pid, address, FINGERPRINT_SIZE,
			      seen.bytes) != FINGERPRINT_SIZE)
		return (struct fingerprint){ 0 };
	return seen;
}

static unsigned int count_differences(const struct fingerprint *a, const struct fingerprint *b)
{
	unsigned int count = 0;
	for (size_t i = 0; i < FINGERPRINT_SIZE; i++)
		count += a->bytes[i] != b->bytes[i];
	return count;
}

static bool is_known(const struct fingerprint *fingerprint)
{
	return count_differences(fingerprint, &(struct fingerprint){ 0 });
}

/*
 * While the file lags, it cannot say that an address has been reused. So an address that comes back
 * into use starts a new frame, unless its bytes show that it is the same code.
 */
static uint32_t layer_of_unknown(struct jit_process *jit, uint64_t pc, uint64_t time_ns)
{
	bool added;
	struct site *site = site_map_insert(&jit->sites, pc, &added);
	bool lags = jit->file.table && jit_table_lags(jit->file.table);
	if (added || (lags && time_ns >= site->sampled_ns + IDLE_MIN_NS)) {
		struct fingerprint now = fingerprint_at(jit, pc);
		bool same = is_known(&now) && !count_differences(&now, &site->fingerprint) &&
			    site->read_ns < site->sampled_ns + LATE_NS;
		if (!added && !same)
			site->layer = (site->layer + 1) % UNKNOWN_LAYERS;
		site->fingerprint = now;
		site->read_ns = clock_now_ns();
	}
	site->sampled_ns = time_ns;
	return site->layer;
}

/*
 * A map that is written late, as the JVM's is, lists only the code that is there by then. A runtime
 * patches calls in live code, so only a change of most bytes shows that other code has moved in.
 */
static void notice_replaced(struct jit_process *jit)
{
	if (jit->file.table && jit->file.format == JIT_DUMP)
		return;
	size_t rounds = waiting_map_count(&jit->waiting) / RECHECKS_MAX + 1;
	size_t turn = jit->flushes++ % rounds;
	map_for_each(waiting_map, entry, &jit->waiting) {
		struct waiting_frame *frame = &entry->value;
		if (frame->replaced || entry->key % rounds != turn)
			continue;
		uint64_t pc = frame->address + frame->is_return;
		struct site *site = site_map_insert(&jit->sites, pc, NULL);
		frame->replaced = site->layer != frame->layer;
		struct fingerprint now = fingerprint_at(jit, pc);
		if (frame->replaced || !is_known(&now) || !is_known(&site->fingerprint) ||
		    count_differences(&now, &site->fingerprint) <= FINGERPRINT_SIZE / 2)
			continue;
		frame->replaced = true;
		site->fingerprint = now;
		site->layer = (site->layer + 1) % UNKNOWN_LAYERS;
	}
}

static uint32_t intern_unknown(struct jit_process *jit, uint64_t pc, bool is_return,
			       uint64_t time_ns)
{
	bool added;
	uint32_t layer = layer_of_unknown(jit, pc, time_ns);
	uint32_t frame = intern_frame(jit, offset_of(layer, pc), is_return, NULL);
	struct waiting_frame *waiting = waiting_map_insert(&jit->waiting, frame, &added);
	if (added)
		*waiting = (struct waiting_frame){ pc - is_return, time_ns, .layer = layer,
						   .is_return = is_return };
	waiting->last_ns = time_ns;
	waiting->hits += waiting->hits < UINT32_MAX;
	return frame;
}

uint32_t jits_intern_frame(struct jits *jits, struct process *process, uint64_t pc, bool is_return)
{
	struct jit_process *jit = jit_of(jits, process),
			   *parent = numbered(jits, process->jit.parent);
	uint32_t frame = intern_known(jit, pc, is_return, jits->event_ns);
	/* A forked child runs its parent's code, which its own file does not list. */
	if (!frame && parent)
		frame = intern_known(parent, pc, is_return, process->jit.forked_ns);
	return frame ?: intern_unknown(jit, pc, is_return, jits->event_ns);
}

/* Returns how often the frames that are still without a name were seen. */
static uint64_t name_waiting(struct jit_process *jit, uint64_t time_ns, bool final)
{
	if (!waiting_map_count(&jit->waiting))
		return 0;
	jit_file_catch_up(&jit->file, time_ns, final);
	const struct jit_table *table = jit->file.table;
	AUTO(vector_deinit) VECTOR(uint32_t) settled = { 0 };
	uint64_t unnamed = 0;
	map_for_each(waiting_map, entry, &jit->waiting) {
		struct waiting_frame *frame = &entry->value;
		uint64_t middle_ns =
			frame->first_ns + elapsed_ns(frame->first_ns, frame->last_ns) / 2;
		const struct jit_code *code =
			table && !frame->replaced ?
				jit_table_find(table, frame->address, middle_ns) :
				NULL;
		if (!code) {
			unnamed += frame->hits;
			continue;
		}
		const struct jit_code *rival = jit_table_find_rival(
			table, code, frame->address, frame->first_ns, frame->last_ns);
		uint64_t naming = key_pair(code->id + 1, rival ? rival->id + 1 : 0);
		if (frame->named_as != naming)
			name_frame(jit, entry->key, code, rival, frame->layer, frame->address);
		frame->named_as = naming;
		if (!jit_table_lags(table))
			vector_push(&settled, entry->key);
	}
	vector_for_each(frame, &settled)
		waiting_map_remove(&jit->waiting, *frame);
	return unnamed;
}

void jits_note_file_frame(struct jits *jits, struct process *process, const struct mapping *mapping,
			  uint32_t frame, uint64_t address)
{
	if (frame <= jits->newest_file_frame || mapping->object->kind != OBJECT_FILE)
		return;
	jits->newest_file_frame = frame;
	uint64_t to_offset = mapping->start - mapping->file_offset;
	vector_push(&jit_of(jits, process)->file_frames,
		    { address, jits->event_ns, mapping->object, to_offset,
		      mapping->object->binary ? mapping->bias : to_offset, frame });
}

/* It gets no source file: the binary's author, who answers for those, did not choose this one. */
static void name_file_frame(const struct jits *jits, const struct file_frame *frame,
			    const struct jit_code *code)
{
	struct profile_writer *writer = jits->options->writer;
	if (frame->object->binary && !namer_yield_frame(jits->namer, frame->frame))
		return;
	struct profile_function function = {
		.name = profile_intern_string(writer, code->function.name),
		.object = frame->object->index,
		.offset = code->address - frame->to_offset,
		.address = code->address - frame->to_linked,
		.size = code->size,
	};
	struct profile_location location = { profile_intern_function(writer, &function) };
	profile_name_frame(writer, frame->frame, &location, 1);
}

/* Most processes have no file, so each frame is looked for once, and again at the end. */
static void name_file_frames(const struct jits *jits, struct jit_process *jit, bool final)
{
	size_t kept = final ? 0 : jit->file_frames_tried;
	if (kept == jit->file_frames.count)
		return;
	jit_file_catch_up(&jit->file, jits->event_ns, final);
	const struct jit_table *table = jit->file.table;
	for (size_t i = kept; i < jit->file_frames.count; i++) {
		const struct file_frame *frame = &jit->file_frames.items[i];
		const struct jit_code *code =
			table ? jit_table_find(table, frame->address, frame->time_ns) : NULL;
		if (code)
			name_file_frame(jits, frame, code);
		else
			jit->file_frames.items[kept++] = *frame;
	}
	jit->file_frames.count = jit->file_frames_tried = kept;
}

void jits_flush(struct jits *jits)
{
	vector_for_each(jit, &jits->processes) {
		if (!*jit)
			continue;
		name_waiting(*jit, jits->event_ns, false);
		notice_replaced(*jit);
		name_file_frames(jits, *jit, false);
	}
}

void jits_rotate(struct jits *jits)
{
	jits->newest_file_frame = 0;
	vector_for_each(jit, &jits->processes) {
		if (!*jit)
			continue;
		(*jit)->object = 0;
		(*jit)->file_frames.count = (*jit)->file_frames_tried = 0;
		index_map_clear(&(*jit)->stored);
		index_map_clear(&(*jit)->layers);
		site_map_clear(&(*jit)->sites);
		waiting_map_clear(&(*jit)->waiting);
	}
}

void jits_end_process(struct jits *jits, struct process *process, bool was_read)
{
	struct jit_process *jit = numbered(jits, process->jit.own);
	uint64_t unnamed = jit ? name_waiting(jit, jits->event_ns, true) : 0;
	jit_advice_add(&jits->advice, process, was_read || (jit && jit->file.table), unnamed);
	if (jit) {
		name_file_frames(jits, jit, true);
		jit_process_destroy(TAKE(jits->processes.items[process->jit.own - 1]));
	}
	process->jit = (struct process_jit){ 0 };
}
