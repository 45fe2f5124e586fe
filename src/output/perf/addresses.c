#include "output/perf/addresses.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/text.h"

/* How many forks and mappings to look back through. */
#define STEPS_MAX 4096

void addresses_deinit(struct addresses *addresses)
{
	index_map_deinit(&addresses->latest);
	vector_deinit(&addresses->earlier);
}

const struct profile_mapping *addresses_advance(struct addresses *addresses, uint64_t time_ns)
{
	const struct profile *profile = addresses->profile;
	size_t index = addresses->earlier.count;
	if (index == profile->mappings.count || profile->mappings.items[index].time_ns > time_ns)
		return NULL;
	const struct profile_mapping *mapping = &profile->mappings.items[index];
	uint32_t process = profile->threads.items[mapping->thread].process;
	uint32_t *latest =
		index_map_insert(&addresses->latest, key_pair(process, mapping->path), NULL);
	vector_push(&addresses->earlier, *latest);
	*latest = (uint32_t)index + 1;
	return mapping;
}

uint64_t addresses_find(const struct addresses *addresses, uint32_t thread, uint32_t frame)
{
	const struct profile *profile = addresses->profile;
	const struct profile_thread *threads = profile->threads.items;
	uint64_t offset = profile->frames.items[frame].offset, until_ns = UINT64_MAX;
	const struct profile_object *object =
		&profile->objects.items[profile->frames.items[frame].object];
	if (object->kind != OBJECT_FILE && object->kind != OBJECT_VDSO)
		return offset;
	/* A process has the mappings that its parent had at the fork. */
	for (int steps = 0; thread && steps < STEPS_MAX; steps++) {
		uint32_t process = threads[thread].process;
		const uint32_t *next = index_map_find(
			&addresses->latest, key_pair(process, object->path ?: object->name));
		for (; next && *next && steps < STEPS_MAX; steps++) {
			const struct profile_mapping *mapping = &profile->mappings.items[*next - 1];
			if (mapping->time_ns <= until_ns &&
			    offset - mapping->file_offset < mapping->size)
				return mapping->start + (offset - mapping->file_offset);
			next = &addresses->earlier.items[*next - 1];
		}
		until_ns = threads[process].start_ns;
		thread = threads[process].parent;
	}
	return offset;
}

void mapping_append(struct buffer *out, const struct profile *profile,
		    const struct profile_mapping *mapping)
{
	const struct profile_thread *thread = &profile->threads.items[mapping->thread];
	if (mapping->thread)
		buffer_printf(out, "PERF_RECORD_MMAP2 %" PRIu32 "/%" PRIu32, thread->pid,
			      thread->tid);
	else
		buffer_append_text(out, "PERF_RECORD_MMAP -1/0");
	buffer_printf(out, ": [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mapping->start,
		      mapping->size, mapping->file_offset);
	if (mapping->thread)
		buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64 "]: r-xp ",
			      major(mapping->device), minor(mapping->device), mapping->inode,
			      mapping->generation);
	else
		buffer_append_text(out, "]: x ");
	text_append_printable(out, profile_string(profile, mapping->path));
}
