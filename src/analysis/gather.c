/* Adds up the samples that are alike: the one pass after which work follows distinct stacks. */
#include "analysis/query.h"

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
	struct group_list *groups;
	struct context_map contexts;
	struct context last_context;
	uint32_t last_context_id;
	struct latest *latest; /* for each stack */
	bool *shared; /* for each stack: it has several groups, and they are all in `others` */
	struct index_map others; /* by context and stack */
};

static ALWAYS_INLINE struct group group_of(const struct gathering *gathering,
					   const struct sample *sample)
{
	unsigned int flags = gathering->flags;
	return (struct group){
		.stack = sample->stack,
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
	uint32_t stack = sample->stack;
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

static struct group *find_group(struct gathering *gathering, const struct sample *sample)
{
	uint32_t context = context_id(gathering, sample);
	struct latest *latest = &gathering->latest[sample->stack];
	if (latest->context != context) {
		latest->group = latest->group ? other_group(gathering, sample, context) :
						add_group(gathering, sample);
		latest->context = context;
	}
	return &gathering->groups->items[latest->group - 1];
}

void query_gather(const struct query *query, unsigned int flags, struct group_list *out)
{
	*out = (struct group_list){ 0 };
	size_t stack_count = query->profile->stacks.count;
	struct gathering gathering = {
		.profile = query->profile,
		.flags = flags,
		.groups = out,
		.latest = mem_alloc(stack_count, sizeof(*gathering.latest)),
		.shared = mem_alloc(stack_count, sizeof(*gathering.shared)),
	};
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	reader.any_code = flags & GATHER_ANY_CODE;

	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		struct group *group = find_group(&gathering, sample);
		bool counts = !(sample->flags & SAMPLE_FILLER);
		group->weight += sample->weight;
		group->samples += counts;
		out->weight += sample->weight;
		out->samples += counts;
	}
	free(gathering.latest);
	free(gathering.shared);
	context_map_deinit(&gathering.contexts);
	index_map_deinit(&gathering.others);
}
