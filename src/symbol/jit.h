/*
 * The code that one process generated, from its perf map or its jitdump file.
 *
 * Both files grow while the process runs: each read goes on from where the last one stopped.
 * One thread at a time.
 */
#ifndef SYMBOL_JIT_H
#define SYMBOL_JIT_H

#include <stdint.h>

#include "base/notify.h"

struct jit_table;

/* One version of one function, at one place. Valid until the table next reads. */
struct jit_code {
	uint32_t id; /* from 0, in the order read */
	const char *name; /* the same for all versions of a function */
	const char *file; /* where it is declared, or "" */
	uint32_t line;
	uint64_t address, size;
	uint64_t loaded_ns; /* when it appeared; for a perf map, the earliest that it may have */
	const uint8_t *bytes; /* `size` of them, or NULL */
	uint32_t first_line, line_count; /* for jit_table_line() */
};

struct jit_table *jit_table_create(const struct notifier *notifier);
void jit_table_destroy(struct jit_table *table);
DEFINE_RELEASE(jit_table)

/*
 * Reads the new lines of a perf map. They carry no time, so they count from `since_ns`, the time of
 * the read before. A last line without its newline is left for later, unless `final` is set.
 */
void jit_table_read_map(struct jit_table *table, int fd, const char *name, uint64_t since_ns,
			bool final);
/* Reads the new records of a jitdump file. `since_ns` serves where they are on another clock. */
void jit_table_read_dump(struct jit_table *table, int fd, const char *name, uint64_t since_ns);

/* The code that held `address` at that time, else the first that did later, else NULL. */
const struct jit_code *jit_table_find(struct jit_table *table, uint64_t address, uint64_t time_ns);
/* The source line of an address in `code`. False if it has none. */
bool jit_table_line(const struct jit_table *table, const struct jit_code *code, uint64_t address,
		    const char **file, uint32_t *line);

#endif
