#include "cli/listing.h"
#include "cli/values.h"
#include "output/waits/locks.h"

static struct error *run(void *context, char **operands, int *status)
{
	const struct listing_arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	if (!(reading.profile->recording.flags & RECORDING_WAITS))
		return error_advise(error_create("%s has no waits, so no locks", reading.path),
				    "record again with hotwait, without --no-waits");

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	TRY(locks_find(reading.query, &locks));
	if (arguments->json)
		return locks_print_json(stdout, reading.query, &locks);
	locks_print(stdout, reading.query, &locks, arguments->all);
	return NULL;
}

const struct cli_command locks_command = {
	.name = "locks",
	.synopsis = "[OPTIONS]",
	.summary = "Show the contended locks, who waited, and what the holder was doing",
	.description = "Filters choose among the waiters; holders may be any thread.",
	.groups = listing_groups,
	.examples =
		(const struct cli_example[]){
			{ "hotwait locks",
			  "The locks of the last recording, the most waited for first." },
			{ "hotwait locks --time 2,3 --comm worker",
			  "What the workers waited for in the third second." },
			{ 0 },
		},
	.arguments_size = sizeof(struct listing_arguments),
	.deinit = listing_arguments_deinit,
	.run = run,
};
