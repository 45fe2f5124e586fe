/* What /proc says of a process's command. These are callbacks of struct host, which see. */
#ifndef RECORD_LIVE_COMMAND_H
#define RECORD_LIVE_COMMAND_H

#include "base/text.h"

char *live_program_path(void *context, uint32_t pid);
bool live_has_title(void *context, uint32_t pid, const char *name);
void live_keep_files(void *context, uint32_t pid, struct text_list *paths);

#endif
