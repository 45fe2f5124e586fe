#include "analysis/waits/path_names.h"

#include "analysis/query/dimension.h"
#include "base/clock.h"

/* A stretch between waits that is shorter than this has no room for one that was missed. */
#define SHORT_STEP_NS (200 * NS_PER_US)

static int compare_time(const void *key, const void *item)
{
	const uint64_t *time_ns = key;
	const struct path_step *step = item;
	return *time_ns < step->start_ns ? -1 : *time_ns - step->start_ns >= step->duration_ns;
}

static void name_functions(const struct query *query, struct path *path)
{
	AUTO(index_map_deinit) struct index_map counts = { 0 };
	AUTO(mem_free) uint32_t *most = mem_alloc(path->count, sizeof(*most));
	AUTO(mem_free) uint32_t *all = mem_alloc(path->count, sizeof(*all));
	AUTO(mem_free) uint64_t *sampled_ns = mem_alloc(path->count, sizeof(*sampled_ns));
	/* For each thread, the time of waits that are written where another was. */
	AUTO(mem_free) uint64_t *misplaced_ns =
		mem_alloc(query->profile->threads.count, sizeof(*misplaced_ns));
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		if (sample->state != STATE_RUNNING)
			misplaced_ns[sample->thread] +=
				elapsed_ns(sample->duration_ns, sample->weight);
		if (sample->state != STATE_RUNNING || (sample->flags & SAMPLE_FILLER))
			continue;
		struct path_step *step = bsearch(&sample->time_ns, path->items, path->count,
						 sizeof(*step), compare_time);
		if (!step || step->thread != sample->thread || step->state != STATE_RUNNING)
			continue;
		uint32_t index = (uint32_t)(step - path->items);
		uint32_t function = stack_site(&query->functions, sample->stack).function;
		uint32_t count = ++*index_map_insert(&counts, key_pair(index, function), NULL);
		all[index]++;
		sampled_ns[index] += sample->weight;
		if (count > most[index]) {
			most[index] = count;
			step->function = function;
		}
	}
	bool may_lack_waits = query->profile->recording.flags & RECORDING_POLLED_WAITS;
	bool sees_wakers = query->profile->recording.flags & RECORDING_WAKERS;
	for (size_t i = 0; i < path->count; i++) {
		struct path_step *step = &path->items[i];
		if (all[i] && most[i] <= all[i] / 2)
			step->function = FUNCTION_UNKNOWN;
		if (step->state != STATE_RUNNING)
			continue;
		/* One sample may fall in however short a run. */
		uint64_t shown_ns = sampled_ns[i] - sampled_ns[i] / MAX(all[i], 1);
		step->approximate |= misplaced_ns[step->thread] > SHORT_STEP_NS &&
				     shown_ns + SHORT_STEP_NS < step->duration_ns && !sees_wakers;
		step->approximate |=
			may_lack_waits && sampled_ns[i] + SHORT_STEP_NS < step->duration_ns / 4 * 3;
	}
}

/* Walks each thread's renames, which `next` chains, to the one that holds at a moment. */
struct history {
	const struct profile_rename *renames;
	uint32_t *current; /* for each thread: an index + 1, or 0 */
	uint32_t *next; /* likewise, for each rename */
};

static void history_init(struct history *history, const struct profile *profile)
{
	history->renames = profile->renames.items;
	history->current = mem_alloc(profile->threads.count, sizeof(uint32_t));
	history->next = mem_alloc(profile->renames.count, sizeof(uint32_t));
	for (uint32_t i = (uint32_t)profile->renames.count; i > 0; i--) {
		uint32_t *first = &history->current[history->renames[i - 1].thread];
		history->next[i - 1] = *first;
		*first = i;
	}
}

static void history_deinit(struct history *history)
{
	free(history->current);
	free(history->next);
}

/* Times must not go back. A command line is read a moment after its exec, so it counts early. */
static const struct profile_rename *history_at(struct history *history, uint32_t thread,
					       uint64_t time_ns)
{
	uint32_t *current = &history->current[thread];
	while (*current) {
		const struct profile_rename *rename = &history->renames[*current - 1];
		uint32_t next = history->next[*current - 1];
		const struct profile_rename *later = next ? &history->renames[next - 1] : NULL;
		if (!later ||
		    (later->time_ns > time_ns && (rename->command || later->name != rename->name)))
			return rename;
		*current = next;
	}
	return NULL;
}

void path_name_steps(const struct query *query, struct path *path)
{
	if (!path->count)
		return;
	const struct profile *profile = query->profile;
	AUTO(history_deinit) struct history history;
	history_init(&history, profile);
	vector_for_each(step, path) {
		const struct profile_thread *thread = &profile->threads.items[step->thread];
		uint64_t middle_ns = step->start_ns + step->duration_ns / 2;
		const struct profile_rename *own = history_at(&history, step->thread, middle_ns);
		const struct profile_rename *process =
			history_at(&history, thread->process, middle_ns);
		step->comm = own ? own->name : thread->name;
		step->command = (process ? process->command : thread->command) ?: step->comm;
	}
	name_functions(query, path);
}

bool path_step_label(const struct query *query, const struct path_step *step, enum label_key key,
		     struct buffer *out)
{
	return group_label(
		query,
		&(struct group){ .labels = step->labels, .lock = step->lock, .state = step->state },
		key, out);
}
