/* The arguments of a command that reads a recording and lists one thing, as text or as JSON. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli/reading.h"

struct listing_arguments {
	struct reading_options reading;
	bool json;
	bool all;
};

extern const struct cli_group listing_groups[];
void listing_arguments_deinit(void *arguments);

#endif
