/* Adds up the samples that are alike: the one pass after which work follows distinct stacks. */
#include "analysis/query/query.h"

/* All that tells groups apart but the stack. It seldom changes from one sample to the next. */
struct context {
	uint64_t comm_thread, cpu_region, fields_lock, kind;
};

DEFINE_MAP(context_map, struct context, uint32_t);

/* The group that a stack was last seen in. Ids count from 1, so a zeroed one is none. */
struct latest {
	uint32_t context, group;
};

struct gathering {
	const struct profile *profile;
	unsigned int flags;
	bool by_stack;
	struct group_list *groups;
	struct context_map contexts;
	struct context last_context;
	uint32_t last_context_id;
	struct latest *latest; /* for each stack */
	bool *shared; /* for each stack: it has several groups, and they are all in `others` */
	struct index_map others; /* by context and stack */
};

static uint32_t stack_of(const struct gathering *gathering, const struct sample *sample)
{
	return gathering->by_stack ? sample->stack : 0;
}

static ALWAYS_INLINE struct group group_of(const struct gathering *gathering,
					   const struct sample *sample)
{
	unsigned int flags = gathering->flags;
	if (sample->state == STATE_BLOCKED && (flags & GATHER_BLOCKED_THREAD))
		flags |= GATHER_THREAD;
	return (struct group){
		.stack = stack_of(gathering, sample),
		.comm = flags & GATHER_COMM ? sample->comm : 0,
		.thread = flags & GATHER_THREAD ? sample->thread : 0,
		.cpu = flags & GATHER_CPU ? sample->cpu : 0,
		.region = flags & GATHER_REGION ? sample->region : 0,
		.fields = flags & GATHER_FIELDS ? sample->fields : 0,
		.lock = flags & GATHER_LOCK ? sample->lock : 0,
		.event = sample->event,
		.state = sample->state,
		.reason = sample->reason,
		.idle = gathering->profile->threads.items[sample->thread].flags & THREAD_IDLE,
		.filler = sample->flags & SAMPLE_FILLER,
	};
}

static uint32_t context_id(struct gathering *gathering, const struct sample *sample)
{
	struct group group = group_of(gathering, sample);
	struct context context = {
		key_pair(group.comm, group.thread),
		key_pair(group.cpu, group.region),
		key_pair(group.fields, group.lock),
		key_pair((uint32_t)group.event << 16 | group.state << 8 | group.reason,
			 group.idle << 16 | group.filler),
	};
	const struct context *last = &gathering->last_context;
	if (gathering->last_context_id && context.comm_thread == last->comm_thread &&
	    context.cpu_region == last->cpu_region && context.fields_lock == last->fields_lock &&
	    context.kind == last->kind)
		return gathering->last_context_id;

	uint32_t *id = context_map_insert(&gathering->contexts, context, NULL);
	if (!*id)
		*id = (uint32_t)context_map_count(&gathering->contexts);
	gathering->last_context = context;
	return gathering->last_context_id = *id;
}

static uint32_t add_group(struct gathering *gathering, const struct sample *sample)
{
	vector_push(gathering->groups, group_of(gathering, sample));
	return (uint32_t)gathering->groups->count;
}

static uint32_t other_group(struct gathering *gathering, const struct sample *sample,
			    uint32_t context)
{
	uint32_t stack = stack_of(gathering, sample);
	struct latest latest = gathering->latest[stack];
	if (!gathering->shared[stack])
		*index_map_insert(&gathering->others, key_pair(latest.context, stack), NULL) =
			latest.group;
	gathering->shared[stack] = true;
	uint32_t *group = index_map_insert(&gathering->others, key_pair(context, stack), NULL);
	if (!*group)
		*group = add_group(gathering, sample);
	return *group;
}

static void gathering_add(struct gathering *gathering, const struct sample *sample)
{
	uint32_t context = context_id(gathering, sample);
	struct latest *latest = &gathering->latest[stack_of(gathering, sample)];
	if (latest->context != context) {
		latest->group = latest->group ? other_group(gathering, sample, context) :
						add_group(gathering, sample);
		latest->context = context;
	}
	struct group *group = &gathering->groups->items[latest->group - 1];
	group->weight += sample->weight;
	group->samples += !(sample->flags & SAMPLE_FILLER);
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
			   unsigned int flags, bool by_stack, struct group_list *out)
{
	size_t stack_count = by_stack ? profile->stacks.count : 1;
	*out = (struct group_list){ 0 };
	*gathering = (struct gathering){
		.profile = profile,
		.flags = flags,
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
	context_map_deinit(&gathering->contexts);
	index_map_deinit(&gathering->others);
}

void query_gather_with_threads(const struct query *query, unsigned int flags,
			       struct group_list *out, struct group_list *threads)
{
	struct gathering by_stack, by_thread;
	gathering_init(&by_stack, query->profile, flags, true, out);
	if (threads)
		gathering_init(&by_thread, query->profile, GATHER_THREAD, false, threads);

	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	reader.any_code = flags & GATHER_ANY_CODE;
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

void query_gather(const struct query *query, unsigned int flags, struct group_list *out)
{
	query_gather_with_threads(query, flags, out, NULL);
}
