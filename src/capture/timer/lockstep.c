#include "capture/timer/lockstep.h"

#include <math.h>
#include <string.h>

#define FIRST_TRIAL_LOOKS 256
#define DOUBLINGS_MAX 4
#define LOOKS_PER_TEST 16
/* With 7 degrees of freedom, chance gives a greater G about once in 10^8 tests. */
#define CRITICAL_G 50
/* The least share of the time that is worth declining an answer for. */
#define LEAST_EFFECT 0.04

static double g_term(double seen, double expected)
{
	return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

/* A G-test of independence. */
static bool depends_on_phase(const struct lockstep *lockstep, const uint16_t *matches)
{
	uint32_t total = 0;
	for (int phase = 0; phase < LOCKSTEP_PHASES; phase++)
		total += matches[phase];
	if (total == lockstep->look_count)
		return false;
	double share = (double)total / lockstep->look_count, g = 0, effect = 0;
	for (int phase = 0; phase < LOCKSTEP_PHASES; phase++) {
		double looks = lockstep->looks[phase], expected = looks * share;
		g += g_term(matches[phase], expected) +
		     g_term(looks - matches[phase], looks - expected);
		effect += fabs(matches[phase] - expected) / lockstep->look_count;
	}
	return g > CRITICAL_G && effect > LEAST_EFFECT;
}

void lockstep_add_look(struct lockstep *lockstep, const uint64_t words[LOCKSTEP_WORDS],
		       unsigned int phase)
{
	if (!lockstep->look_count++)
		memcpy(lockstep->first, words, sizeof(lockstep->first));
	lockstep->looks[phase]++;
	for (int i = 0; i < LOCKSTEP_WORDS; i++)
		lockstep->matches[i][phase] += words[i] == lockstep->first[i];
	if (lockstep->look_count % LOOKS_PER_TEST)
		return;
	for (int i = 0; i < LOCKSTEP_WORDS && !lockstep->was_found_in_trial; i++)
		lockstep->was_found_in_trial = depends_on_phase(lockstep, lockstep->matches[i]);
	lockstep->is_found |= lockstep->was_found_in_trial;
	if (lockstep->look_count == (uint32_t)FIRST_TRIAL_LOOKS << lockstep->trial)
		*lockstep = (struct lockstep){
			.is_found = lockstep->was_found_in_trial,
			.trial = lockstep->trial + (lockstep->trial < DOUBLINGS_MAX),
		};
}
