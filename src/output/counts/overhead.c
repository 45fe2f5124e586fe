#include "output/counts/overhead.h"

#include <math.h>

static struct short_text format_signed_time(double ns)
{
	struct short_text text;
	snprintf(text.text, sizeof(text.text), "%c%.20s", ns < 0 ? '-' : '+',
		 format_duration((uint64_t)fabs(ns)).text);
	return text;
}

static struct short_text format_slowdown(double share)
{
	struct short_text text;
	snprintf(text.text, sizeof(text.text), "%+.1f%%", 100 * share);
	return text;
}

static void print_effect(FILE *stream, struct effect effect, struct short_text (*format)(double))
{
	fprintf(stream, "%s (%s to %s)",
		effect_is_established(effect) ? format(effect.mean).text : "not established",
		format(effect.mean - effect.margin).text, format(effect.mean + effect.margin).text);
}

static void print_variants(FILE *stream, const struct overhead_result *result)
{
	static const char *const titles[VARIANT_COUNT] = {
		"bare", "attached but idle", "recording", "idle, on every CPU", "ftrace alone",
	};
	fprintf(stream, "  %-20s%10s%10s   SLOWDOWN\n", "", "ELAPSED", "CPU");
	for (int i = 0; i < VARIANT_COUNT; i++) {
		const struct variant_result *variant = &result->variants[i];
		if (!variant->was_run)
			continue;
		fprintf(stream, "  %-20s%10s%10s", titles[i],
			format_duration((uint64_t)variant->wall_ns).text,
			format_duration((uint64_t)variant->cpu_ns).text);
		if (i != VARIANT_BARE) {
			fputs("   ", stream);
			print_effect(stream, variant->slowdown, format_slowdown);
		}
		fputc('\n', stream);
	}
}

static void print_cause(FILE *stream, const char *title, const struct cause_result *cause)
{
	fprintf(stream, "  %-28s%12s   ", title,
		isnan(cause->count) ? "" : format_count((uint64_t)(cause->count + 0.5)).text);
	if (cause->count == 0)
		fputs("nothing", stream);
	else if (isnan(cause->cpu_ns.mean))
		fputs(isnan(cause->count) ? "not seen by this capture method" :
					    "too few to measure apart",
		      stream);
	else
		print_effect(stream, cause->cpu_ns, format_signed_time);
	if (cause->count > 0 && effect_is_established(cause->cpu_ns))
		fprintf(stream, ", %s each",
			format_duration((uint64_t)(cause->cpu_ns.mean / cause->count)).text);
	fputc('\n', stream);
}

static void print_causes(FILE *stream, const struct overhead_result *result)
{
	fputs("\nCPU time that recording adds to a run: ", stream);
	print_effect(stream, result->variants[VARIANT_RECORDING].added_cpu_ns, format_signed_time);
	fputc('\n', stream);
	print_cause(stream, "events fired and sampled", &result->causes[CAUSE_EVENTS]);
	vector_for_each(event, &result->events) {
		fprintf(stream, "%42s     ", format_count((uint64_t)(event->samples + 0.5)).text);
		text_print(stream, event->name);
		fputc('\n', stream);
	}
	print_cause(stream, "context switches", &result->causes[CAUSE_SWITCHES]);
	print_cause(stream, "threads created", &result->causes[CAUSE_THREADS]);
	print_cause(stream, "the rest of being attached", &result->causes[CAUSE_REST]);

	if (result->variants[VARIANT_PER_CPU].was_run) {
		fputs("\nFollowing the command's tasks, against watching every CPU: ", stream);
		print_effect(stream, result->causes[CAUSE_INHERITING].cpu_ns, format_signed_time);
		fputc('\n', stream);
	}
	if (result->variants[VARIANT_FTRACE].was_run) {
		fputs("\nThe tracepoints under ftrace, without perf events: ", stream);
		print_effect(stream, result->variants[VARIANT_FTRACE].added_cpu_ns,
			     format_signed_time);
		fputc('\n', stream);
	}
}

void overhead_print(FILE *stream, const struct overhead_result *result)
{
	fputc('\n', stream);
	text_print(stream, result->subject);
	fprintf(stream, ": %u rounds, %s capture, %.0f%% intervals\n\n", result->rounds,
		result->capture, 100 * EFFECT_CONFIDENCE);
	print_variants(stream, result);
	print_causes(stream, result);

	if (text_equal(result->capture, "perf") && !result->variants[VARIANT_PER_CPU].was_run &&
	    effect_is_established(result->causes[CAUSE_THREADS].cpu_ns))
		fputs("\nEach new thread inherits a copy of every event, whether or not it ever fires.\n"
		      "Events on every CPU are not copied; --per-cpu measures the difference.\n",
		      stream);
}

static json_t *effect_json(struct effect effect)
{
	if (isnan(effect.mean))
		return json_null();
	json_t *object = json_object();
	json_put(object, "mean", json_measure(effect.mean));
	json_t *interval = json_put(object, "interval", json_array());
	json_push(interval, json_measure(effect.mean - effect.margin));
	json_push(interval, json_measure(effect.mean + effect.margin));
	json_put(object, "established", json_boolean(effect_is_established(effect)));
	return object;
}

json_t *overhead_json(const struct overhead_result *result)
{
	json_t *document = json_document();
	json_put(document, "command", json_text(result->subject));
	json_put(document, "capture", json_text(result->capture));
	json_put(document, "rounds", json_count(result->rounds));
	json_put(document, "confidence", json_measure(EFFECT_CONFIDENCE));

	json_t *variants = json_put(document, "variants", json_array());
	for (int i = 0; i < VARIANT_COUNT; i++) {
		const struct variant_result *variant = &result->variants[i];
		if (!variant->was_run)
			continue;
		json_t *object = json_push(variants, json_object());
		json_put(object, "name", json_text(variant_name(i)));
		json_put(object, "wall_ns", json_count((uint64_t)variant->wall_ns));
		json_put(object, "cpu_ns", json_count((uint64_t)variant->cpu_ns));
		if (i == VARIANT_BARE)
			continue;
		json_put(object, "slowdown", effect_json(variant->slowdown));
		json_put(object, "added_cpu_ns", effect_json(variant->added_cpu_ns));
	}

	json_t *causes = json_put(document, "causes", json_array());
	for (int i = 0; i < CAUSE_COUNT; i++) {
		json_t *object = json_push(causes, json_object());
		json_put(object, "name", json_text(cause_name(i)));
		json_put(object, "count", json_measure(result->causes[i].count));
		json_put(object, "added_cpu_ns", effect_json(result->causes[i].cpu_ns));
	}

	json_t *events = json_put(document, "events", json_array());
	vector_for_each(event, &result->events) {
		json_t *object = json_push(events, json_object());
		json_put(object, "name", json_text(event->name));
		json_put(object, "samples", json_measure(event->samples));
	}
	return document;
}
