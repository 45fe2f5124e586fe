/* perf's subcommands that hotwait has under another name, or not at all. */
#ifndef CLI_PERF_COMMANDS_H
#define CLI_PERF_COMMANDS_H

#include "cli/command.h"

/* If argv[1] begins one that we have, runs it, sets `status` and returns true. */
bool perf_command_main(int argc, char **argv, int *status);
/* The one that this word alone names, or NULL. */
const struct cli_command *perf_command_find(const char *word);

/* For one that we lack, an error that says what comes nearest; else NULL. */
struct error *perf_command_refuse(const char *word);

#endif
