#include "cli/command.h"

static struct error *run(void *arguments, char **operands, int *status)
{
	return error_create("this build has no capture method");
}

const struct cli_command record_command = {
	.name = "record",
	.synopsis = "[OPTIONS] [--] PROGRAM...",
	.summary = "Record a program, and say where its time went",
	.runs_target = true,
	.passes_status = true,
	.run = run,
};
