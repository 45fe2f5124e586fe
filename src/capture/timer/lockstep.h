/*
 * Notices a thread that keeps step with the scheduler's tick, and so is always sampled at the same
 * few points of its loop. Its stack can be read at any moment without a stop. If what that holds
 * depends on how long ago the last tick was, the ticks are no fair sample of the thread.
 */
#ifndef CAPTURE_TIMER_LOCKSTEP_H
#define CAPTURE_TIMER_LOCKSTEP_H

#include <stdbool.h>
#include <stdint.h>

#define LOCKSTEP_WORDS 128
#define LOCKSTEP_PHASES 8

/* A zeroed one is ready. */
struct lockstep {
	bool is_found;
	uint64_t address; /* of the words that are watched, or 0 between two trials */
	/* The present trial. Each is longer than the last, up to a limit. */
	uint32_t trial, look_count;
	bool was_found_in_trial;
	uint64_t first[LOCKSTEP_WORDS]; /* as its first look found them */
	uint16_t looks[LOCKSTEP_PHASES];
	uint16_t matches[LOCKSTEP_WORDS][LOCKSTEP_PHASES]; /* looks that found a word as at first */
};

/* Adds the words at `address`, as they were at a random moment in this part of a tick's period. */
void lockstep_add_look(struct lockstep *lockstep, const uint64_t words[LOCKSTEP_WORDS],
		       unsigned int phase);

#endif
