#include "output/export/export.h"

#include "profile/sharing.h"

const struct export_format export_formats[] = {
	{ "folded", ".folded", false, folded_write },
	{ "svg", ".svg", false, svg_write },
	{ "html", ".html", false, html_write },
	{ "pprof", ".pb.gz", true, pprof_write },
	{ "firefox", ".firefox.json", false, firefox_write },
	{ "speedscope", ".speedscope.json", false, speedscope_write },
	{ "callgrind", ".callgrind", false, callgrind_write },
	{ "gmon", "gmon.out", true, gmon_write },
	{ 0 },
};

struct error *export_write(export_writer *write, struct profile *profile, const struct query *query,
			   const struct export_options *options, FILE *stream)
{
	if (options->with_arguments)
		return write(query, options, stream);
	profile_withhold_arguments(profile);
	AUTO(query_release) struct query *renewed = NULL;
	TRY(query_create(profile, &query->filter, &renewed));
	return write(renewed, options, stream);
}

void export_tree_init(struct calltree *tree, const struct query *query, bool by_comm)
{
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(query, (struct grouping){ .comm = by_comm }, &groups);
	calltree_init(tree, query, groups.items, groups.count, by_comm);
}

const char *export_measure(const struct query *query, const struct export_options *options)
{
	if (options->weigh_samples)
		return "samples";
	return query->unit == UNIT_NS ? view_names[query->filter.view] : query_event_name(query);
}

struct time_range export_span(const struct query *query)
{
	struct time_range span = query->filter.time;
	uint64_t end_ns = query->profile->recording.end_ns;
	span.to_ns = MAX(span.from_ns, span.to_ns ? MIN(span.to_ns, end_ns) : end_ns);
	return span;
}

const char *export_title(const struct profile *profile)
{
	const struct recording *recording = &profile->recording;
	if (recording->command)
		return profile_string(profile, recording->command);
	return recording->flags & RECORDING_SYSTEM_WIDE ? "the whole system" : "a recording";
}

const char *export_process_name(const struct profile *profile, uint32_t thread)
{
	const struct profile_thread *process =
		&profile->threads.items[profile->threads.items[thread].process ?: thread];
	return profile_string(profile, process->command ?: process->name);
}

json_t *export_json_name(const char *name)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	text_append_printable(&text, name);
	return json_text(buffer_text(&text));
}

static int compare_timed(const void *left, const void *right)
{
	const struct timed_sample *a = left, *b = right;
	return a->thread != b->thread ? COMPARE(a->thread, b->thread) :
					COMPARE(a->time_ns, b->time_ns);
}

void timed_samples_read(struct timed_samples *samples, const struct query *query,
			const struct export_options *options)
{
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		uint64_t weight = export_sample_weight(options, sample);
		if (weight)
			vector_push(samples,
				    { sample->time_ns, sample->duration_ns, weight, sample->thread,
				      sample->stack, sample->state, sample->reason });
	}
	vector_sort(samples, compare_timed);
}

size_t timed_samples_thread_end(const struct timed_samples *samples, size_t first)
{
	size_t end = first;
	while (end < samples->count && samples->items[end].thread == samples->items[first].thread)
		end++;
	return end;
}
