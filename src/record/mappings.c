#include "record/mappings.h"

#include "base/clock.h"

/* A copy is compared with its original in this many places. */
#define PROBES 8
#define PROBE_SIZE 256
#define SEARCH_INTERVAL_MIN_NS (10 * NS_PER_MS)
#define SEARCH_INTERVAL_MAX_NS NS_PER_S

/* A binary of which a new mapping may be a part. */
struct original {
	struct object *object;
	uint64_t bias;
	bool is_loaded; /* for certain; there is no record of a library's unloading */
};

/* Whether the memory holds the code of `segment`. It may be gone, or not filled in yet. */
static bool holds_copy(const struct host *host, uint32_t pid, const struct original *original,
		       const struct binary_segment *segment, uint64_t start, uint64_t end)
{
	static const uint8_t zeros[PROBE_SIZE];
	unsigned int same = 0, different = 0;
	for (unsigned int i = 0; i < PROBES && host->read_memory; i++) {
		uint64_t address = start + (end - start) / PROBES * i;
		size_t size = (size_t)MIN(PROBE_SIZE, end - address);
		uint8_t bytes[PROBE_SIZE];
		if (host->read_memory(host->context, pid, address, size, bytes) != size ||
		    memcmp(bytes, zeros, size) == 0)
			continue;
		const uint8_t *linked =
			segment->data + (address - original->bias - segment->address);
		++*(memcmp(bytes, linked, size) == 0 ? &same : &different);
	}
	/* A debugger's breakpoints, or a program's own patches, change a few bytes. */
	return same || different ? same > different : original->is_loaded;
}

/* Gives `original` the part of `map` that is a copy of its code, and says if there was any. */
static bool restore(const struct host *host, struct process *process, const struct raw_map *map,
		    const struct original *original)
{
	const struct binary *binary = original->object->binary;
	if (map->build_id.size && !build_id_equal(&map->build_id, &binary->build_id))
		return false;
	vector_for_each(segment, &binary->segments) {
		uint64_t first = original->bias + segment->address;
		uint64_t start = MAX(first, map->start);
		uint64_t end = MIN(first + segment->file_size, map->start + map->size);
		if (!segment->executable || !segment->data || start >= end ||
		    end - first > segment->file_size ||
		    !holds_copy(host, process->pid, original, segment, start, end))
			continue;
		struct raw_map part = { start, end - start,
					segment->file_offset + (start - first) };
		return space_add(&process->space, &part, original->object);
	}
	return false;
}

DEFINE_VECTOR(originals, struct original);

/* The binaries that were mapped where `map` now is, or that end where it begins. */
static void find_replaced(const struct space *space, const struct raw_map *map,
			  struct originals *out)
{
	const struct mapping *end = space->mappings.items + space->mappings.count;
	for (const struct mapping *mapping = space_first_above(space, map->start - 1);
	     mapping && mapping < end && mapping->start <= map->start + map->size; mapping++)
		if (mapping->object->binary)
			vector_push(out, { mapping->object, mapping->bias,
					   mapping->object->binary->is_executable });
}

/* Where all of a binary's code was replaced before we looked, only its data still show it. */
static void find_around(struct objects *objects, uint32_t pid, const struct raw_map *neighbour,
			struct originals *out)
{
	struct object *object = neighbour ? objects_find(objects, pid, neighbour) : NULL;
	if (!object || !object->binary)
		return;
	uint64_t file_start = neighbour->start - neighbour->file_offset;
	vector_for_each(segment, &object->binary->segments)
		if (!segment->executable &&
		    neighbour->file_offset + neighbour->size > segment->file_offset &&
		    neighbour->file_offset < segment->file_offset + segment->file_size)
			vector_push(out, { object,
					   file_start - (segment->address - segment->file_offset),
					   .is_loaded = !neighbour->file_offset });
}

