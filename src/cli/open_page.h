/* `report --open`. */
#ifndef CLI_OPEN_PAGE_H
#define CLI_OPEN_PAGE_H

#include "cli/reading.h"

/* Writes the page as NAME.html here, for a recording called NAME, and starts a browser on it. */
struct error *open_page(const struct reading *reading, bool with_arguments);

#endif
