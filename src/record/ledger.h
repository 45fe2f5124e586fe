/*
 * The counted, rather than sampled, account of each thread's time. It writes the intervals, and
 * fillers for the running time that the samples missed.
 */
#ifndef RECORD_LEDGER_H
#define RECORD_LEDGER_H

#include "record/state.h"

/* From a source that counts for itself. */
void ledger_add_totals(struct thread *thread, const struct raw_totals *totals, uint64_t time_ns);

/* For the idle tasks, whose time is in no total: writes a filler for what samples missed of it. */
void ledger_add_idle_total(struct recorder *recorder, struct thread *thread, uint64_t idle_ns,
			   uint64_t time_ns);
/* What the kernel has newly charged to itself, for all the watched threads together. */
void ledger_add_system_time(struct recorder *recorder, uint64_t system_ns);

/* Writes what has been counted since the last time. */
void ledger_flush(struct recorder *recorder, struct thread *thread);
/* The same, for a thread that is about to go. */
void ledger_end(struct recorder *recorder, struct thread *thread);

/* Accounts for the tasks of a run that came and went unseen, given what the kernel charged. */
void ledger_end_run(struct recorder *recorder, const struct run_usage *usage);

/* Writes the fillers, once every thread is flushed. */
void ledger_balance(struct recorder *recorder);

#endif