void mappings_add(struct objects *objects, struct jits *jits, struct process *process,
		  const struct raw_map *map)
{
	struct object *object = objects_find(objects, process->pid, map);
	/*
	 * To run from huge pages, a program copies its code to anonymous memory or to a file, and
	 * maps that over the original. Such a file may begin with an ELF header, and then be cut
	 * off.
	 */
	AUTO(vector_deinit) struct originals originals = { 0 };
	if (object->kind != OBJECT_VDSO && (!object->binary || object->binary->is_partial)) {
		find_replaced(&process->space, map, &originals);
		find_around(objects, process->pid, map->file_before, &originals);
		find_around(objects, process->pid, map->file_after, &originals);
	}
	struct mapping *added = space_add(&process->space, map, object);
	if (!added)
		return;
	jits_add_mapping(jits, process, added, map->path);
	vector_for_each(original, &originals)
		if (original->object != object &&
		    restore(objects->options->host, process, map, original))
			break;
}

static bool has_binary_within(const struct space *space, uint64_t start, uint64_t end)
{
	const struct mapping *last = space->mappings.items + space->mappings.count;
	for (const struct mapping *mapping = space_first_above(space, start);
	     mapping && mapping < last && mapping->start < end; mapping++)
		if (mapping->object->binary)
			return true;
	return false;
}

static bool is_generated(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);
	return mapping && mapping->object->kind == OBJECT_JIT;
}

static bool add_generated(struct objects *objects, struct process *process, uint64_t start,
			  uint64_t size)
{
	struct space *space = &process->space;
	if ((is_generated(space, start) && is_generated(space, start + size - 1)) ||
	    has_binary_within(space, start, start + size))
		return false;
	struct raw_map map = { start, size, .path = "//anon" };
	return space_add(space, &map, objects_find(objects, process->pid, &map));
}

void mappings_add_listed(struct objects *objects, struct jits *jits, struct process *process)
{
	/* What lies in no mapping may be no machine code: node lists its bytecode too. */
	for (const struct jit_code *code; (code = jits_next_listed(jits, process));)
		if (space_find(&process->space, code->address))
			add_generated(objects, process, code->address, code->size);
}

struct search {
	struct objects *objects;
	struct process *process;
	bool found;
};

static void add_if_anonymous(void *context, const struct raw_map *map)
{
	struct search *search = context;
	if (object_is_anonymous(map))
		search->found |=
			add_generated(search->objects, search->process, map->start, map->size);
}

bool mappings_add_moved(struct objects *objects, struct jits *jits, struct process *process,
			uint64_t pc)
{
	const struct host *host = objects->options->host;
	struct space *space = &process->space;
	if (!jits_generates(jits, process))
		return false;
	const struct jit_code *code = space_find(space, pc) ? NULL : jits_find(jits, process, pc);
	if (code && add_generated(objects, process, code->address, code->size))
		return true;
	if (!host->visit_mappings ||
	    jits->event_ns < space->searched_ns + space->search_interval_ns)
		return false;
	struct search search = { objects, process };
	host->visit_mappings(host->context, process->pid, add_if_anonymous, &search);
	space->searched_ns = jits->event_ns;
	space->search_interval_ns =
		search.found ? 0 :
			       MIN(2 * space->search_interval_ns + SEARCH_INTERVAL_MIN_NS,
				   SEARCH_INTERVAL_MAX_NS);
	return search.found;
}

void mappings_write(struct profile_writer *writer, const struct thread *thread,
		    const struct raw_map *map, uint64_t time_ns)
{
	/* Only files have offsets to turn back, and live sources tell of a mapping many times. */
	if (!(profile_writer_recording(writer)->flags & RECORDING_IMPORTED)) {
		const struct mapping *known =
			thread ? space_find(&thread->process->space, map->start) : NULL;
		if (!thread || object_is_anonymous(map) ||
		    (known && known->start == map->start && known->end == map->start + map->size &&
		     known->object->row.path == profile_intern_string(writer, map->path)))
			return;
	}
	profile_add_mapping(writer,
			    &(struct profile_mapping){ time_ns, map->start, map->size,
						       map->file_offset, map->device, map->inode,
						       map->generation, thread ? thread->index : 0,
						       profile_intern_string(writer, map->path) });
}
