/* The summary's account of which command cost what, and of memory. */
#include <inttypes.h>

#include "analysis/summary/parts.h"
#include "runtime/runtime.h"

/* Growth counts if it is this large, lasts this long, and shows in each of these parts of a life.
 */
#define GROWTH_MIN_BYTES (UINT64_C(16) << 20)
#define GROWTH_MIN_NS NS_PER_S
#define GROWTH_PARTS 5

static uint32_t command_name(const struct profile_thread *process)
{
	return process->public_command ?: process->name;
}

static int compare_commands(const void *left, const void *right)
{
	const struct command_row *a = left, *b = right;
	return COMPARE(b->running_ns, a->running_ns) ?: COMPARE(a->name, b->name);
}

void summary_add_commands(struct summary *summary)
{
	const struct profile *profile = summary->query->profile;
	const struct profile_thread *threads = profile->threads.items;
	AUTO(index_map_deinit) struct index_map rows = { 0 };
	for (uint32_t i = 1; i < profile->threads.count; i++) {
		const struct thread_totals *totals = &summary->totals.of_thread[i];
		if (!totals->seen || (threads[i].flags & THREAD_IDLE))
			continue;
		uint32_t name = command_name(&threads[threads[i].process]);
		uint32_t *index = index_map_insert(&rows, name, NULL);
		if (!*index) {
			vector_push(&summary->commands, { name });
			*index = (uint32_t)summary->commands.count;
		}
		struct command_row *row = &summary->commands.items[*index - 1];
		row->running_ns += totals->ns[STATE_RUNNING];
		if (threads[i].process == i) {
			row->processes++;
			row->longest_ns = MAX(row->longest_ns,
					      elapsed_ns(threads[i].start_ns, threads[i].end_ns));
		}
	}
	vector_for_each(memory, &profile->memory) {
		const uint32_t *index =
			index_map_find(&rows, command_name(&threads[memory->process]));
		struct command_row *row = index ? &summary->commands.items[*index - 1] : NULL;
		if (row)
			row->peak_bytes = MAX(row->peak_bytes, memory->peak_bytes);
	}
	vector_sort(&summary->commands, compare_commands);
}

/* A process's anonymous memory as it was first read, and at the end of each part of its life. */
struct growth {
	uint64_t bytes[GROWTH_PARTS + 1];
};

DEFINE_MAP(growth_map, uint32_t, struct growth);

static uint64_t steady_growth(const struct growth *growth)
{
	uint64_t all = elapsed_ns(growth->bytes[0], growth->bytes[GROWTH_PARTS]);
	for (int part = 0; part < GROWTH_PARTS; part++)
		if (elapsed_ns(growth->bytes[part], growth->bytes[part + 1]) <
		    all / GROWTH_PARTS / 4)
			return 0;
	return all >= GROWTH_MIN_BYTES && all >= growth->bytes[0] / 4 ? all : 0;
}

bool check_memory_growth(struct summary *summary, struct buffer *text)
{
	const struct profile *profile = summary->query->profile;
	AUTO(growth_map_deinit) struct growth_map growths = { 0 };
	vector_for_each(memory, &profile->memory) {
		const struct profile_thread *process = &profile->threads.items[memory->process];
		uint64_t life_ns = elapsed_ns(process->start_ns, process->end_ns),
			 age_ns = elapsed_ns(process->start_ns, memory->time_ns);
		/* A compiler grows until it is done, and that is no news about a build. */
		bool is_lasting =
			life_ns >= GROWTH_MIN_NS && life_ns >= profile->recording.end_ns / 10 * 9;
		if (!is_lasting || !query_has_thread(summary->query, memory->process))
			continue;
		bool added;
		struct growth *growth = growth_map_insert(&growths, memory->process, &added);
		for (uint64_t part =
			     added ? 0 : MIN(age_ns / (life_ns / GROWTH_PARTS) + 1, GROWTH_PARTS);
		     part <= GROWTH_PARTS; part++)
			growth->bytes[part] = MAX(memory->anonymous_bytes,
						  part == GROWTH_PARTS ? growth->bytes[part] : 0);
	}
	const struct growth_map_entry *most = NULL;
	map_for_each(growth_map, entry, &growths)
		if (steady_growth(&entry->value) > (most ? steady_growth(&most->value) : 0))
			most = entry;
	const char *advice = summary->heap.is_known ? " See: hotwait report --view peak" :
						      " To see where it goes, record with --heap.";
	vector_for_each(function, &summary->query->functions)
		if (function->runtime && function->runtime->own_heap && !summary->heap.is_known)
			advice =
				" --heap shows where native memory goes, but not a runtime's own objects.";
	if (most && !summary->heap.leak.bytes)
		buffer_printf(text,
			      "The memory of %s (pid %" PRIu32
			      ") grew throughout, from %s to %s.%s",
			      profile_string(profile, profile->threads.items[most->key].name),
			      profile->threads.items[most->key].pid,
			      format_size(most->value.bytes[0]).text,
			      format_size(most->value.bytes[GROWTH_PARTS]).text, advice);
	return true;
}
