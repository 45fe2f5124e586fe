/* --max-stack. The shortened stacks are added to the tree, and the reader gives samples those. */
#include "base/map.h"
#include "profile/profile.h"

static uint32_t child_of(struct profile *profile, struct index_map *children, uint32_t parent,
			 uint32_t frame)
{
	uint32_t *child = index_map_insert(children, key_pair(parent, frame), NULL);
	if (!*child) {
		*child = (uint32_t)profile->stacks.count;
		uint16_t depth = profile->stacks.items[parent].depth + 1;
		vector_push(&profile->stacks, { parent, frame, depth, STACK_NOT_WALKED });
	}
	return *child;
}

void profile_limit_depth(struct profile *profile, uint64_t depth)
{
	/* Only the stacks that samples end in: each takes `depth` steps. */
	AUTO(vector_deinit) struct id_list cut = { 0 };
	vector_resize(&cut, profile->stacks.count);
	AUTO(index_map_deinit) struct index_map children = { 0 };
	AUTO(vector_deinit) struct id_list frames = { 0 };
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		uint32_t stack = sample->stack;
		if (profile->stacks.items[stack].depth <= depth)
			cut.items[stack] = stack;
		if (cut.items[stack] || !stack)
			continue;
		for (; frames.count < depth; stack = profile->stacks.items[stack].parent)
			vector_push(&frames, profile->stacks.items[stack].frame);
		for (stack = STACK_NOT_WALKED; frames.count;)
			stack = child_of(profile, &children, stack, frames.items[--frames.count]);
		cut.items[sample->stack] = stack;
	}
	profile->cut_stacks = cut;
	cut = (struct id_list){ 0 };
}
