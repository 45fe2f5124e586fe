/*
 * Charges counts to system calls, from samples that read the counters at each entry, each exit and
 * each context switch. It knows nothing of where the samples come from.
 */
#ifndef RUN_STAT_SYSCALL_LEDGER_H
#define RUN_STAT_SYSCALL_LEDGER_H

#include "base/map.h"
#include "base/vector.h"

#define LEDGER_EVENTS_MAX 24

struct ledger_values {
	uint64_t of[LEDGER_EVENTS_MAX];
};

enum ledger_moment { LEDGER_ENTRY, LEDGER_EXIT, LEDGER_SWITCH };

struct ledger_sample {
	enum ledger_moment moment;
	uint32_t tid, cpu;
	uint32_t number; /* of the call */
	uint64_t time_ns;
	struct ledger_values values; /* running totals */
};

struct ledger_call {
	uint32_t number;
	uint64_t entered, returned;
	uint64_t time_ns; /* this and the values are sums over those that returned */
	struct ledger_values values;
};

/* One call under way. */
struct ledger_thread {
	bool inside;
	uint32_t number;
	uint64_t entry_ns;
	struct ledger_values values;
};

DEFINE_MAP(ledger_counter_map, uint64_t, struct ledger_values);
DEFINE_MAP(ledger_thread_map, uint32_t, struct ledger_thread);
DEFINE_MAP(ledger_call_map, uint32_t, struct ledger_call);

/* Zero it, and set the first fields. */
struct syscall_ledger {
	/*
	 * Each CPU's counters run for whatever thread is on it. Else each thread has its own there.
	 */
	bool counters_are_shared;
	bool only_followed; /* other threads' calls are ignored */
	bool keeps_each; /* fills `each` too */

	struct ledger_call_map calls;
	VECTOR(struct ledger_call) each; /* every call that returned, by itself */
	struct ledger_counter_map counters; /* as last read */
	struct ledger_thread_map threads;
};

void syscall_ledger_deinit(struct syscall_ledger *ledger);

void syscall_ledger_follow(struct syscall_ledger *ledger, uint32_t tid);
bool syscall_ledger_follows(const struct syscall_ledger *ledger, uint32_t tid);
/* The thread has exited. `cpu_limit` is above the number of every CPU. */
void syscall_ledger_forget(struct syscall_ledger *ledger, uint32_t tid, uint32_t cpu_limit);

/* In time order. */
void syscall_ledger_add(struct syscall_ledger *ledger, const struct ledger_sample *sample);
/* Samples were lost, so the calls under way cannot be measured. */
void syscall_ledger_break(struct syscall_ledger *ledger);

#endif
