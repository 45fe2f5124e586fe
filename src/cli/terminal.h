/* Errors, warnings and progress on standard error, and what a stream is able to show. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "base/notify.h"

void terminal_print_error(const struct error *err);

/* Prints warnings, and on a terminal the progress of tasks. */
extern const struct notifier terminal_notifier;

/* Whether `stream` is a terminal whose user has not turned colour off. */
bool terminal_has_colour(FILE *stream);
/* In columns; 0 if `stream` is no terminal. */
unsigned int terminal_width(FILE *stream);

#endif
