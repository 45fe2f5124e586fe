/* Probes on instructions of a running program. They end with our descriptors, even if we die. */
#ifndef CAPTURE_PROBE_PROBE_H
#define CAPTURE_PROBE_PROBE_H

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"
#include "capture/probe/hit.h"

/* An instruction, and the mapping that it lies in. */
struct probe_place {
	uint64_t address;
	uint64_t map_start, map_end, file_offset;
	uint32_t cookie; /* its hits have it */
};

DEFINE_VECTOR(probe_hits, struct probe_hit);

/* Embed it, and use CONTAINER_OF(). */
struct prober {
	const struct prober_ops *ops;
};

struct prober_ops {
	const char *name;
	unsigned int places_most; /* in one process */
	bool follows_forks; /* else a child has no probes until they are added to it */

	struct error *(*create)(struct prober **out);
	void (*destroy)(struct prober *prober);
	/* For all threads of the process, and those to come. */
	struct error *(*add)(struct prober *prober, uint32_t pid, const struct probe_place *place);
	/* Removes those whose cookie, less the bits of `ignored`, is this. */
	void (*remove)(struct prober *prober, uint32_t cookie, uint32_t ignored);
	/* Appends the new hits. Returns the time after which some are missing, or UINT64_MAX. */
	uint64_t (*collect)(struct prober *prober, struct probe_hits *hits);
};

extern const struct prober_ops uprobe_prober, breakpoint_prober;

/* What probes cost the program, in a function that begins with a push on x86. */
struct probe_costs {
	uint32_t entry_ns;
	uint32_t return_ns; /* on x86, that of any instruction which uprobes do not emulate */
	uint32_t within_ns; /* the part of the two that lies between their times */
};

/* The best prober that is allowed, and its costs, which this measures on ourselves. */
struct error *prober_create(struct prober **out, struct probe_costs *costs);

#endif
