/* --help, from the commands' tables. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

void help_print_overview(FILE *stream);
void help_print_command(FILE *stream, const struct cli_command *command);

#endif
