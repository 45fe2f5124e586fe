#ifndef RUNTIME_V8_V8_H
#define RUNTIME_V8_V8_H

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;

#endif
