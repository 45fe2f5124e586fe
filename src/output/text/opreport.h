/* The layouts of OProfile's opreport, for the scripts that read them. */
#ifndef OUTPUT_TEXT_OPREPORT_H
#define OUTPUT_TEXT_OPREPORT_H

#include "analysis/tables/oprofile_counts.h"

/* With neither `symbols` nor `callgraph`, by image. */
struct opreport_options {
	struct counts_options counts;
	bool symbols, callgraph;
	bool long_filenames, no_header, debug_info;
	double threshold_percent;
	const char *vmlinux; /* the name of the kernel's image, or NULL */
};

void opreport_print(FILE *stream, const struct query *query,
		    const struct opreport_options *options);

#endif
