/*
 * The Callgrind format, version 1, for KCachegrind and callgrind_annotate: costs by source line.
 *
 * Sampling counts no calls, so the count of a call is that of the samples which saw it.
 */
#include <inttypes.h>

#include "config.h"
#include "output/export/export.h"

#define NO_CALLEE UINT32_MAX

/* A line of a function: its own cost, or that of its calls to one other. */
struct site {
	uint32_t function, line, callee;
};

struct site_cost {
	uint64_t weight, samples;
};

DEFINE_MAP(site_map, struct site, struct site_cost);

struct callgrind {
	const struct query *query;
	FILE *stream;
	struct site_map sites;
	uint32_t *last_seen; /* by function: the number of the last group whose stack had it */
	/* A name is given once, and then goes by its number. Each kind is numbered apart. */
	struct string_table objects, files, functions;
};

static void callgrind_deinit(struct callgrind *grind)
{
	site_map_deinit(&grind->sites);
	free(grind->last_seen);
	string_table_deinit(&grind->objects);
	string_table_deinit(&grind->files);
	string_table_deinit(&grind->functions);
}

/*
 * Readers take a function's total to be the sum of the calls to it. So that recursion does not
 * count twice there, a call to a function that is already on the stack costs nothing.
 */
static void add_stack(struct callgrind *grind, const struct call_list *calls, uint32_t number,
		      struct site_cost cost)
{
	vector_for_each(call, calls) {
		bool is_in_own_file =
			call->file == export_declaration(grind->query, call->function)->file;
		struct site site = { call->function, is_in_own_file ? call->line : 0,
				     call == vector_last(calls) ? NO_CALLEE : call[1].function };
		grind->last_seen[call->function] = number;
		struct site_cost *sum = site_map_insert(&grind->sites, site, NULL);
		sum->samples += cost.samples;
		if (site.callee == NO_CALLEE || grind->last_seen[site.callee] != number)
			sum->weight += cost.weight;
	}
}

static void print_name(FILE *stream, const char *key, struct string_table *known, const char *name)
{
	uint32_t unused = string_count(known);
	uint32_t id = string_intern(known, *name ? name : "???");
	fprintf(stream, "%s=(%" PRIu32 ")", key, id);
	if (id == unused) {
		fputc(' ', stream);
		text_print(stream, string_text(known, id));
	}
	fputc('\n', stream);
}

static void print_function(struct callgrind *grind, uint32_t index, bool is_callee)
{
	const struct profile *profile = grind->query->profile;
	const struct function *function = &grind->query->functions.items[index];
	print_name(grind->stream, is_callee ? "cob" : "ob", &grind->objects,
		   profile_string(profile, profile->objects.items[function->object].path));
	print_name(grind->stream, is_callee ? "cfi" : "fl", &grind->files,
		   profile_string(profile, export_declaration(grind->query, index)->file));
	print_name(grind->stream, is_callee ? "cfn" : "fn", &grind->functions, function->name);
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = &((const struct site_map_entry *)left)->key;
	const struct site *b = &((const struct site_map_entry *)right)->key;
	if (a->function != b->function)
		return COMPARE(a->function, b->function);
	return COMPARE(key_pair(a->line, a->callee), key_pair(b->line, b->callee));
}

static void print_sites(struct callgrind *grind)
{
	AUTO(vector_deinit) VECTOR(struct site_map_entry) sorted = { 0 };
	map_for_each(site_map, entry, &grind->sites)
		vector_push(&sorted, *entry);
	vector_sort(&sorted, compare_sites);

	vector_for_each(entry, &sorted) {
		const struct site *site = &entry->key;
		if (entry == sorted.items || site->function != entry[-1].key.function) {
			fputc('\n', grind->stream);
			print_function(grind, site->function, false);
		}
		if (site->callee != NO_CALLEE) {
			print_function(grind, site->callee, true);
			fprintf(grind->stream, "calls=%" PRIu64 " %" PRIu32 "\n",
				MAX(entry->value.samples, 1),
				export_declaration(grind->query, site->callee)->line);
		}
		fprintf(grind->stream, "%" PRIu32 " %" PRIu64 "\n", site->line,
			entry->value.weight);
	}
}

static void print_header(FILE *stream, const struct query *query,
			 const struct export_options *options, uint64_t total)
{
	fputs("# callgrind format\nversion: 1\ncreator: hotwait " HOTWAIT_VERSION "\ncmd: ",
	      stream);
	text_print(stream, export_title(query->profile));
	const char *event = unit_info(export_unit(query, options))->callgrind_name;
	fprintf(stream, "\npositions: line\nevent: %s : ", event);
	text_print(stream, export_measure(query, options));
	fprintf(stream, "\nevents: %s\nsummary: %" PRIu64 "\n", event, total);
}

struct error *callgrind_write(const struct query *query, const struct export_options *options,
			      FILE *stream)
{
	AUTO(callgrind_deinit) struct callgrind grind = {
		.query = query,
		.stream = stream,
		.last_seen = mem_alloc(query->functions.count, sizeof(uint32_t)),
	};
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(query, (struct grouping){ 0 }, &groups);
	AUTO(vector_deinit) struct call_list calls = { 0 };
	for (uint32_t i = 0; i < groups.count; i++) {
		struct cost cost = group_cost(&groups.items[i]);
		stack_calls(&query->functions, groups.items[i].stack, &calls);
		add_stack(&grind, &calls, i + 1,
			  (struct site_cost){ export_weight(options, cost), cost.samples });
	}

	print_header(stream, query, options,
		     options->weigh_samples ? groups.samples : groups.weight);
	print_sites(&grind);
	return NULL;
}
