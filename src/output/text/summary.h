/* The summary: one screen that says where the time went. */
#ifndef OUTPUT_TEXT_SUMMARY_H
#define OUTPUT_TEXT_SUMMARY_H

#include "output/text/style.h"

/* With `saved_path`, the last line says that the recording was saved there. */
void summary_print(FILE *stream, const struct summary *summary, const char *saved_path,
		   const struct text_style *style);

#endif
