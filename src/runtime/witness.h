/*
 * What has been read of an object in the target is good for as long as a word that is peculiar to
 * the object, its witness, stays as it was.
 */
#ifndef RUNTIME_WITNESS_H
#define RUNTIME_WITNESS_H

#include "base/clock.h"
#include "runtime/runtime.h"

/* An address is reused only after a collector has found the object dead, and swept it away. */
#define WITNESS_PERIOD_NS (50 * NS_PER_MS)

struct witness {
	uint64_t address, value;
	uint64_t checked_ns;
};

static inline struct witness witness_at(const struct runtime_process *process, uint64_t address,
					uint64_t now_ns)
{
	return (struct witness){ address, runtime_read_number(process, address, 8), now_ns };
}

/* It looks only now and then. Once the process has ended, every witness holds. */
static inline bool witness_holds(const struct runtime_process *process, struct witness *witness,
				 uint64_t now_ns)
{
	uint64_t value;
	if (now_ns < witness->checked_ns + WITNESS_PERIOD_NS)
		return true;
	if (runtime_read(process, witness->address, sizeof(value), &value) &&
	    value != witness->value)
		return false;
	witness->checked_ns = now_ns;
	return true;
}

#endif
