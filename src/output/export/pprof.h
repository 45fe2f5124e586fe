/* pprof in parts, for a server that limits what one request may hold. */
#ifndef OUTPUT_EXPORT_PPROF_H
#define OUTPUT_EXPORT_PPROF_H

#include "analysis/query/query.h"

struct pprof_part {
	const struct group *groups; /* from query_gather(): each is one of pprof's samples */
	size_t count;
	const char *measure; /* the name of the sample type */
	uint64_t time_ns; /* since 1970 */
	size_t first_in_use; /* of a heap: the groups before it are of what was allocated */
};

/*
 * Overwrites `out` with a whole profile, not compressed. The thread's name and its regions are the
 * outermost frames rather than labels, since a server keeps a series for each set of labels.
 */
void pprof_encode_part(const struct query *query, const struct pprof_part *part,
		       struct buffer *out);

#endif
