/* Finds out whether a capture method works by recording a child of our own with it. */
#ifndef RUN_MACHINE_METHOD_CHECK_H
#define RUN_MACHINE_METHOD_CHECK_H

#include "capture/capture.h"

/* Succeeds at the first sample. Call it while there is one thread. */
struct error *trial_capture(enum capture_method method);

#endif
