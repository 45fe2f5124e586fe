/*
 * The recorder's only way back to the system that the events came from. Live recording, imports
 * and tests each have their own. Any callback may be NULL, and is then taken to have failed.
 */
#ifndef RECORD_HOST_H
#define RECORD_HOST_H

#include "base/error.h"
#include "base/text.h"
#include "capture/raw.h"
#include "profile/model.h"

struct binary;
struct kallsyms;

/* What a process's JIT files must agree with, to be believed. */
struct process_origin {
	uid_t owner;
	uint64_t started_ns; /* since 1970 */
};

struct cpu_quota {
	uint64_t throttled_ns; /* in all, summed over the CPUs */
	const char *description; /* valid until the next reading */
};

struct host {
	/*
	 * The very binary behind a mapping, "[vdso]" included, which the caller then owns. It fails
	 * rather than give another file that has the same path; with ENOEXEC if it is not ELF.
	 */
	struct error *(*open_object)(void *context, uint32_t pid, const struct raw_map *map,
				     struct binary **out);
	/* Calls `visit` for each executable mapping that the process has now. */
	void (*visit_mappings)(void *context, uint32_t pid,
			       void (*visit)(void *visitor, const struct raw_map *map),
			       void *visitor);
	/* The folder that the process sees as "/", for debug and JIT files; or -1. */
	int (*open_root)(void *context, uint32_t pid);
	/*
	 * What the kernel itself calls an address: see kernel_symbol_parse(). Valid until the next
	 * call. If it gives NULL, the whole list is loaded. Called on the thread that loads it.
	 */
	const char *(*describe_kernel_address)(void *context, uint64_t address);
	/* The recorded kernel's symbols. Called at most once, on another thread. */
	struct error *(*load_kallsyms)(void *context, struct kallsyms **out);

	/* How many of the bytes it could read. */
	size_t (*read_memory)(void *context, uint32_t pid, uint64_t address, size_t size,
			      void *bytes);
	/* Maps the untouched pages of a stack, at which the kernel's copies stop. */
	void (*touch_stack)(void *context, uint32_t pid, uint64_t address, size_t size);
	/* Sets the memory, file and offset of a lock whose address lies in no binary. */
	void (*place_lock)(void *context, uint32_t pid, struct profile_lock *lock);
	/* The ids by which a thread knows itself and its process. */
	bool (*namespace_ids)(void *context, uint32_t pid, uint32_t tid, uint32_t *own_pid,
			      uint32_t *own_tid);
	/* The path that the process was started by, whatever its title. The caller frees it. */
	char *(*program_path)(void *context, uint32_t pid);
	/* 0 if it is gone. */
	uint32_t (*parent_of)(void *context, uint32_t pid);
	/* Whether its command line now begins with this text. */
	bool (*has_title)(void *context, uint32_t pid, const char *text);
	/* Removes from the list all but the regular files, as the process would find them. */
	void (*keep_files)(void *context, uint32_t pid, struct text_list *paths);
	/* Corrects a guess, where it can. Without this callback no JIT file is read. */
	void (*learn_origin)(void *context, uint32_t pid, struct process_origin *origin);
	/* Sets the sizes. */
	bool (*read_resident)(void *context, uint32_t pid, struct profile_memory *out);
	/* A small number for the tightest CPU quota over the process, or 0 if it has none. */
	uint32_t (*find_quota)(void *context, uint32_t pid);
	bool (*read_quota)(void *context, uint32_t quota, struct cpu_quota *out);
	void *context;
};

#endif
