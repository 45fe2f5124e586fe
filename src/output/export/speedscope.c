/* speedscope's own format: a sampled profile for each thread, in time order. */
#include <inttypes.h>

#include "config.h"
#include "output/export/export.h"

struct speedscope {
	const struct query *query;
	FILE *stream;
	struct call_list calls;
	json_t *frames;
	uint32_t *frame_numbers; /* by function: its place in `frames`, plus one */
};

static void speedscope_deinit(struct speedscope *scope)
{
	vector_deinit(&scope->calls);
	json_decref(scope->frames);
	free(scope->frame_numbers);
}

/* Takes `value`. The samples are too many to hold as JSON values, so the rest comes in pieces. */
static void print_member(FILE *stream, const char *before, json_t *value)
{
	fputs(before, stream);
	json_dumpf(value, stream, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

static uint32_t frame_index(struct speedscope *scope, uint32_t function)
{
	const struct query *query = scope->query;
	if (!scope->frame_numbers[function]) {
		const struct profile_function *declared = export_declaration(query, function);
		json_t *frame = json_push(scope->frames, json_object());
		json_put(frame, "name", export_json_name(query->functions.items[function].name));
		if (declared->file) {
			json_put(frame, "file",
				 export_json_name(profile_string(query->profile, declared->file)));
			json_put(frame, "line", json_count(declared->line));
		}
		scope->frame_numbers[function] = (uint32_t)json_array_size(scope->frames);
	}
	return scope->frame_numbers[function] - 1;
}

static void print_stack(struct speedscope *scope, uint32_t stack)
{
	stack_calls(&scope->query->functions, stack, &scope->calls);
	vector_for_each(call, &scope->calls)
		fprintf(scope->stream, "%c%" PRIu32, call == scope->calls.items ? '[' : ',',
			frame_index(scope, call->function));
	fputc(']', scope->stream);
}

/* Returns the thread's whole weight. */
static uint64_t print_thread(struct speedscope *scope, const struct timed_sample *samples,
			     size_t count, const char *unit)
{
	const struct profile *profile = scope->query->profile;
	const struct profile_thread *thread = &profile->threads.items[samples->thread];
	FILE *stream = scope->stream;
	AUTO(mem_free) char *name =
		string_format("%s %" PRIu32, profile_string(profile, thread->name), thread->tid);
	print_member(stream, "{\"type\":\"sampled\",\"name\":", export_json_name(name));

	AUTO(vector_deinit) VECTOR(uint64_t) weights = { 0 };
	fputs(",\"samples\":[", stream);
	for (size_t i = 0; i < count; i++) {
		if (!i || samples[i].stack != samples[i - 1].stack) {
			fputs(i ? "," : "", stream);
			print_stack(scope, samples[i].stack);
			vector_push(&weights, 0);
		}
		*vector_last(&weights) += samples[i].weight;
	}

	uint64_t total = 0;
	fputs("],\"weights\":[", stream);
	for (size_t i = 0; i < weights.count; i++) {
		fprintf(stream, "%s%" PRIu64, i ? "," : "", weights.items[i]);
		total += weights.items[i];
	}
	fprintf(stream, "],\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 "}", unit,
		total);
	return total;
}

struct error *speedscope_write(const struct query *query, const struct export_options *options,
			       FILE *stream)
{
	AUTO(speedscope_deinit) struct speedscope scope = {
		.query = query,
		.stream = stream,
		.frames = json_array(),
		.frame_numbers = mem_alloc(query->functions.count, sizeof(uint32_t)),
	};
	AUTO(vector_deinit) struct timed_samples samples = { 0 };
	timed_samples_read(&samples, query, options);
	const char *unit = unit_info(export_unit(query, options))->speedscope_name;

	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
	      "\"exporter\":\"hotwait@" HOTWAIT_VERSION "\"",
	      stream);
	print_member(stream, ",\"name\":", export_json_name(export_title(query->profile)));
	fputs(",\"profiles\":[", stream);
	size_t heaviest = 0;
	uint64_t most = 0;
	for (size_t first = 0, end, index = 0; first < samples.count; first = end, index++) {
		end = timed_samples_thread_end(&samples, first);
		fputs(first ? ",\n" : "\n", stream);
		uint64_t weight = print_thread(&scope, samples.items + first, end - first, unit);
		if (weight > most) {
			most = weight;
			heaviest = index;
		}
	}
	fprintf(stream, "],\n\"activeProfileIndex\":%zu", heaviest);
	print_member(stream, ",\"shared\":{\"frames\":", TAKE(scope.frames));
	fputs("}}\n", stream);
	return NULL;
}
