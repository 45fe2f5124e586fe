/* From a frame in the JVM's generated code to its caller. */
#ifndef RUNTIME_HOTSPOT_STEP_H
#define RUNTIME_HOTSPOT_STEP_H

#include "runtime/hotspot/vm.h"

/* The note is the id of the Java frame that runs there, or 0 in a stub. */
enum unwind_step_result hotspot_step(struct hotspot *vm, struct unwind_step *step);

#endif
