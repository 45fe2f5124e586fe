/* Annotations of what a query passes. Each borrows the query, and overwrites `out`. */
#ifndef RUN_FILES_ANNOTATION_H
#define RUN_FILES_ANNOTATION_H

#include "analysis/query/query.h"
#include "annotate/annotate.h"

/*
 * The costliest function of this name; or without one, the costliest that has code to show. A C++
 * or Rust name may leave out its namespaces, unless another function has just that name.
 */
struct error *annotation_choose(const struct query *query, const char *name, uint32_t *out);

/* Appends the functions with code to show that have this share or more, the costliest first. */
void annotation_choose_all(const struct query *query, double least_percent, struct id_list *out);

/*
 * `function` is one of the query's. Running time counts where it is the function's own or inlined
 * into it; waiting counts at the call that led to it.
 */
void annotate_function(const struct query *query, uint32_t function,
		       const struct annotate_options *options, struct annotation *out);

/* The lines of every source file, without instructions. */
void annotate_sources(const struct query *query, const struct annotate_options *options,
		      struct annotation *out);

#endif
