/*
 * Carries what a recorder knows of the living over into a new file, whose time starts again at 0.
 */
#ifndef RECORD_ROTATION_H
#define RECORD_ROTATION_H

#include "record/state.h"

/* After the old file's last write. Its writer is read during the call, and not afterwards. */
void rotation_move_to(struct recorder *recorder, struct profile_writer *writer);

#endif
