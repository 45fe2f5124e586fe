#include "analysis/compare/gate.h"
#include "analysis/compare/percentile.h"
#include "cli/reading.h"
#include "cli/values.h"
#include "cli/verdict.h"

struct arguments {
	struct reading_options reading;
	struct verdict_options verdict;
	struct percentile by;
	bool any_status;
};

static struct error *open_side(struct reading_options options, const char *path,
			       struct reading *reading)
{
	options.load.path = path;
	return reading_open(&options, reading);
}

static struct error *run(void *context, char **operands, int *status)
{
	static char *const latest[] = { "hotwait.data.old", "hotwait.data", NULL };
	const struct arguments *arguments = context;
	char *const *paths = operands[0] ? operands : latest;
	if (!paths[1] || paths[2])
		return error_usage("give two recordings, the old and the new");
	AUTO(verdict_files_close) struct verdict_files files = { 0 };
	TRY(verdict_files_open(&files, &arguments->verdict));

	AUTO(reading_close) struct reading old = { 0 };
	AUTO(reading_close) struct reading new = { 0 };
	TRY(open_side(arguments->reading, paths[SIDE_OLD], &old));
	TRY(open_side(arguments->reading, paths[SIDE_NEW], &new));
	const char *output = arguments->verdict.output, *svg = arguments->verdict.svg;
	TRY(reading_protect(&old, output) ?: reading_protect(&old, svg));
	TRY(reading_protect(&new, output) ?: reading_protect(&new, svg));
	AUTO(comparison_deinit) struct comparison comparison = {
		.titles = { string_copy(old.path), string_copy(new.path) },
		.graph_titles = { string_copy(old.path), string_copy(new.path) },
	};
	TRY(comparison_of_recordings((const struct query *[]){ old.query, new.query },
				     arguments->by, arguments->any_status, &comparison));
	/* Only now, since a file can also change under us. */
	TRY(gate_require_whole(old.profile, old.path));
	TRY(gate_require_whole(new.profile, new.path));
	return verdict_deliver(&comparison, &arguments->verdict, &files, status);
}

static void deinit(void *context)
{
	reading_options_deinit(&((struct arguments *)context)->reading);
}

static struct error *parse_percentile(const char *text, void *field)
{
	return percentile_parse(text, field) ?
		       NULL :
		       error_usage("'%s' is no percentile, such as p99", text);
}

static const struct cli_option options[] = {
	{ 0, "by", "pNN", parse_percentile, offsetof(struct arguments, by),
	  "Give the verdict on this percentile of the calls, such as p99; --call chooses which" },
	{ 0, "any-status", NULL, parse_flag, offsetof(struct arguments, any_status),
	  "Let --fail-above pass although a command failed, or was ended early" },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "The result", verdict_option_table, offsetof(struct arguments, verdict) },
	{ "The runs", options },
	{ "Reading", READING_FILTER_TABLE, offsetof(struct arguments, reading) },
	{ 0 },
};

static const struct cli_example examples[] = {
	{ "hotwait diff", "Compare the last two recordings." },
	{ "hotwait diff old.data new.data --svg change.svg", "Draw what grew and what shrank." },
	{ "hotwait diff old.data new.data --comm worker", "Compare the time of some threads." },
	{ "hotwait diff --by p99 --fail-above 20", "Fail if the slow calls got slower." },
	{ 0 },
};

const struct cli_command diff_command = {
	.name = "diff",
	.synopsis = "[OPTIONS] [OLD NEW]",
	.summary = "Say what changed between two recordings",
	.description =
		"Functions are matched by name and compared in absolute time, running and waiting. "
		"--symbol selects a function together with all that it calls. "
		"Two recordings cannot show how much runs vary, so only large changes are called; "
		"`hotwait compare` finds small ones.",
	.groups = groups,
	.examples = examples,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
