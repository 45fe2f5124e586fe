#include "cli/listing.h"

#include "cli/values.h"

static const struct cli_option options[] = {
	{ 0, "json", NULL, parse_flag, offsetof(struct listing_arguments, json), "Print JSON" },
	{ 0, "all", NULL, parse_flag, offsetof(struct listing_arguments, all),
	  "Leave nothing out for being small or long" },
	{ 0, "stdio", NULL, parse_ignored, 0, "Accepted, as for report: text is the default" },
	{ 0 },
};

const struct cli_group listing_groups[] = {
	{ "Output", options },
	READING_GROUP(struct listing_arguments, reading),
	{ 0 },
};

void listing_arguments_deinit(void *arguments)
{
	reading_options_deinit(&((struct listing_arguments *)arguments)->reading);
}
