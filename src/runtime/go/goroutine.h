/* One goroutine, read while its process runs on. */
#ifndef RUNTIME_GO_GOROUTINE_H
#define RUNTIME_GO_GOROUTINE_H

#include "base/buffer.h"
#include "runtime/runtime.h"
#include "unwind/golang.h"

/* Whether a `g` lies at the address. */
bool goroutine_is_at(const struct runtime_process *process, uint64_t address);

/* What `runtime_goroutine.stack` points to. */
struct goroutine_copy {
	struct registers registers;
	struct buffer stack;
};

/* False unless it waits for a lock or a channel, and did so throughout the reading. */
bool goroutine_read(const struct runtime_process *process, const struct go_table *functions,
		    uint64_t address, struct goroutine_copy *copy, struct runtime_goroutine *out);

#endif
