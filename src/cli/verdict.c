#include "cli/verdict.h"

#include <errno.h>

#include "analysis/compare/gate.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/comparison/comparison.h"

static struct error *parse_limit(const char *text, void *field)
{
	struct verdict_options *options = field;
	options->has_limit = true;
	return parse_percent(text, &options->limit_percent);
}

#define FIELD(name) offsetof(struct verdict_options, name)

const struct cli_option verdict_option_table[] = {
	{ 0, "fail-above", "PERCENT", parse_limit, 0,
	  "Exit with status 3 if the new one is slower, by more than this; with 1 if that cannot be told" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print JSON" },
	{ 0, "all", NULL, parse_flag, FIELD(all), "List every function" },
	{ 'o', "output", "FILE", parse_text, FIELD(output),
	  "Write here rather than to standard output; FILE.html is a page" },
	{ 0, "svg", "FILE", parse_text, FIELD(svg), "Also draw a differential flame graph" },
	{ 0 },
};

struct error *verdict_files_open(struct verdict_files *files, const struct verdict_options *options)
{
	TRY(output_file_open(&files->report, options->output));
	return options->svg ? output_file_open(&files->graph, options->svg) : NULL;
}

void verdict_files_close(struct verdict_files *files)
{
	output_file_close(&files->report);
	output_file_close(&files->graph);
}

static struct error *write_files(const struct comparison *comparison,
				 const struct verdict_options *options, struct verdict_files *files)
{
	FILE *stream = files->report.stream;
	struct text_style style = { terminal_has_colour(stream), terminal_width(stream) };
	if (options->json)
		TRY(comparison_print_json(stream, comparison));
	else if (options->output && text_ends_with(options->output, ".html"))
		TRY(comparison_write_page(stream, comparison));
	else
		comparison_print(stream, comparison, options->all, &style);
	TRY(output_file_commit(&files->report));
	if (!options->svg)
		return NULL;
	if (!comparison->costs.nodes.count)
		return error_create("no functions were compared, so there is no graph for %s",
				    options->svg);
	comparison_draw(files->graph.stream, comparison);
	return output_file_commit(&files->graph);
}

struct error *verdict_deliver(struct comparison *comparison, const struct verdict_options *options,
			      struct verdict_files *files, int *status)
{
	enum gate_result result = options->has_limit ?
					  gate_decide(comparison, options->limit_percent / 100) :
					  GATE_PASSED;
	/* A reader that left early must not turn a failed check into a passed one. */
	struct error *err = write_files(comparison, options, files);
	if (result == GATE_PASSED || (err && err->errnum != EPIPE))
		return err;
	error_destroy(err);
	if (result == GATE_UNDECIDED)
		return error_create("--fail-above cannot judge: %s", comparison->no_verdict);

	const struct change *outcome = comparison_outcome(comparison);
	*status = EXIT_EXCEEDED;
	return error_create("%s grew by %.1f%%, which is above the limit of %g%%",
			    comparison->measures.items[0].label,
			    100 * change_difference(outcome) / outcome->value[SIDE_OLD],
			    options->limit_percent);
}
