#include "base/file.h"
#include "base/text.h"
#include "base/trust.h"
#include "cli/command.h"
#include "cli/perf/options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "load/load.h"
#include "run/files/destination.h"

struct import_arguments {
	struct load_options load;
	const char *output;
	bool quiet;
};

static struct error *save(int fd, struct destination *destination)
{
	lseek(fd, 0, SEEK_SET);
	struct error *err = fd_copy(fd, destination->fd);
	if (err)
		return error_wrap(err, "cannot write %s", destination->path);
	if (file_is_sealed(fd))
		file_seal(destination->fd);
	return destination_complete(destination, NULL);
}

static struct error *import_run(void *data, char **operands, int *status)
{
	struct import_arguments *arguments = data;
	struct load_options *load = &arguments->load;
	if (!load->path && *operands)
		load->path = *operands++;
	TRY(refuse_operands(operands));
	load->path = load->path ?: "perf.data";
	load->notifier = &terminal_notifier;

	AUTO(destination_deinit) struct destination destination = { 0 };
	struct inputs inputs = { .path = load->path };
	TRY(inputs_protect(&inputs, arguments->output ?: DESTINATION_DEFAULT));
	TRY(destination_init(&destination, arguments->output, &inputs, &terminal_notifier));
	AUTO(fd_close) int fd = -1;
	TRY(load_recording(load, &fd));
	TRY(save(fd, &destination));
	if (!arguments->quiet) {
		fputs("Saved ", stderr);
		text_print(stderr, destination.path);
		fprintf(stderr, " (%s).\n", format_size(lseek(fd, 0, SEEK_END)).text);
	}
	return NULL;
}

#define FIELD(name) offsetof(struct import_arguments, name)

static const struct cli_option options[] = {
	{ 'i', "input", "FILE", parse_text, FIELD(load.path),
	  "The file or folder to read, if not given alone; - is standard input (default perf.data)" },
	{ 'o', "output", "FILE", parse_text, FIELD(output),
	  "Where to save the recording; - is standard output (default hotwait.data)" },
	{ 0, "symfs", "DIR", parse_text, FIELD(load.symfs), "Look for binaries under this folder" },
	{ 'f', "force", NULL, parse_flag, FIELD(load.force), "Read a file that another user owns" },
	{ 'q', "quiet", NULL, parse_flag, FIELD(quiet), "Print only warnings and errors" },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "Importing", options, 0 },
	{ 0 },
};

static const struct cli_example examples[] = {
	{ "hotwait import perf.data -o app.data", "Unwind and name once, then read it anywhere" },
	{ "perf record -g -o - ./app | hotwait import - -o app.data", "Straight from perf" },
	{ "hotwait import board.perf --symfs rootfs -o board.data",
	  "A recording from another machine, with a copy of its files" },
	{ 0 },
};

const struct cli_command import_command = {
	.name = "import",
	.synopsis = "[FILE] [-o FILE] [OPTIONS]",
	.summary = "Turn a perf.data file into a recording that stands alone",
	.groups = groups,
	.examples = examples,
	.arguments_size = sizeof(struct import_arguments),
	.run = import_run,
};

/* An import names generated code, keeps build ids, and gives waits their stacks in any case. */
static const struct cli_option inject_options[] = {
	ACCEPTED('j', "jit", NULL),
	ACCEPTED('s', "sched-stat", NULL),
	ACCEPTED('b', "build-ids", NULL),
	ACCEPTED(0, "buildid-all", NULL),
	ACCEPTED('v', "verbose", NULL),
	REFUSED(0, "itrace", "hardware traces are not decoded; record branches with -b"),
	REFUSED(0, "strip", "hardware traces are left out anyway"),
	{ 0 },
};

const struct cli_command inject_command = {
	.name = "inject",
	.synopsis = "[-i FILE] [-o FILE] [OPTIONS]",
	.summary = "The same as import, from standard input to standard output",
	.groups = (const struct cli_group[]){ { "Importing", options },
					      { NULL, inject_options },
					      { 0 } },
	.arguments_size = sizeof(struct import_arguments),
	.run = import_run,
};
