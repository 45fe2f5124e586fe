/* A thread reached a probe. The BPF program shares this. */
#ifndef CAPTURE_PROBE_HIT_H
#define CAPTURE_PROBE_HIT_H

#include <stdint.h>

struct probe_hit {
	uint64_t time_ns;
	uint64_t pc, stack_pointer;
	uint64_t return_address; /* if this is a function's first or last instruction */
	uint64_t goroutine; /* if it is Go's */
	uint32_t pid, tid;
	uint32_t cookie;
};

#endif
