/* Adds up the samples that are alike: the one pass after which work follows distinct stacks. */
#include "analysis/query/heap.h"

/* All that tells groups apart but the stack. It seldom changes from one sample to the next. */
struct group_key {
	uint64_t comm_thread, cpu_labels, lock, kind;
};

DEFINE_MAP(key_map, struct group_key, uint32_t);

/* The group that a stack was last seen in. Ids count from 1, so a zeroed one is none. */
struct latest {
	uint32_t key, group;
};

struct gathering {
	const struct profile *profile;
	struct grouping by;
	bool by_stack;
	struct group_list *groups;
	struct key_map keys;
	struct group_key last_key;
	uint32_t last_key_id;
	struct latest *latest; /* for each stack */
	bool *shared; /* for each stack: it has several groups, and they are all in `others` */
	struct index_map others; /* by key and stack */
};

static uint32_t stack_of(const struct gathering *gathering, const struct sample *sample)
{
	return gathering->by_stack ? sample->stack : 0;
}

static ALWAYS_INLINE struct group group_of(const struct gathering *gathering,
					   const struct sample *sample)
{
	const struct grouping *by = &gathering->by;
	bool by_thread = by->thread || (by->blocked_thread && sample->state == STATE_BLOCKED);
	bool by_labels = by->labels || (by->wait_labels && sample->state != STATE_RUNNING);
	return (struct group){
		.stack = stack_of(gathering, sample),
		.comm = by->comm ? sample->comm : 0,
		.thread = by_thread ? sample->thread : 0,
		.cpu = by->cpu ? sample->cpu : 0,
		.labels = by_labels ? sample->labels : 0,
		.lock = by->lock ? sample->lock : 0,
		.event = sample->event,
		.state = sample->state,
		.reason = sample->reason,
		.idle = gathering->profile->threads.items[sample->thread].flags & THREAD_IDLE,
		.filler = sample->flags & SAMPLE_FILLER,
	};
}

static uint32_t key_id(struct gathering *gathering, const struct sample *sample)
{
	struct group group = group_of(gathering, sample);
	struct group_key key = {
		key_pair(group.comm, group.thread),
		key_pair(group.cpu, group.labels),
		group.lock,
		key_pair((uint32_t)group.event << 16 | group.state << 8 | group.reason,
			 (uint32_t)group.idle << 16 | group.filler),
	};
	const struct group_key *last = &gathering->last_key;
	if (gathering->last_key_id && key.comm_thread == last->comm_thread &&
	    key.cpu_labels == last->cpu_labels && key.lock == last->lock && key.kind == last->kind)
		return gathering->last_key_id;

	uint32_t *id = key_map_insert(&gathering->keys, key, NULL);
	if (!*id)
		*id = (uint32_t)key_map_count(&gathering->keys);
	gathering->last_key = key;
	return gathering->last_key_id = *id;
}

static uint32_t add_group(struct gathering *gathering, const struct sample *sample)
{
	vector_push(gathering->groups, group_of(gathering, sample));
	return (uint32_t)gathering->groups->count;
}

static uint32_t other_group(struct gathering *gathering, const struct sample *sample, uint32_t key)
{
	uint32_t stack = stack_of(gathering, sample);
	struct latest latest = gathering->latest[stack];
	if (!gathering->shared[stack])
		*index_map_insert(&gathering->others, key_pair(latest.key, stack), NULL) =
			latest.group;
	gathering->shared[stack] = true;
	uint32_t *group = index_map_insert(&gathering->others, key_pair(key, stack), NULL);
	if (!*group)
		*group = add_group(gathering, sample);
	return *group;
}

static void count_wait(struct wait_count *count, const struct sample *wait)
{
	count->longest_ns = MAX(count->longest_ns, wait->earlier_ns + wait->duration_ns);
	/* Time of which no wait was seen has no length, or a token one. */
	if (!wait->earlier_ns && wait->duration_ns > 1)
		*(wait->state == STATE_BLOCKED ? &count->blocked : &count->runnable) +=
			(double)wait->weight / (double)wait->duration_ns;
}

static void gathering_add(struct gathering *gathering, const struct sample *sample)
{
	uint32_t key = key_id(gathering, sample);
	struct latest *latest = &gathering->latest[stack_of(gathering, sample)];
	if (latest->key != key) {
		latest->group = latest->group ? other_group(gathering, sample, key) :
						add_group(gathering, sample);
		latest->key = key;
	}
	struct group *group = &gathering->groups->items[latest->group - 1];
	group->weight += sample->weight;
	group->samples += !(sample->flags & SAMPLE_FILLER);
	if (sample->state != STATE_RUNNING)
		count_wait(&group->waits, sample);
	if (sample->flags & SAMPLE_HEAP) {
		group->blocks.count += heap_sample_blocks(sample);
		group->blocks.variance += heap_sample_variance(sample);
	}
}

static void quality_add(struct sample_quality *quality, const struct sample *sample)
{
	double weight = (double)sample->weight;
	double unplaced = sample->flags & SAMPLE_UNPLACED ? weight : 0;
	quality->all += weight;
	if (sample->flags & SAMPLE_FILLER) {
		quality->unsampled += unplaced;
		return;
	}
	quality->biased += unplaced;
	quality->weight += weight;
	quality->squares += weight * weight;
}

static void gathering_init(struct gathering *gathering, const struct profile *profile,
			   struct grouping by, bool by_stack, struct group_list *out)
{
	size_t stack_count = by_stack ? profile->stacks.count : 1;
	*out = (struct group_list){ 0 };
	*gathering = (struct gathering){
		.profile = profile,
		.by = by,
		.by_stack = by_stack,
		.groups = out,
		.latest = mem_alloc(stack_count, sizeof(*gathering->latest)),
		.shared = mem_alloc(stack_count, sizeof(*gathering->shared)),
	};
}

static void gathering_finish(struct gathering *gathering)
{
	vector_for_each(group, gathering->groups) {
		gathering->groups->weight += group->weight;
		gathering->groups->samples += group->samples;
	}
	free(gathering->latest);
	free(gathering->shared);
	key_map_deinit(&gathering->keys);
	index_map_deinit(&gathering->others);
}

void query_gather_with_threads(const struct query *query, struct grouping by,
			       struct group_list *out, struct group_list *threads)
{
	struct gathering by_stack, by_thread;
	gathering_init(&by_stack, query->profile, by, true, out);
	if (threads)
		gathering_init(&by_thread, query->profile, (struct grouping){ .thread = true },
			       false, threads);

	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	reader.any_code = by.any_code;
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		gathering_add(&by_stack, sample);
		if (sample->state == STATE_RUNNING && sample->event == query->event &&
		    !(query->profile->threads.items[sample->thread].flags & THREAD_IDLE))
			quality_add(&out->quality, sample);
		if (threads)
			gathering_add(&by_thread, sample);
	}
	gathering_finish(&by_stack);
	if (threads)
		gathering_finish(&by_thread);
}

void query_gather(const struct query *query, struct grouping by, struct group_list *out)
{
	query_gather_with_threads(query, by, out, NULL);
}
