/* Manual pages in man(7) markup, made from the command tables. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/command.h"

/* hotwait(1) */
void manual_print_overview(FILE *stream);
/* hotwait-NAME(1) */
void manual_print_command(FILE *stream, const struct cli_command *command);

#endif
