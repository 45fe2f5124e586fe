/* What opreport is translated to. It has no counterpart among our own commands. */
#include "output/text/opreport.h"

#include "cli/oprofile/settings.h"
#include "cli/output_file.h"
#include "cli/reading.h"
#include "cli/values.h"

struct arguments {
	struct reading_options reading;
	struct opreport_options report;
	const char *session, *output;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ 0, "symbols", NULL, parse_flag, FIELD(report.symbols) },
	{ 0, "callgraph", NULL, parse_flag, FIELD(report.callgraph) },
	{ 0, "debug-info", NULL, parse_flag, FIELD(report.debug_info) },
	{ 0, "long-filenames", NULL, parse_flag, FIELD(report.long_filenames) },
	{ 0, "no-header", NULL, parse_flag, FIELD(report.no_header) },
	{ 0, "threshold", "PERCENT", parse_percent, FIELD(report.threshold_percent) },
	{ 0, "image", "NAME", parse_text_repeated, FIELD(report.counts.images) },
	{ 0, "session-dir", "DIR", parse_text, FIELD(session) },
	{ 'o', NULL, "FILE", parse_text, FIELD(output) },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	AUTO(text_list_deinit) struct text_list settings = { 0 };
	settings_read(arguments->session, &settings);
	vector_for_each(setting, &settings) {
		arguments->report.counts.whole_kernel |= text_starts_with(*setting, "no-vmlinux");
		if (text_starts_with(*setting, "vmlinux="))
			arguments->report.vmlinux = *setting + strlen("vmlinux=");
	}

	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	TRY(reading_protect(&reading, arguments->output));
	AUTO(output_file_close) struct output_file output = { 0 };
	TRY(output_file_open(&output, arguments->output));
	opreport_print(output.stream, reading.query, &arguments->report);
	return output_file_commit(&output);
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	reading_options_deinit(&arguments->reading);
	text_list_deinit(&arguments->report.counts.images);
}

const struct cli_command opreport_command = {
	.name = "report",
	.groups = (const struct cli_group[]){ { "Layout", options },
					      READING_GROUP(struct arguments, reading),
					      { 0 } },
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
