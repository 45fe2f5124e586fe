/*
 * HotSpot, the JVM of OpenJDK, from Java 11 on. Its frames are all on the C stack, so the sample's
 * copy has them. What they mean comes from the process: its code cache, and its classes.
 */
#ifndef RUNTIME_HOTSPOT_HOTSPOT_H
#define RUNTIME_HOTSPOT_HOTSPOT_H

#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;

#endif
