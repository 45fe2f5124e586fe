/*
 * libopagent: lets a JIT compiler name the code that it generates. It is source-compatible with
 * OProfile's library of the same name, and writes the jitdump format that hotwait and perf read.
 *
 * Any thread may call any function. Those that return int give 0, or -1 with errno set.
 */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The code from `vma` up to the next entry's came from this line. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

typedef void *op_agent_t;

/*
 * Creates jit-PID.dump in $JITDUMPDIR, or else in /tmp. Every agent of a process shares that file.
 * NULL, with errno set, on failure.
 */
op_agent_t op_open_agent(void);
int op_close_agent(op_agent_t agent);

/* From now on `size` bytes at `vma` are this function. `code` is a copy of them, or NULL. */
int op_write_native_code(op_agent_t agent, const char *symbol_name, uint64_t vma, const void *code,
			 unsigned int size);

/* The lines of `code`, which must be among the last 64 given to op_write_native_code(). */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines);

/* jitdump has no record for this: a name holds until other code is written at its address. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
