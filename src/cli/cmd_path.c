#include "cli/listing.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/waits/path.h"

static struct error *run(void *context, char **operands, int *status)
{
	const struct listing_arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	if (query_filter_splits_threads(&arguments->reading.filter))
		notify_warn(
			&terminal_notifier,
			"a path has no gaps, so it ignores all filters but --pid, --tid and --time");

	AUTO(vector_deinit) struct path path = { 0 };
	TRY(path_find(reading.query, &path));
	if (arguments->json)
		return path_print_json(stdout, reading.query, &path);
	path_print(stdout, reading.query, &path, arguments->all);
	return NULL;
}

const struct cli_command path_command = {
	.name = "path",
	.synopsis = "[OPTIONS]",
	.summary = "Show the chain of running and waiting that decided the wall time",
	.description =
		"Only what is on this path can make the whole faster. It ends with the program "
		"that was run, or with the thread that --pid or --tid chooses. Of the other "
		"filters, only --time counts.",
	.groups = listing_groups,
	.examples =
		(const struct cli_example[]){
			{ "hotwait make -j8 && hotwait path",
			  "Find the commands that held a build up." },
			{ 0 },
		},
	.arguments_size = sizeof(struct listing_arguments),
	.deinit = listing_arguments_deinit,
	.run = run,
};
