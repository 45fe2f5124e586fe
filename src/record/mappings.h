/*
 * Keeps a process's space true to what runs in it, where the kernel's records alone would mislead:
 * a binary's code may be copied to other memory, and generated code may move or lie in a file.
 */
#ifndef RECORD_MAPPINGS_H
#define RECORD_MAPPINGS_H

#include "record/jit.h"

void mappings_add(struct objects *objects, struct jits *jits, struct process *process,
		  const struct raw_map *map);

/* Marks as generated what the process's perf map or jitdump file lists in files that are no
 * binaries. */
void mappings_add_listed(struct objects *objects, struct jits *jits, struct process *process);

/*
 * For a stack that ended early, at `pc`. The kernel writes no record for mremap(), so this asks the
 * process's own list, and now and then the host. Says whether it added any generated code.
 */
bool mappings_add_moved(struct objects *objects, struct jits *jits, struct process *process,
			uint64_t pc);

/* Puts a mapping in the recording, ahead of mappings_add(). `thread` is NULL for the kernel's. */
void mappings_write(struct profile_writer *writer, const struct thread *thread,
		    const struct raw_map *map, uint64_t time_ns);

#endif
