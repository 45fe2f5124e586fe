/* CPython. Its frames are read at the sample, by the program of program.h. */
#ifndef RUNTIME_PYTHON_PYTHON_H
#define RUNTIME_PYTHON_PYTHON_H

#include "runtime/runtime.h"

/* What it detects is a `struct python_binary` (layout.h). */
extern const struct runtime python_runtime;

#endif
