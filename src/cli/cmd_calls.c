#include "cli/listing.h"
#include "output/calls/calls.h"

static struct error *run(void *context, char **operands, int *status)
{
	const struct listing_arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));

	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	TRY(calls_find(reading.query, &reports));
	if (!arguments->json) {
		calls_print(stdout, &reports, arguments->all);
		return NULL;
	}
	json_auto_t *document = json_document();
	json_put(document, "calls", calls_json(&reports));
	return json_print(stdout, document);
}

const struct cli_command calls_command = {
	.name = "calls",
	.synopsis = "[OPTIONS]",
	.summary = "Show the slow calls, and what they did that a typical one did not",
	.description =
		"A call is one of a function named with `record --calls`, a region of libhotwait, or "
		"a stretch: a thread's work between two waits for more work, which needs no option. "
		"--slower-than says which calls count as slow. Of the other filters, only --call, "
		"--time and those for threads count.",
	.groups = listing_groups,
	.examples =
		(const struct cli_example[]){
			{ "hotwait record --calls handle_request -- ./server && hotwait calls",
			  "Find out why some requests were slow." },
			{ "hotwait report --view wall --slower-than 5ms",
			  "A profile of the slow calls alone." },
			{ 0 },
		},
	.arguments_size = sizeof(struct listing_arguments),
	.deinit = listing_arguments_deinit,
	.run = run,
};
