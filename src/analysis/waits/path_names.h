/* Puts names to the steps of a path. */
#ifndef ANALYSIS_WAITS_PATH_NAMES_H
#define ANALYSIS_WAITS_PATH_NAMES_H

#include "analysis/waits/path.h"

/* Gives each step its thread's name and command line, and each running one its function. */
void path_name_steps(const struct query *query, struct path *path);

#endif
