#include "cli/output_file.h"
#include "cli/source_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "run/files/archiving.h"

struct arguments {
	struct reading_options reading;
	struct archive_options archive;
	const char *output;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ 'o', "output", "FILE", parse_text, FIELD(output),
	  "The archive to write; - is standard output" },
	{ 'i', "input", "FILE", parse_text, FIELD(reading.load.path),
	  "A recording, an archive or a perf.data (default hotwait.data, else perf.data)" },
	{ 0, "no-sources", NULL, parse_flag, FIELD(archive.no_sources),
	  "Leave the source files out" },
	{ 0, "symfs", "DIR", parse_text, FIELD(reading.load.symfs),
	  "Look for binaries under this folder" },
	{ 'f', "force", NULL, parse_flag, FIELD(reading.load.force),
	  "Read a file that another user owns" },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	if (!arguments->output)
		return error_usage("name the archive with -o FILE, such as profile.tar.zst");
	AUTO(output_file_close) struct output_file output = { 0 };
	TRY(output_file_open_archive(&output, arguments->output));
	if (isatty(fileno(output.stream)))
		return error_usage("an archive is binary, and this is a terminal");

	AUTO(private_folder_deinit) struct private_folder files = { 0 };
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open_with_files(&arguments->reading, &reading, &files,
				    &arguments->archive.search));
	TRY(reading_protect(&reading, arguments->output));
	arguments->archive.notifier = &terminal_notifier;
	struct archive_contents contents;
	TRY(archive_write(output.stream, reading.profile, &arguments->archive, &contents));
	TRY(output_file_commit(&output));

	fprintf(stderr, "Archived the recording; binaries: %zu, debug files: %zu, sources: %zu",
		contents.binaries, contents.debug_files, contents.sources);
	if (contents.missing_sources)
		fprintf(stderr, " (%zu more are not on this machine)", contents.missing_sources);
	fputs(".\n", stderr);
	return NULL;
}

static void deinit(void *context)
{
	file_search_deinit(&((struct arguments *)context)->archive.search);
}

const struct cli_command archive_command = {
	.name = "archive",
	.synopsis = "-o FILE [OPTIONS]",
	.summary = "Pack a recording with its binaries, debug files and sources",
	.description = "The archive is an ordinary tar.zst, which every command reads with -i. A "
		       "recording alone is enough for all but annotate.",
	.groups =
		(const struct cli_group[]){
			{ "Archiving", options },
			SOURCE_GROUP(struct arguments, archive.search),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait archive -o board.tar.zst",
			  "Pack hotwait.data, to annotate it on another machine." },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
