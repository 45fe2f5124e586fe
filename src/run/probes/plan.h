/* From the name that a user gives to the instructions that get probes. */
#ifndef RUN_PROBES_PLAN_H
#define RUN_PROBES_PLAN_H

#include "capture/probe/pairing.h"
#include "run/probes/modules.h"

DEFINE_VECTOR(probe_places, struct probe_place);

/* A zeroed one is empty. The cookies of its places are 0. */
struct probe_plan {
	char *name; /* as reports show it */
	struct probe_places entries; /* several, where the compiler made copies */
	struct probe_places exits;
	struct probe_places own_exits; /* those that no other function returns by */
	bool has_all_exits;
	bool is_go;
	enum reentry reentry;
	bool entry_is_stepped;
};

/*
 * `wanted` is "[FILE:]NAME", where FILE is a binary's name or a static function's source file.
 * Fails unless it means exactly one function that has code of its own.
 */
struct error *probe_plan_make(struct modules *modules, const char *wanted, struct probe_plan *out);
void probe_plan_deinit(struct probe_plan *plan);

#endif
