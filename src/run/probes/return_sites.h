/* Probes in a function's callers, which stand in for those on its return instructions. */
#ifndef RUN_PROBES_RETURN_SITES_H
#define RUN_PROBES_RETURN_SITES_H

#include "capture/probe/pairing.h"
#include "run/probes/modules.h"

/* Of one function. Zero it, and set the first two. */
struct return_sites {
	struct prober *prober;
	uint32_t cookie; /* for its probes */
	VECTOR(struct return_site) sites;
	bool has_overflowed;
	struct modules modules; /* of the process that was last looked at */
};

void return_sites_deinit(struct return_sites *sites);

/* Notes where the call that a hit begins will return to. Says whether that is new. */
bool return_sites_note(struct return_sites *sites, const struct probe_hit *entry);
/* Whether probes on all that were noted would be exact, and need no single step. */
bool return_sites_are_cheap(struct return_sites *sites);
/* Gives a probe to each that has none. False if any is left without. */
bool return_sites_arm(struct return_sites *sites);

/* Ends the call that a hit of one of these probes follows, if there is one. */
void return_sites_pair(const struct return_sites *sites, struct pairing *pairing,
		       struct probe_hit hit);

#endif
