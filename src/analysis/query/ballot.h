/* Finds the choice with the most weight behind it. A zeroed ballot is ready. */
#ifndef ANALYSIS_QUERY_BALLOT_H
#define ANALYSIS_QUERY_BALLOT_H

#include "base/map.h"

DEFINE_MAP(weight_map, uint64_t, uint64_t);

struct ballot {
	struct weight_map votes;
	uint64_t winner;
	uint64_t most, all;
};

/* Returns whether the choice now leads. */
static inline bool ballot_vote(struct ballot *ballot, uint64_t choice, uint64_t weight)
{
	uint64_t *votes = weight_map_insert(&ballot->votes, choice, NULL);
	*votes += weight;
	ballot->all += weight;
	if (*votes <= ballot->most)
		return false;
	ballot->winner = choice;
	ballot->most = *votes;
	return true;
}

static inline void ballot_deinit(struct ballot *ballot)
{
	weight_map_deinit(&ballot->votes);
}

#endif
