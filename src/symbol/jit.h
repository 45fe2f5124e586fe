/*
 * The code that one process generated, from its perf map or its jitdump file.
 *
 * Both files grow while the process runs: each read goes on from where the last one stopped.
 * Times are on the clock of the jitdump file, which is CLOCK_MONOTONIC. One thread at a time.
 */
#ifndef SYMBOL_JIT_H
#define SYMBOL_JIT_H

#include <stdint.h>

#include "base/notify.h"
#include "symbol/resolved.h"

struct jit_table;

/* One version of one function, at one place. */
struct jit_code {
	uint32_t id; /* from 0, in the order read */
	uint32_t first_line, line_count;
	struct source_level
		function; /* the same for all its versions; the table owns the strings */
	uint64_t address, size;
	uint64_t loaded_ns; /* without a time on file, an estimate between the next two */
	uint64_t earliest_ns, latest_ns;
	uint64_t bytes_offset; /* where its machine code is in the jitdump file, or 0 */
};

enum jit_format { JIT_PERF_MAP, JIT_DUMP };

/* Takes `fd`. `name` is for warnings. */
struct jit_table *jit_table_create(enum jit_format format, int fd, const char *name,
				   const struct notifier *notifier);
void jit_table_destroy(struct jit_table *table);
DEFINE_RELEASE(jit_table)

/*
 * Reads what is new. Entries without a time of their own are spread evenly from the last read up to
 * `written_ns`, when the file last changed. A line without its newline waits for a `final` read.
 */
void jit_table_read(struct jit_table *table, uint64_t now_ns, uint64_t written_ns, bool final);

/* Whether the runtime holds entries back in a buffer, so that the file is not up to date. */
bool jit_table_lags(const struct jit_table *table);

/* The code at `address` at that time, else the first there later, else NULL. Valid until a read. */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns);
/*
 * Code of another name than `found` that may have been at `address` between these times, or NULL.
 */
const struct jit_code *jit_table_find_rival(const struct jit_table *table,
					    const struct jit_code *found, uint64_t address,
					    uint64_t first_ns, uint64_t last_ns);
/* The code with this id, or NULL if none has been read yet. Valid until a read. */
const struct jit_code *jit_table_code(const struct jit_table *table, uint32_t id);
/* The function, with the line of an address in it if that is known. */
struct source_level jit_table_describe(const struct jit_table *table, const struct jit_code *code,
				       uint64_t address);

#endif
