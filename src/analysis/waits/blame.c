#include "analysis/waits/blame.h"

#include <inttypes.h>

#include "analysis/query/ballot.h"
#include "analysis/query/totals.h"

/* A function with less than this share is not worth a name, nor a count among "others". */
#define LEAST_SHARE 0.05
/* The callers that differ are sought no further out than this. */
#define CALLERS_MAX 8

/* The program's own functions on a stack, innermost first. Zeros follow the last. */
struct chain {
	uint32_t functions[CALLERS_MAX];
	uint64_t ns;
};

DEFINE_VECTOR(chains, struct chain);

static struct chain chain_of(const struct function_table *functions, const struct lock_stack *stack,
			     enum blame_role role, struct call_list *calls)
{
	struct chain chain = { .ns = stack->ns };
	stack_calls(functions, stack->stack, calls);
	size_t count = 0;
	uint32_t first_frame = 0;
	for (size_t i = calls->count; i-- > 0 && count < CALLERS_MAX;) {
		const struct call *call = &calls->items[i];
		if (!call->function || function_is_runtime(&functions->items[call->function]))
			continue;
		/* Small helpers are inlined into the function that took the lock. */
		if (role == BLAME_HOLDERS && count == 1 && call->frame == first_frame &&
		    calls->items[i + 1].inlined)
			count = 0;
		first_frame = count ? first_frame : call->frame;
		chain.functions[count++] = call->function;
	}
	return chain;
}

/* Names the functions that the chains have at one level. Returns how many are worth it. */
static uint32_t name_level(const struct chains *chains, size_t level, uint32_t names[BLAME_NAMES])
{
	AUTO(ballot_deinit) struct ballot ballot = { 0 };
	vector_for_each(chain, chains)
		if (chain->functions[level])
			ballot_vote(&ballot, chain->functions[level], chain->ns);
	uint32_t count = 0;
	uint64_t second_ns = 0;
	names[0] = (uint32_t)ballot.winner;
	map_for_each(weight_map, entry, &ballot.votes) {
		/* Where many share alike, each is small and none is noise. */
		if (share_of(entry->value, ballot.most) < LEAST_SHARE)
			continue;
		count++;
		bool is_second = entry->value > second_ns ||
				 (entry->value == second_ns && entry->key < names[1]);
		if (entry->key != ballot.winner && is_second) {
			names[1] = (uint32_t)entry->key;
			second_ns = entry->value;
		}
	}
	return count;
}

static void keep_those_with(struct chains *chains, size_t level, uint32_t function)
{
	size_t kept = 0;
	vector_for_each(chain, chains)
		if (chain->functions[level] == function)
			chains->items[kept++] = *chain;
	chains->count = kept;
}

struct blame blame_find(const struct function_table *functions, const struct lock_stacks *stacks,
			enum blame_role role)
{
	AUTO(vector_deinit) struct chains chains = { 0 };
	AUTO(vector_deinit) struct call_list calls = { 0 };
	AUTO(ballot_deinit) struct ballot reasons = { 0 };
	uint64_t all_ns = 0;
	vector_for_each(stack, stacks) {
		all_ns += stack->ns;
		struct chain chain = chain_of(functions, stack, role, &calls);
		if (!chain.functions[0])
			continue;
		vector_push(&chains, chain);
		ballot_vote(&reasons, stack->reason, stack->ns);
	}
	struct blame blame = {
		.unknown_share = 1 - share_of(reasons.all, all_ns),
		.reason =
			reasons.most > all_ns / 2 ? (enum wait_reason)reasons.winner : REASON_OTHER,
	};
	blame.count = name_level(&chains, 0, blame.names);
	uint32_t names[BLAME_NAMES] = { blame.names[0] }, count = blame.count;
	for (size_t level = 1; count == 1 && level < CALLERS_MAX; level++) {
		keep_those_with(&chains, level - 1, names[0]);
		count = name_level(&chains, level, names);
	}
	if (blame.count == 1 && count > 1) {
		blame.helper = blame.names[0];
		memcpy(blame.names, names, sizeof(names));
		blame.count = count;
	}
	return blame;
}

void blame_append_names(struct buffer *out, const struct function_table *functions,
			const struct blame *blame)
{
	if (blame->helper)
		buffer_printf(out, "%s (from ", functions->items[blame->helper].name);
	buffer_append_text(out, functions->items[blame->names[0]].name);
	if (blame->count > 1)
		buffer_printf(out, "%s%s", blame->count > BLAME_NAMES ? ", " : " and ",
			      functions->items[blame->names[1]].name);
	if (blame->count > BLAME_NAMES)
		buffer_printf(out, " and %" PRIu32 " other%s", blame->count - BLAME_NAMES,
			      plural(blame->count - BLAME_NAMES));
	if (blame->helper)
		buffer_append_text(out, ")");
}
