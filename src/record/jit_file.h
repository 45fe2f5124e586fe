/* Finding and following the file in which a process describes the code that it generates. */
#ifndef RECORD_JIT_FILE_H
#define RECORD_JIT_FILE_H

#include "record/task.h"
#include "symbol/jit.h"

struct jit_file {
	const struct recorder_options *options;
	uint32_t pid, namespace_pid;
	int root_fd;
	struct process_origin origin;
	uid_t author; /* of the file that was found, or USER_UNKNOWN */
	bool expected; /* the process has memory for generated code */
	bool warned;

	struct jit_table *table; /* NULL until a file is found */
	enum jit_format format;
	int fd; /* the table's */
	uint64_t current_to_ns; /* on the source's clock: no need to look again before this */
};

/* Notes what is needed to find the file after the process has gone. */
void jit_file_init(struct jit_file *file, const struct recorder_options *options,
		   const struct process *process);
void jit_file_deinit(struct jit_file *file);

/* Whether a mapping of this path is how a runtime announces its jitdump file. */
bool jit_file_is_dump(const char *path);
/* Says whether it opened the file, which then replaces any perf map: it has times and lines. */
bool jit_file_use_dump(struct jit_file *file, const char *path);

/* Reads whatever was written by `time_ns`; with `final`, all that there will be. */
void jit_file_catch_up(struct jit_file *file, uint64_t time_ns, bool final);

/* The machine code, from the file or else from the running process. */
bool jit_file_read_code(const struct jit_file *file, const struct jit_code *code, void *bytes);

#endif
