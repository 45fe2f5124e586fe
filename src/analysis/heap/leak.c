#include "analysis/heap/leak.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"

/* A leak grows in half of the parts of its process's life, and in one of the last few. */
#define PARTS 8
#define LATE_PARTS 3
/* To count, a part's growth must be this share of what is left at the end. */
#define GROWTH_SHARE 0.02
#define LEAK_BYTES_MIN (1 << 20)
#define LEAK_SHARE_OF_PEAK 0.02

struct suspect_key {
	uint32_t process, function, caller;
};

struct suspect {
	struct heap_leak leak;
	double growth[PARTS];
};

DEFINE_MAP(suspect_map, struct suspect_key, struct suspect);

/* The caller tells apart what goes through one wrapper, such as xmalloc(). */
struct origin {
	struct call site;
	uint32_t caller;
};

DEFINE_MAP(origin_map, uint32_t, struct origin);

struct search {
	const struct query *query;
	struct suspect_map suspects;
	struct origin_map origins; /* by stack */
	struct call_list calls;
};

static void search_deinit(struct search *search)
{
	suspect_map_deinit(&search->suspects);
	origin_map_deinit(&search->origins);
	vector_deinit(&search->calls);
}

static const struct origin *origin_of(struct search *search, uint32_t stack)
{
	bool added;
	struct origin *origin = origin_map_insert(&search->origins, stack, &added);
	if (!added)
		return origin;
	const struct function_table *functions = &search->query->functions;
	origin->site = stack_site(functions, stack);
	stack_calls(functions, stack, &search->calls);
	uint32_t caller = FUNCTION_UNKNOWN;
	vector_for_each(call, &search->calls) {
		if (call->function == origin->site.function)
			break;
		if (!function_is_runtime(&functions->items[call->function]))
			caller = call->function;
	}
	origin->caller = caller;
	return origin;
}

static struct suspect_key key_of(struct search *search, const struct sample *sample)
{
	const struct origin *origin = origin_of(search, sample->stack);
	return (struct suspect_key){ search->query->profile->threads.items[sample->thread].process,
				     origin->site.function, origin->caller };
}

static void list_suspects(struct search *search)
{
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, search->query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		if (sample->flags & SAMPLE_FILLER)
			continue;
		struct suspect_key key = key_of(search, sample);
		struct heap_leak *leak = &suspect_map_insert(&search->suspects, key, NULL)->leak;
		leak->bytes += sample->weight;
		leak->site = origin_of(search, sample->stack)->site;
		leak->caller = key.caller;
		/* The main thread may end before its process does. */
		const struct profile_thread *threads = search->query->profile->threads.items;
		uint64_t end_ns = MAX(threads[key.process].end_ns, threads[sample->thread].end_ns);
		leak->life_ns =
			MAX(leak->life_ns, elapsed_ns(threads[key.process].start_ns, end_ns));
	}
}

static void grow(struct suspect *suspect, uint64_t age_ns, double bytes)
{
	double part = PARTS * (double)age_ns / (double)MAX(suspect->leak.life_ns, 1);
	suspect->growth[MIN(whole_part(part), PARTS - 1)] += bytes;
}

/* Blocks that were freed count too: a cache of steady size is left with young ones alone. */
static void measure_growth(struct search *search)
{
	const struct profile *profile = search->query->profile;
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		if ((sample->flags & (SAMPLE_HEAP | SAMPLE_FILLER)) != SAMPLE_HEAP)
			continue;
		struct suspect_key key = key_of(search, sample);
		struct suspect *suspect = suspect_map_find(&search->suspects, key);
		if (!suspect)
			continue;
		uint64_t start_ns = profile->threads.items[key.process].start_ns;
		grow(suspect, elapsed_ns(start_ns, sample->time_ns), (double)sample->weight);
		if (!(sample->flags & SAMPLE_NEVER_FREED))
			grow(suspect, elapsed_ns(start_ns, sample_end_ns(sample)),
			     -(double)sample->weight);
	}
}

static bool kept_growing(const struct suspect *suspect)
{
	double bytes = (double)suspect->leak.bytes, second_half = 0;
	int growing = 0, last = 0;
	for (int part = 0; part < PARTS; part++) {
		second_half += part >= PARTS / 2 ? suspect->growth[part] : 0;
		if (suspect->growth[part] >= GROWTH_SHARE * bytes) {
			growing++;
			last = part;
		}
	}
	/* A steady heap's estimate wanders too, but not by a quarter. */
	return growing >= PARTS / 2 && last >= PARTS - LATE_PARTS && second_half >= bytes / 4;
}

struct heap_leak heap_leak_find(const struct query *query, uint64_t peak_bytes)
{
	AUTO(search_deinit) struct search search = { query };
	list_suspects(&search);
	measure_growth(&search);
	struct heap_leak worst = { 0 };
	uint64_t least = MAX(LEAK_BYTES_MIN, whole_part(LEAK_SHARE_OF_PEAK * (double)peak_bytes));
	map_for_each(suspect_map, entry, &search.suspects)
		if (entry->value.leak.bytes >= MAX(least, worst.bytes) &&
		    kept_growing(&entry->value))
			worst = entry->value.leak;
	return worst;
}

void heap_leak_describe(const struct heap_leak *leak, const struct function_table *functions,
			struct buffer *out)
{
	buffer_printf(out, "Memory from %s", functions->items[leak->site.function].name);
	if (leak->site.line)
		buffer_printf(out, " (%s:%" PRIu32 ")",
			      path_base_name(profile_string(functions->profile, leak->site.file)),
			      leak->site.line);
	if (leak->caller)
		buffer_printf(out, ", called by %s,", functions->items[leak->caller].name);
	buffer_printf(out,
		      " kept growing, to %s in %s, and was never freed. See: hotwait report --view "
		      "leaked",
		      format_size(leak->bytes).text, format_duration(leak->life_ns).text);
}
