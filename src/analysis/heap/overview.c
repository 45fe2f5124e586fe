#include "analysis/heap/overview.h"

#include <ctype.h>

#include "analysis/query/heap.h"

struct site_sum {
	struct call call;
	uint32_t caller;
	uint64_t call_bytes; /* of the heaviest stack, which gives the line */
	uint64_t bytes;
	double variance;
};

static struct heap_amount amount_of(const struct query *query, uint64_t bytes, double variance)
{
	return (struct heap_amount){ bytes, whole_part(heap_view_margin(query->heap, (double)bytes,
									variance)) };
}

static int compare_sums(const void *left, const void *right)
{
	const struct site_sum *a = left, *b = right;
	return COMPARE(b->bytes, a->bytes)			   ?:
		       COMPARE(a->call.function, b->call.function) ?:
								     COMPARE(a->caller, b->caller);
}

/* As zmalloc_usable and sqlite3Malloc are, but not preallocate. */
static bool is_wrapper(const struct function *function)
{
	static const char *const words[] = { "malloc", "calloc", "realloc", "strdup" };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		const char *found = strcasestr(function->plain_name, words[i]);
		if (found && !islower((unsigned char)found[strlen(words[i])]))
			return true;
	}
	return false;
}

/* A site such as xmalloc() says nothing without the first function above it that is no wrapper. */
static uint32_t caller_of_wrapper(const struct function_table *functions, uint32_t stack,
				  uint32_t site)
{
	uint32_t caller = 0;
	if (!is_wrapper(&functions->items[site]))
		return caller;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(functions, stack, &calls);
	for (size_t i = 0; i < calls.count && calls.items[i].function != site; i++) {
		const struct function *function = &functions->items[calls.items[i].function];
		if (function->named && !function->stripped && !function_is_runtime(function) &&
		    !is_wrapper(function))
			caller = calls.items[i].function;
	}
	return caller;
}

static struct heap_view_overview overview_of_view(const struct query *query)
{
	struct heap_view_overview view = { 0 };
	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ 0 }, &groups);
	AUTO(vector_deinit) VECTOR(struct site_sum) sums = { 0 };
	vector_reserve(&sums, HEAP_SITES);
	AUTO(index_map_deinit) struct index_map indexes = { 0 };
	double variance = 0;
	vector_for_each(group, &groups) {
		struct call call = stack_site(&query->functions, group->stack);
		uint32_t caller = caller_of_wrapper(&query->functions, group->stack, call.function);
		bool added;
		uint32_t *index =
			index_map_insert(&indexes, key_pair(call.function, caller), &added);
		if (added) {
			*index = (uint32_t)sums.count;
			vector_push(&sums, { call, caller });
		}
		struct site_sum *sum = &sums.items[*index];
		if (group->weight > sum->call_bytes) {
			sum->call = call;
			sum->call_bytes = group->weight;
		}
		sum->bytes += group->weight;
		sum->variance += group->blocks.variance;
		variance += group->blocks.variance;
		view.unseen_bytes += group->filler ? group->weight : 0;
	}
	view.total = amount_of(query, groups.weight - view.unseen_bytes, variance);
	vector_sort(&sums, compare_sums);
	for (size_t i = 0; i < MIN(sums.count, HEAP_SITES); i++) {
		const struct site_sum *sum = &sums.items[i];
		view.sites[i] = (struct heap_site){ sum->call, sum->caller,
						    amount_of(query, sum->bytes, sum->variance) };
	}
	return view;
}

struct heap_overview heap_overview_of(const struct query *any)
{
	struct heap_overview overview = { 0 };
	struct query_filter filter = any->filter;
	for (filter.view = VIEW_ALLOCATED; filter.view < VIEW_COUNT; filter.view++) {
		AUTO(query_release) struct query *query = NULL;
		if (!(any->profile->recording.flags & RECORDING_HEAP) ||
		    error_discard(query_create(any->profile, &filter, &query)))
			return overview;
		overview.views[filter.view - VIEW_ALLOCATED] = overview_of_view(query);
		if (filter.view == VIEW_PEAK)
			overview.peak_ns = heap_view_peak_ns(query->heap);
		if (filter.view == VIEW_LEAKED)
			overview.leak = heap_leak_find(
				query, overview.views[VIEW_PEAK - VIEW_ALLOCATED].total.bytes);
	}
	overview.is_known = true;
	return overview;
}
