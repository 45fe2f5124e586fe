/* Running as one of OProfile's commands. */
#ifndef CLI_OPROFILE_OPROFILE_H
#define CLI_OPROFILE_OPROFILE_H

#include "cli/oprofile/translations.h"

/* NULL if it has none of this name. */
const struct oprofile_command *oprofile_find(const char *name);

/* Translates argv[1] onwards, runs our command, prints any error, and returns the exit status. */
int oprofile_main(const struct oprofile_command *command, int argc, char **argv);

#endif
