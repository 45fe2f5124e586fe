/* Where and how a recording was made, in the lines of perf's --header. */
#ifndef OUTPUT_PERF_HEADER_H
#define OUTPUT_PERF_HEADER_H

#include <stdio.h>

#include "profile/profile.h"

void perf_header_print(FILE *stream, const struct profile *profile);

#endif
