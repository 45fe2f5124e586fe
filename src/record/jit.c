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

/* An address that was sampled, and what it held. */
struct site {
	uint64_t sampled_ns;
	uint64_t fingerprint, read_ns;
	uint32_t layer;
};

/* A frame without a name, and the times between which it was sampled. */
struct waiting_frame {
	uint64_t address, first_ns, last_ns;
	uint32_t layer;
	uint32_t hits;
	uint32_t named_as; /* for now: a code id plus 1 */
};

DEFINE_MAP(site_map, uint64_t, struct site);
DEFINE_MAP(waiting_map, uint32_t, struct waiting_frame);

struct jit_process {
	struct jit_file file;
	uint32_t object; /* in the profile; 0 until a frame lies in it */
	uid_t object_author; /* as its row has it */
	struct index_map stored; /* the pairs of code id and layer whose bytes are in the profile */
	struct site_map sites;
	struct waiting_map waiting; /* by frame */
};

static void jit_process_destroy(struct jit_process *jit)
{
	if (!jit)
		return;
	jit_file_deinit(&jit->file);
	index_map_deinit(&jit->stored);
	site_map_deinit(&jit->sites);
	waiting_map_deinit(&jit->waiting);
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
	if (jit_file_is_dump(path) && jit_file_use_dump(&jit_of(jits, process)->file, path))
		index_map_clear(&jit_of(jits, process)->stored);
	if (mapping->object->kind != OBJECT_JIT)
		return;
	/* Now, while the process is still there to be looked at. */
	jit_of(jits, process);
	const struct host *host = jits->options->host;
	uint8_t bytes[UNWIND_TRAMPOLINE_SIZE];
	mapping->holds_trampolines = host->read_memory &&
				     host->read_memory(host->context, process->pid, mapping->start,
						       sizeof(bytes), bytes) == sizeof(bytes) &&
				     unwind_code_is_trampolines(bytes);
}

void jits_fork(const struct jits *jits, const struct process *parent, struct process *child)
{
	child->jit.parent = parent->jit.own ?: parent->jit.parent;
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

static void name_frame(struct jit_process *jit, uint32_t frame, const struct jit_code *code,
		       uint32_t layer, uint64_t address)
{
	struct profile_writer *writer = jit->file.options->writer;
	struct source_level level = jit_table_describe(jit->file.table, code, address);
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
	bool added;
	uint32_t layer = UNKNOWN_LAYERS + code->id % KNOWN_LAYERS;
	uint32_t frame = intern_frame(jit, offset_of(layer, pc), is_return, &added);
	if (added)
		name_frame(jit, frame, code, layer, pc - is_return);
	return frame;
}

/* 0 if the bytes cannot be read. */
static uint64_t fingerprint_at(const struct jit_process *jit, uint64_t address)
{
	const struct host *host = jit->file.options->host;
	uint8_t bytes[16];
	bool read = host->read_memory && host->read_memory(host->context, jit->file.pid, address,
							   sizeof(bytes), bytes) == sizeof(bytes);
	return read ? hash_bytes(bytes, sizeof(bytes)) : 0;
}

/*
 * While the file lags, it cannot say that an address has been reused. So an address that comes back
 * into use starts a new frame, unless its bytes show that it is the same code.
 */
static uint32_t layer_of_unknown(struct jit_process *jit, uint64_t pc, uint64_t time_ns)
{
	if (!jit->file.table || !jit_table_lags(jit->file.table))
		return 0;
	bool added;
	struct site *site = site_map_insert(&jit->sites, pc, &added);
	if (added || time_ns >= site->sampled_ns + IDLE_MIN_NS) {
		uint64_t fingerprint = fingerprint_at(jit, pc);
		bool same = fingerprint && fingerprint == site->fingerprint &&
			    site->read_ns < site->sampled_ns + LATE_NS;
		if (!added && !same)
			site->layer = (site->layer + 1) % UNKNOWN_LAYERS;
		site->fingerprint = fingerprint;
		site->read_ns = clock_now_ns();
	}
	site->sampled_ns = time_ns;
	return site->layer;
}

static uint32_t intern_unknown(struct jit_process *jit, uint64_t pc, bool is_return,
			       uint64_t time_ns)
{
	bool added;
	uint32_t layer = layer_of_unknown(jit, pc, time_ns);
	uint32_t frame = intern_frame(jit, offset_of(layer, pc), is_return, NULL);
	struct waiting_frame *waiting = waiting_map_insert(&jit->waiting, frame, &added);
	if (added)
		*waiting = (struct waiting_frame){ pc - is_return, time_ns, .layer = layer };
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
			table ? jit_table_find(table, frame->address, middle_ns) : NULL;
		if (!code) {
			unnamed += frame->hits;
			continue;
		}
		if (frame->named_as != code->id + 1)
			name_frame(jit, entry->key, code, frame->layer, frame->address);
		frame->named_as = code->id + 1;
		if (!jit_table_lags(table))
			vector_push(&settled, entry->key);
	}
	vector_for_each(frame, &settled)
		waiting_map_remove(&jit->waiting, *frame);
	return unnamed;
}

void jits_flush(struct jits *jits)
{
	vector_for_each(jit, &jits->processes)
		if (*jit)
			name_waiting(*jit, jits->event_ns, false);
}

void jits_rotate(struct jits *jits)
{
	vector_for_each(jit, &jits->processes) {
		if (!*jit)
			continue;
		(*jit)->object = 0;
		index_map_clear(&(*jit)->stored);
		site_map_clear(&(*jit)->sites);
		waiting_map_clear(&(*jit)->waiting);
	}
}

void jits_end_process(struct jits *jits, struct process *process)
{
	struct jit_process *jit = numbered(jits, process->jit.own);
	uint64_t unnamed = jit ? name_waiting(jit, jits->event_ns, true) : 0;
	jit_advice_add(&jits->advice, process, jit && jit->file.table, unnamed);
	if (jit)
		jit_process_destroy(TAKE(jits->processes.items[process->jit.own - 1]));
	process->jit = (struct process_jit){ 0 };
}
