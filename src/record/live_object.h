/* Finds the very file that a process on this machine has mapped. */
#ifndef RECORD_LIVE_OBJECT_H
#define RECORD_LIVE_OBJECT_H

#include "capture/raw.h"
#include "symbol/binary.h"

struct error *live_object_open(uint32_t pid, const struct raw_map *map, struct binary **out);

#endif
