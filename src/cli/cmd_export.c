#include "cli/output_file.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/export/export.h"

struct export_arguments {
	struct reading_options reading;
	struct export_options options;
	const struct export_format *format;
	const char *output;
};

static struct error *parse_format(const char *text, void *field)
{
	AUTO(vector_deinit) VECTOR(const char *) names = { 0 };
	for (const struct export_format *format = export_formats; format->name; format++)
		vector_push(&names, format->name);
	vector_push(&names, NULL);
	int index;
	TRY(parse_choice(text, names.items, &index));
	*(const struct export_format **)field = &export_formats[index];
	return NULL;
}

static struct error *parse_weight(const char *text, void *field)
{
	static const char *const names[] = { "samples", "time", "period", NULL };
	int index;
	TRY(parse_choice(text, names, &index));
	*(bool *)field = index == 0;
	return NULL;
}

static const struct export_format *format_from_name(const char *path)
{
	for (const struct export_format *format = export_formats; path && format->name; format++)
		if (text_ends_with(path, format->suffix))
			return format;
	return NULL;
}

static struct error *export_run(void *data, char **operands, int *status)
{
	struct export_arguments *arguments = data;
	arguments->options.notifier = &terminal_notifier;
	TRY(reading_refuse_operands(operands));
	const struct export_format *format =
		arguments->format ? arguments->format : format_from_name(arguments->output);
	if (!format)
		return error_usage("say which format to write, such as --format html");

	AUTO(output_file_close) struct output_file output = { 0 };
	TRY(output_file_open(&output, arguments->output));
	if (format->binary && isatty(fileno(output.stream)))
		return error_advise(
			error_usage("%s is binary, and this is a terminal", format->name),
			"add -o FILE, or a pipe");

	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	TRY(reading_protect(&reading, arguments->output));
	TRY(export_write(format->write, reading.profile, reading.query, &arguments->options,
			 output.stream));
	return output_file_commit(&output);
}

static void export_deinit(void *arguments)
{
	reading_options_deinit(&((struct export_arguments *)arguments)->reading);
}

#define FIELD(name) offsetof(struct export_arguments, name)

static const struct cli_option options[] = {
	{ 0, "format", "folded|svg|html|pprof|firefox|speedscope|callgrind|gmon", parse_format,
	  FIELD(format), "What to write" },
	{ 'o', "output", "FILE", parse_text, FIELD(output),
	  "Write here rather than to standard output; its suffix may name the format" },
	{ 0, "weight", "time|samples", parse_weight, FIELD(options.weigh_samples),
	  "Add up time (for an event that is no clock, its period), or count samples" },
	{ 0, "no-sources", NULL, parse_flag, FIELD(options.no_source),
	  "Quote no source code in the html page" },
	{ 0, "with-arguments", NULL, parse_flag, FIELD(options.with_arguments),
	  "Give whole command lines and process titles, which may hold secrets" },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "Exporting", options, 0 },
	READING_GROUP(struct export_arguments, reading),
	{ 0 },
};

static const struct cli_example examples[] = {
	{ "hotwait export -o profile.html", "One page to look at or to mail" },
	{ "hotwait export --format svg --view wall -o flame.svg",
	  "A flame graph of running and waiting" },
	{ "hotwait export --format pprof -o cpu.pb.gz", "For go tool pprof" },
	{ "hotwait export --format folded | grep malloc", "A line for each stack" },
	{ 0 },
};

const struct cli_command export_command = {
	.name = "export",
	.synopsis = "--format FORMAT [-o FILE] [OPTIONS]",
	.summary = "Write a recording as a page, a flame graph, or for another tool",
	.groups = groups,
	.examples = examples,
	.arguments_size = sizeof(struct export_arguments),
	.deinit = export_deinit,
	.run = export_run,
};
