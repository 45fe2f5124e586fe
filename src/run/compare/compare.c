#include "analysis/compare/gate.h"
#include "base/clock.h"
#include "run/compare/turns.h"

#define DEFAULT_DURATION_NS (30 * NS_PER_S)

/* Unless a filter or a percentile needs the recording, the verdict stands without it. */
static struct error *compare_functions(struct turns *turns, uint64_t deadline_ns,
				       struct comparison *out)
{
	bool is_needed = compare_is_filtered(turns->options) || turns->options->percentile.name;
	if (turns->ended)
		return is_needed ? error_create("the runs ended before any was recorded") : NULL;
	struct error *err = turns_record(turns, deadline_ns, out);
	if (!err || is_needed)
		return err;
	AUTO(mem_free) char *why = error_take_text(err);
	vector_push(&out->notes, string_format("Functions were not compared: %s", why));
	return NULL;
}

struct error *compare_run(const struct compare_options *options, struct comparison *out,
			  int *signal)
{
	AUTO(turns_deinit) struct turns turns = { 0 };
	TRY(turns_init(&turns, options));
	out->paired = true;
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		const char *line = options->commands[side];
		out->titles[side] = string_copy(line);
		out->graph_titles[side] =
			options->with_arguments ? string_copy(line) : public_name_of_line(line);
	}

	uint64_t start_ns = clock_now_ns();
	uint64_t duration_ns = options->duration_ns ?: DEFAULT_DURATION_NS;
	struct error *failure =
		turns_time(&turns, start_ns + duration_ns / (options->no_functions ? 1 : 3), out);
	if (!failure && !options->no_functions)
		failure = compare_functions(&turns, start_ns + duration_ns, out);
	*signal = turns.interrupts.signal;
	TRY(failure);
	if (turns.ended) {
		vector_push(&out->notes, string_copy("The runs ended early."));
		gate_object(out, "the runs ended early");
	}
	comparison_finish(out);
	return NULL;
}
