/*
 * Keeps a process's space true to what runs in it, where the kernel's records alone would mislead:
 * a binary's code may be copied to other memory, and generated code may move or lie in a file.
 */
#ifndef RECORD_MAPPINGS_H
#define RECORD_MAPPINGS_H

#include "record/jit.h"

void mappings_add(struct objects *objects, struct jits *jits, struct process *process,
		  const struct raw_map *map);

/* Adds the generated code that the process's perf map or jitdump file alone has told of. */
void mappings_add_listed(struct objects *objects, struct jits *jits, struct process *process);

/*
 * For when a stack is not whole. The kernel writes no record for mremap(), so this
 * asks the host, now and then. Says whether it added any.
 */
bool mappings_add_moved(struct objects *objects, struct jits *jits, struct process *process);

#endif
