/* What opcontrol was told, kept in the session's folder: a line for each option, as NAME=VALUE. */
#ifndef CLI_OPROFILE_SETTINGS_H
#define CLI_OPROFILE_SETTINGS_H

#include "base/error.h"
#include "base/text.h"

/* Appends the lines. There may be none. */
void settings_read(const char *session, struct text_list *lines);
/* Each line replaces those of its name, with or without "no-". Creates the folder if need be. */
struct error *settings_update(const char *session, const struct text_list *lines);

#endif
