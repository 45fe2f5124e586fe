/* `hotwait daemon status`, as text, from the JSON that the daemon answers with. */
#ifndef OUTPUT_TEXT_DAEMON_STATUS_H
#define OUTPUT_TEXT_DAEMON_STATUS_H

#include "output/json/json.h"

void daemon_status_print(FILE *stream, const json_t *status);

#endif
