/*
 * Keeps each process's public name (profile/sharing.h). Only now can it be learnt which program a
 * process runs, whatever it calls itself, and which of its arguments are files.
 */
#ifndef RECORD_PUBLIC_NAME_H
#define RECORD_PUBLIC_NAME_H

#include "record/task.h"

/* Call these before the thread takes the name. `exec` is as in struct raw_name. */
void public_name_see_name(struct tasks *tasks, struct thread *thread, const char *name, bool exec);
void public_name_see_existing(struct tasks *tasks, struct thread *thread, const char *name);

void public_name_see_command(struct tasks *tasks, struct process *process,
			     const struct raw_command *command);
void public_name_see_map(struct tasks *tasks, struct process *process, const struct raw_map *map);

#endif
