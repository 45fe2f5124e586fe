/*
 * Go's frames are native, and need nothing from here. But a goroutine that waits gives its thread
 * to another, so the kernel sees no wait. This finds such goroutines in the runtime's own list.
 */
#ifndef RUNTIME_GO_GO_H
#define RUNTIME_GO_GO_H

#include "runtime/runtime.h"

extern const struct runtime go_runtime;

#endif
