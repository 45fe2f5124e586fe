/* The waits of a recording, in the columns of `perf sched latency` and `perf sched timehist`. */
#ifndef OUTPUT_PERF_SCHED_H
#define OUTPUT_PERF_SCHED_H

#include "analysis/query/query.h"

enum latency_order { BY_AVERAGE, BY_MAXIMUM, BY_SWITCHES, BY_RUNTIME };

/* Both take a query of the wait view. */
void sched_print_latency(FILE *stream, const struct query *query, enum latency_order order);
void sched_print_history(FILE *stream, const struct query *query);

#endif
