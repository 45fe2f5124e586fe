/*
 * Warns of a program that recording is likely to have slowed. By how much depends on the machine
 * and on what else runs, and only runs without us can tell, so no figure is given.
 */
#ifndef RECORD_OVERHEAD_H
#define RECORD_OVERHEAD_H

#include "record/state.h"

/* Call it once for each file, when its counts are final. */
void overhead_write_note(struct recorder *recorder);

#endif
